"""A worker's whole trade: any job in, its one result out, and no work lost if the worker dies on the way."""

import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from lanes.git.command import GitError
from lanes.lane.attempt import AttemptRunner
from lanes.lane.environment.setup import Setup
from lanes.lane.gates.checks import CheckRunner
from lanes.lane.slot import DISK_FULL, Begun, Journal, Slot
from lanes.lane.workspace import Cancelled, JobContext, Workspace
from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Failure, Gate, Phase, Span
from lanes.model.errors import LanesError
from lanes.model.jobs import (
    Activity,
    AttemptJob,
    AttemptResult,
    CheckJob,
    CheckResult,
    Job,
    LaneConfig,
    RecoverJob,
    Site,
)
from lanes.model.text import one_line
from lanes.process.cancel import Cancel

_DIED = AgentReport(ending=Ending.INTERRUPTED, detail="its worker died")


def broken(job: Job, why: str, *, unsaved: bool) -> AttemptResult | CheckResult:
    why = why.encode(errors="replace").decode()
    if isinstance(job, CheckJob):
        return CheckResult(job_id=job.id, broken=why)
    return AttemptResult(job_id=job.id, broken=why, unsaved=unsaved)


class Lane:
    """Hold the slot while using it."""

    def __init__(self, config: LaneConfig, site: Site, number: int, slot: Slot) -> None:
        self._slot = slot
        self._new_workshop = partial(Workspace, config, site, number)
        self._retrying = False
        self._open()

    def _open(self) -> None:
        self._workspace = self._new_workshop()
        self._setup = Setup(self._workspace)
        self._attempts = AttemptRunner(self._workspace, self._setup, self._slot)
        self._settled = False  # whether the worktree is known to hold no unsaved work

    def close(self) -> None:
        self._workspace.close()

    def run(
        self, job: Job, cancel: Cancel, notify: Callable[[Activity], None]
    ) -> AttemptResult | CheckResult:
        self._retrying = False
        try:
            try:
                return self._perform(JobContext(job.id, cancel, notify), job)
            except GitError as error:
                if not _was_killed(error):
                    raise
            # What this knew of the worktree is void, so it goes on as a dead worker's successor would.
            self._workspace.worktree.close()
            self._workspace.objects.close()
            self._open()
            self._retrying = True
            return self._perform(JobContext(job.id, cancel, notify), job)
        except Cancelled:
            blank = CheckResult if isinstance(job, CheckJob) else AttemptResult
            return blank(job_id=job.id, cancelled=True)
        except (OSError, LanesError) as error:
            why = self._workspace.lack_of_space() or self._workspace.mask.text(str(error))
            return broken(job, why, unsaved=not self._settled)

    def _perform(self, context: JobContext, job: Job) -> AttemptResult | CheckResult:
        earlier = self._salvage(context) if not self._settled else None
        if isinstance(job, CheckJob):
            return replace(
                CheckRunner(self._workspace, self._setup, context, job).run(), spans=tuple(context.spans)
            )
        if isinstance(job, RecoverJob):
            earlier = earlier or self._slot.read().result
        if earlier and earlier.job_id == job.id:
            return earlier
        if isinstance(job, RecoverJob):
            raise Cancelled
        return self._attempt(context, job)

    def _attempt(self, context: JobContext, job: AttemptJob) -> AttemptResult:
        try:
            journal = self._attempts.begin(context, job)
        except (OSError, LanesError):
            begun = self._slot.read().begun
            self._settled = not (begun and begun.job.id == job.id)
            raise
        if journal.result:
            return journal.result
        assert journal.begun
        return self._conclude(context, journal.begun, journal.report)

    def _salvage(self, context: JobContext) -> AttemptResult | None:
        """Finishes the attempt that an earlier worker left, before anything resets its files."""
        journal = self._slot.read()
        if journal.begun and not journal.result and self._workspace.worktree.attach():
            job = journal.begun.job
            context.spans.append(Span(Phase.AGENT, journal.begun.at, time.time()))
            report = journal.report or (_DIED if job.agent_choice else None)
            if report:  # gates alone can simply run again
                journal.result = self._conclude(context, journal.begun, report)
            context.spans.clear()
        self._settled = True
        return journal.result

    def _conclude(self, context: JobContext, begun: Begun, report: AgentReport | None) -> AttemptResult:
        workspace = self._workspace
        self._settled = False
        try:
            with context.phase(Phase.COMMIT, announce=False):
                result = self._attempts.conclude(context, begun, report)
        except (OSError, GitError) as error:
            if (
                _is_lack_of_space(error)
                or workspace.lack_of_space()
                or (_was_killed(error) and not self._retrying)
            ):
                raise
            kept = workspace.worktree.set_aside(begun.job.attempt_id)
            summary = f"Its files cannot be committed, and are kept in {kept}: {one_line(str(error), 200)}"
            failure = Failure(gate=Gate.FILES, summary=summary.encode(errors="replace").decode())
            result = AttemptResult(job_id=begun.job.id, report=report, failure=failure)
        result = replace(
            result,
            spans=tuple(context.spans),
            directory=str(workspace.worktree.path),
            node=workspace.site.node,
        )
        self._slot.note(Journal(result=result))
        self._settled = True
        return result


def _was_killed(error: OSError | GitError) -> bool:
    return isinstance(error, GitError) and error.killed


def _is_lack_of_space(error: OSError | GitError) -> bool:
    if isinstance(error, OSError):
        return error.errno in DISK_FULL
    return any(words in error.stderr for words in ("No space left", "Disk quota", "Out of diskspace"))
