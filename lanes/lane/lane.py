"""Runs one job at a time in one worktree, and gives each job exactly one result, whatever goes wrong.

An attempt's files exist only in the worktree until they are committed. So before its first job, a worker
reads the journal, and salvages an attempt that has begun but has no result: it commits and gates the files as
the earlier worker would have. If the agent's report is missing too, the pass counts as interrupted. Only then
may a job reset the worktree. A RecoverJob is answered with the result that the journal then holds.

There are four kinds of error:

- A git that was killed or timed out says nothing of the job, which is tried once more.
- Any other failure of git or of a file may come from damage to the worktree, or from `git gc --prune=now`.
  The step is tried a few more times. A worktree that holds an agent's files gets a new index and git dir
  around them, and any other is made anew.
- If that does not help, or after any other LanesError, this machine cannot work. The result is `broken`,
  which stops the run, and the journal stays for the next run to salvage.
- Any other exception is a bug, and would come again on each replay. It fails only the job that raised it.
  That job's files are kept, and the lane goes on in a new worktree.
"""

import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from lanes.git.command import GitError
from lanes.git.objects import DamagedObject
from lanes.lane.attempt import AttemptStarter
from lanes.lane.environment.setup import Setup
from lanes.lane.finish import AttemptFinisher
from lanes.lane.gates.checks import CheckRunner
from lanes.lane.gates.commit_hooks import CommitHooks
from lanes.lane.gates.judge import run_judge
from lanes.lane.journal import DISK_FULL, Begun, Journal
from lanes.lane.workspace import WORKERS_LOG, Cancelled, JobContext, Workspace
from lanes.lane.worktree.kept_files import bring_back
from lanes.lane.worktree.worktree import FolderLost
from lanes.model.agents import WORKER_DIED, AgentReport, Ending
from lanes.model.attempts import START_REFS, Failure, Gate, Phase, Span
from lanes.model.errors import LanesError
from lanes.model.jobs import (
    Activity,
    AttemptJob,
    AttemptResult,
    CheckJob,
    Job,
    JudgeJob,
    LaneConfig,
    RecoverJob,
    Result,
    Site,
    empty_result,
)
from lanes.model.text import one_line
from lanes.process.cancel import Cancel

_WORKER_DIED = AgentReport(ending=Ending.INTERRUPTED, detail=WORKER_DIED)
_EXPECTED = (Cancelled, OSError, LanesError)
_MOST_TRIES = 8
_TRIES_BEFORE_REMAKING = 3  # A new worktree has to be set up, and has no warm caches.


def broken(job: Job, why: str, *, unsaved: bool) -> Result:
    result = replace(empty_result(job), broken=_valid_text(why))
    return replace(result, unsaved=unsaved) if isinstance(result, AttemptResult) else result


class Lane:
    """Hold the worker's lock while using it."""

    def __init__(self, config: LaneConfig, site: Site, number: int) -> None:
        self._new_workspace = partial(Workspace, config, site, number)
        self._all_saved = False  # Whether the worktree is known to hold no unsaved work.
        self._open()
        self._journal = Journal(self._workspace.layout, number)
        self._journal.reserve_space()

    def close(self) -> None:
        self._workspace.close()

    def run(self, job: Job, cancel: Cancel, notify: Callable[[Activity], None]) -> Result:
        try:
            return self._run_containing_bugs(job, partial(JobContext, job.id, cancel, notify))
        except Cancelled:
            return replace(empty_result(job), cancelled=True)
        except (OSError, LanesError) as error:
            why = self._workspace.lack_of_space() or self._workspace.mask.text(str(error))
            return broken(job, why, unsaved=not self._all_saved)

    def _run_containing_bugs(self, job: Job, new_context: Callable[[], JobContext]) -> Result:
        try:
            result = self._run_with_retry(job, new_context)
            # A result that cannot be sent, or read by the run, is a bug of this job too.
            msgspec.json.decode(msgspec.json.encode(result), type=type(result))
        except _EXPECTED:
            raise
        except Exception as error:
            failure = self._report_bug(job.id, error)
            self._reopen()
            if self._all_saved:
                self._workspace.worktree.discard()
            else:
                failure = _with_files_kept(failure, self._give_up_journal(job.id))
            return replace(empty_result(job), failure=failure)
        return result

    def _run_with_retry(self, job: Job, new_context: Callable[[], JobContext]) -> Result:
        tries = 0
        while True:
            tries, worktree = tries + 1, self._workspace.worktree
            try:
                result = self._perform(new_context(), job)
                # A check or a judge that fails in a damaged worktree runs again in a new one. It may have
                # done the damage itself, so its second failure counts.
                has_refused = result.failure and not isinstance(result, AttemptResult)
                if not (has_refused and tries == 1 and worktree.git_state.is_damaged()):
                    return result
                remake = True
            except (OSError, LanesError) as error:
                if not self._may_try_again(error, tries):
                    raise
                if isinstance(error, GitError) or (isinstance(error, OSError) and self._all_saved):
                    remake = tries == _TRIES_BEFORE_REMAKING and not isinstance(error, DamagedObject)
                elif tries == 1 and worktree.git_state.is_damaged():
                    remake = True
                else:
                    raise
            # The state of the worktree is now unknown, so this goes on as a dead worker's successor would.
            self._reopen()
            if remake and self._all_saved:
                self._log(f"{worktree.path} may be damaged, so it is made anew.")
                self._workspace.worktree.discard()

    def _may_try_again(self, error: Exception, tries: int) -> bool:
        if _is_lack_of_space(error) or self._workspace.lack_of_space():
            return False
        return tries < (2 if isinstance(error, GitError) and error.killed else _MOST_TRIES)

    def _perform(self, context: JobContext, job: Job) -> Result:
        earlier = None if self._all_saved else self._salvage(context)
        if isinstance(job, CheckJob):
            result = CheckRunner(self._workspace, self._setup, context, job).run()
            return replace(result, spans=tuple(context.spans))
        if isinstance(job, JudgeJob):
            judged = run_judge(self._workspace, self._setup, context, job)
            return replace(judged, spans=tuple(context.spans))
        if isinstance(job, RecoverJob):
            earlier = earlier or self._journal.read().result
        if earlier and earlier.job_id == job.id:
            return earlier
        if isinstance(job, RecoverJob):
            raise Cancelled  # The job never began here, so the scheduler gives it out again.
        return self._attempt(context, job)

    def _attempt(self, context: JobContext, job: AttemptJob) -> AttemptResult:
        prepared = self._starter.prepare(context, job)
        if isinstance(prepared, Failure):
            return AttemptResult(job_id=job.id, failure=prepared)
        begun, conflicts = prepared
        self._ready_saved_work(begun)
        self._journal.write(begun)
        self._all_saved = False
        report = None
        if job.agent_choice:
            try:
                report = self._starter.run_agent(context, begun, conflicts)
                if report.ending is Ending.FAILED and self._workspace.worktree.git_state.is_damaged():
                    report = replace(report, ending=Ending.INTERRUPTED, detail="its lane was damaged")
                self._journal.write(report)
            except _EXPECTED:
                raise
            except Exception as error:
                return self._fail_attempt(context, begun, None, error)
        return self._finish(context, begun, report)

    def _ready_saved_work(self, begun: Begun) -> None:
        workspace, job = self._workspace, begun.job
        if job.progress.work and job.progress.work.ignored:
            bring_back(
                workspace.worktree.ignored_folder(job.progress.work.attempt_id), workspace.worktree.path
            )
        if begun.tree != workspace.objects.tree_of(job.base):
            # Only the index keeps that tree from `git gc`, and the agent may replace the index.
            commit = workspace.objects.commit(begun.tree, (job.base,), "Start\n", workspace.config.author)
            workspace.keep_commit(self._start_ref, commit, job.base)

    @property
    def _start_ref(self) -> str:
        return START_REFS + self._workspace.worktree.path.name

    def _salvage(self, context: JobContext) -> AttemptResult | None:
        """Returns the result of the journal's attempt, after finishing that attempt if it has none."""
        begun, report, result, damage = self._journal.read()
        if damage:
            self._log(f"A lane's journal cannot be read: {damage}")
            self._give_up_journal("unknown-task")
        elif begun and not result and self._workspace.worktree.path.is_dir():
            context.spans.append(Span(Phase.AGENT, begun.at, time.time()))
            # A job with no agent only applies gates to saved work, and can simply run again.
            if report or begun.job.agent_choice:
                result = self._finish(context, begun, report or _WORKER_DIED)
            context.spans.clear()
        self._all_saved = True
        return result

    def _finish(self, context: JobContext, begun: Begun, report: AgentReport | None) -> AttemptResult:
        try:
            result = self._record(context, self._commit_and_gate(context, begun, report))
        except _EXPECTED:
            raise
        except Exception as error:
            return self._fail_attempt(context, begun, report, error)
        if begun.job.progress.work and self._workspace.worktree.git_state.is_attached:
            self._workspace.worktree.git_state.delete_ref(self._start_ref)
        return result

    def _commit_and_gate(
        self, context: JobContext, begun: Begun, report: AgentReport | None
    ) -> AttemptResult:
        job, worktree, tries = begun.job, self._workspace.worktree, 0
        while True:
            tries += 1
            try:
                with context.phase(Phase.COMMIT, announce=False):
                    return self._finisher.finish(context, begun, report)
            except (OSError, GitError, FolderLost) as error:
                if _is_lack_of_space(error) or self._workspace.lack_of_space():
                    raise
                if isinstance(error, FolderLost) or not self._may_try_again(error, tries):
                    return self._give_up_files(job, report, error)
            worktree.distrust()

    def _give_up_files(self, job: AttemptJob, report: AgentReport | None, error: Exception) -> AttemptResult:
        kept, cause = self._set_worktree_aside(job.attempt_id), _valid_text(one_line(str(error), 200))
        if isinstance(error, FolderLost | DamagedObject):  # Neither is the task's fault.
            self._log(f"Job {job.id} starts again, since {cause}. Files are kept in {kept or 'no folder'}.")
            report = report and replace(report, ending=Ending.INTERRUPTED, detail=cause)
            return AttemptResult(job_id=job.id, report=report, cancelled=not report)
        failure = Failure(gate=Gate.FILES, summary=f"Its files cannot be committed: {cause}")
        return AttemptResult(job_id=job.id, report=report, failure=_with_files_kept(failure, kept))

    def _fail_attempt(
        self, context: JobContext, begun: Begun, report: AgentReport | None, bug: Exception
    ) -> AttemptResult:
        """Keeps the files under the attempt's ref, or in a folder if they cannot be committed either."""
        job, failure = begun.job, self._report_bug(begun.job.id, bug)
        self._reopen()
        worktree, work = self._workspace.worktree, None
        try:
            work = self._finisher.save(begun, report)
        except Exception as error:
            self._log(f"The files of job {job.id} cannot be committed.", error)
            failure = _with_files_kept(failure, self._set_worktree_aside(job.attempt_id))
        result = self._record(
            context, AttemptResult(job_id=job.id, report=report, work=work, failure=failure)
        )
        worktree.discard()
        return result

    def _record(self, context: JobContext, result: AttemptResult) -> AttemptResult:
        workspace = self._workspace
        result = replace(
            result,
            spans=tuple(context.spans),
            directory=str(workspace.worktree.path),
            node=workspace.site.node,
        )
        self._journal.write(result)
        self._all_saved = True
        return result

    def _give_up_journal(self, suffix: str) -> str | None:
        """For a journal that cannot be salvaged. Returns the folder that keeps the worktree's files."""
        kept = self._set_worktree_aside(suffix)
        self._log(
            f"Its files are kept in {kept or 'no folder'}, and the journal as {self._journal.retire()}."
        )
        self._all_saved = True
        return kept

    def _set_worktree_aside(self, suffix: str) -> str | None:
        kept = self._workspace.worktree.set_aside(suffix)
        return str(kept) if kept else None

    def _report_bug(self, job_id: str, bug: Exception) -> Failure:
        self._log(f"Job {job_id} raised an unexpected exception.", bug)
        return internal_failure(
            self._workspace.config, self._workspace.mask.text(f"{type(bug).__name__}: {bug}")
        )

    def _log(self, text: str, error: Exception | None = None) -> None:
        """A worker's stderr is the workers' log."""
        details = "".join(traceback.format_exception(error)) if error else ""
        with suppress(OSError):
            print(self._workspace.mask.text(f"{text}\n{details}"), end="", file=sys.stderr, flush=True)

    def _open(self) -> None:
        self._workspace = workspace = self._new_workspace()
        self._setup = Setup(workspace)
        hooks = CommitHooks(workspace)
        self._starter = AttemptStarter(workspace, self._setup, hooks)
        self._finisher = AttemptFinisher(workspace, hooks)

    def _reopen(self) -> None:
        """Forgets all that this process knew of the worktree. The temporary folder stays."""
        self._workspace.worktree.close()
        self._workspace.objects.close()
        self._open()


def internal_failure(config: LaneConfig, cause: str) -> Failure:
    """It is final, because another attempt would be paid for and would meet the same bug."""
    summary = f"lanes hit an internal error: {one_line(_valid_text(cause), 200)}"
    return Failure(gate=Gate.INTERNAL, summary=summary, log=f"{config.logs}/{WORKERS_LOG}", final=True)


def _with_files_kept(failure: Failure, folder: str | None) -> Failure:
    if not folder:
        return failure
    return replace(failure, summary=f"{failure.summary}. The lane's files are kept in {_valid_text(folder)}")


def _valid_text(text: str) -> str:
    """A path that is not UTF-8 brings in surrogates, which JSON cannot hold."""
    return text.encode(errors="replace").decode()


def _is_lack_of_space(error: Exception) -> bool:
    if isinstance(error, GitError):
        return any(words in error.stderr for words in ("No space left", "Disk quota", "Out of diskspace"))
    return isinstance(error, OSError) and error.errno in DISK_FULL
