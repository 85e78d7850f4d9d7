"""The second half of an attempt: commit the files that the agent left, and apply the quick gates."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from lanes.agents.outcome import split_outcome
from lanes.lane.account import add_account
from lanes.lane.board_edits import without_board_edits
from lanes.lane.follow_ups import FOLLOW_UPS, read_follow_ups
from lanes.lane.gates.commit_hooks import CommitHooks
from lanes.lane.gates.quick import QuickGates
from lanes.lane.journal import Begun
from lanes.lane.message import commit_message
from lanes.lane.outcomes import outcome_failure
from lanes.lane.workspace import Cancelled, JobContext, Workspace
from lanes.lane.worktree.private.commits import STASH_REFS
from lanes.lane.worktree.worktree import Snapshot
from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import ATTEMPT_REFS, Failure, Gate, Verdict, Work, kept_both_verdict
from lanes.model.fences import last_fence
from lanes.model.globs import matcher
from lanes.model.jobs import AttemptJob, AttemptResult
from lanes.model.tasks import Kind
from lanes.model.text import one_line


class AttemptFinisher:
    """It needs only what the journal holds, so it can finish an attempt that another process began."""

    def __init__(self, workspace: Workspace, hooks: CommitHooks) -> None:
        self._workspace = workspace
        self._hooks = hooks

    def save(self, begun: Begun, report: AgentReport | None) -> Work:
        """Only commits the files, for an attempt that has already failed."""
        if begun.job.agent_choice and not report:
            report = AgentReport(ending=Ending.FAILED)
        return self._commit(begun.job, report, self._snapshot(begun.job, begun.tree))

    def finish(self, context: JobContext, begun: Begun, report: AgentReport | None) -> AttemptResult:
        """`report` is None if no agent ran, and the job only applies the gates to saved work."""
        job = begun.job
        verdicts: list[Verdict] = []
        failure, cancelled = None, False
        try:
            failure = self._regenerate(context, begun.stale)
        except Cancelled:
            if not report:
                raise  # The saved work stays as it was, and so is regenerated next time.
            cancelled = True
        snapshot = self._snapshot(job, begun.tree)
        work = self._commit(job, report, snapshot)
        unchanged = snapshot.tree == begun.tree and not snapshot.refused
        if job.task.kind is not Kind.CHANGE and job.progress.work:
            unchanged = work.response == job.progress.work.response
        if report and report.outcome:
            failure = outcome_failure(report.outcome, work.response)
        elif report and report.ending is not Ending.FINISHED:
            failure = _agent_failure(report, self._workspace.shown(f"{job.attempt_id}.log"))
        elif job.task.kind is not Kind.CHANGE:
            failure = _response_failure(job, work.response)
        elif not (work.paths or snapshot.refused or work.ignored or work.merges):
            if not report and job.progress.work and job.progress.work.paths:
                work = job.progress.work  # Another task has landed the very same change.
            else:
                failure = _no_change_failure(report, snapshot, work)
        elif report and unchanged and job.progress.rejected:
            failure = job.progress.failure  # The judge has already refused exactly this work.
        elif not (failure or cancelled):
            try:
                work, verdicts, failure = self._gate(context, job, report, snapshot, work)
            except Cancelled:
                cancelled = True
        if report and work.paths and not verdicts and self._workspace.site.secrets:
            verdicts.append(QuickGates(self._workspace, job, snapshot).secrets_verdict(work.commit))
        if failure and report:
            failure = _with_denial(failure, report)
        verdicts += _remarks(work)
        if begun.kept_both:
            verdicts.insert(0, kept_both_verdict(work.commit, begun.kept_both))
        if not report and (earlier := job.progress.work):
            work = replace(work, kept_both=tuple(dict.fromkeys((*earlier.kept_both, *begun.kept_both))))
        # Work that threw away the team's changes is not saved, so the next pass gets the merge again.
        dropped_merge = failure is not None and failure.gate is Gate.MERGE
        return AttemptResult(
            job_id=job.id,
            report=report,
            work=None if dropped_merge else work,
            unchanged=unchanged,
            failure=failure,
            verdicts=tuple(verdicts),
            follow_ups=self._follow_ups(),
            cancelled=cancelled,
        )

    def _regenerate(self, context: JobContext, stale: tuple[str, ...]) -> Failure | None:
        rules = self._workspace.settings.regenerate.items()
        commands = dict.fromkeys(line for pattern, line in rules if any(map(matcher((pattern,)), stale)))
        return self._workspace.run_until_failure(context, Gate.REGENERATE, commands, {"CI": "1"})

    def _snapshot(self, job: AttemptJob, tree: str, *, tracked_only: bool = False) -> Snapshot:
        workspace = self._workspace
        largest = workspace.settings.max_file_mb << 20
        snapshot = workspace.worktree.snapshot(
            job.base, tree, largest=largest, attempt_id=job.attempt_id, tracked_only=tracked_only
        )
        return without_board_edits(workspace, job, tree, snapshot)

    def _commit(self, job: AttemptJob, report: AgentReport | None, snapshot: Snapshot) -> Work:
        workspace, earlier = self._workspace, job.progress.work
        if report and job.agent_choice:
            agent, session_id = job.agent_choice.spec.name, report.session_id
            response, added = split_outcome(report.response)[0], report.installed
        else:
            assert earlier
            agent, response, session_id, added = earlier.agent, earlier.response, earlier.session_id, ()
        has_finished = report is not None and report.ending is Ending.FINISHED and not report.outcome
        finished = not snapshot.refused and (not report or has_finished)
        accounts = earlier.accounts if earlier and earlier.paths else ()
        if has_finished:
            accounts = add_account(accounts, response, workspace.mask, str(workspace.worktree.path))
        subject, body = workspace.settings.commit_message, workspace.settings.commit_body
        message = commit_message(
            subject,
            job.task,
            job.attempt_id,
            agent,
            session_id,
            finished=finished,
            body=body,
            accounts=accounts,
            waived=job.waived,
        )
        changes = workspace.objects.changes(workspace.objects.tree_of(job.base), snapshot.tree)
        paths = tuple(each.path for each in changes)
        commit = job.base
        if paths:
            commit = workspace.objects.commit(snapshot.tree, (job.base,), message, workspace.config.author)
            workspace.keep_commit(ATTEMPT_REFS + job.attempt_id, commit, job.base)
        work = Work(
            attempt_id=job.attempt_id,
            base=job.base,
            commit=commit,
            paths=paths,
            agent=agent,
            message=message,
            response=response,
            accounts=accounts,
            session_id=session_id,
            ignored=tuple(snapshot.ignored),
            left_out=tuple(snapshot.refused),
            board_edits=snapshot.board_edits,
            waived=job.waived,
            installed=added,
        )
        return _continuing(work, earlier) if earlier else work

    def _gate(
        self, context: JobContext, job: AttemptJob, report: AgentReport | None, snapshot: Snapshot, work: Work
    ) -> tuple[Work, list[Verdict], Failure | None]:
        verdicts, failure = self._quick_gates(job, snapshot, work)
        if not failure and Gate.PRE_COMMIT not in job.waived and self._hooks.has(Gate.PRE_COMMIT):
            # A hook that formats files fails when it changes any, so it gets a second try on its own output.
            for _ in range(2):
                self._workspace.worktree.hand_over()
                failure, before = self._hooks.run(context, Gate.PRE_COMMIT), snapshot.tree
                again = self._snapshot(job, before, tracked_only=True)
                snapshot = snapshot._replace(tree=again.tree, refused=again.refused)
                if snapshot.tree == before:
                    break
                work = self._commit(job, report, snapshot)
                verdicts, new_fault = self._quick_gates(job, snapshot, work)
                if new_fault or not failure:
                    failure = new_fault
                    break
            verdicts.append(_hook_verdict(Gate.PRE_COMMIT, work, failure))
        if not failure and Gate.COMMIT_MSG not in job.waived and self._hooks.has(Gate.COMMIT_MSG):
            self._workspace.worktree.hand_over()
            message, failure = self._hooks.check_work(context, job.task, work)
            work = replace(work, message=message)
            verdicts.append(_hook_verdict(Gate.COMMIT_MSG, work, failure))
        return work, verdicts, failure

    def _quick_gates(
        self, job: AttemptJob, snapshot: Snapshot, work: Work
    ) -> tuple[list[Verdict], Failure | None]:
        verdicts, failure = QuickGates(self._workspace, job, snapshot).apply(work.commit)
        if failure and snapshot.refused:
            kept = self._workspace.worktree.aside(job.attempt_id)
            failure = replace(failure, summary=f"{failure.summary}. They are kept in {kept}")
        return verdicts, failure

    def _follow_ups(self) -> str:
        with suppress(OSError):
            return read_follow_ups(self._workspace.temp / FOLLOW_UPS, self._workspace.mask)
        return ""


def _continuing(work: Work, earlier: Work) -> Work:
    """Adds what carries over from the task's earlier work."""
    return replace(
        work,
        merges=earlier.merges,
        merges_from=earlier.merges_from,
        accepted=earlier.accepted,
        board_edits=tuple(dict.fromkeys((*earlier.board_edits, *work.board_edits))),
        installed=tuple(dict.fromkeys((*work.installed, *earlier.installed))),
    )


def _with_denial(failure: Failure, report: AgentReport) -> Failure:
    """Adds what the agent was not permitted to do, since a repair would be refused the same thing."""
    if not report.denied or report.denied in failure.summary:
        return failure
    beyond_repair = failure.beyond_repair or failure.gate is Gate.NO_CHANGE
    return replace(failure, summary=f"{failure.summary}. {report.denied}", beyond_repair=beyond_repair)


def _hook_verdict(hook: Gate, work: Work, failure: Failure | None) -> Verdict:
    if failure and failure.gate is hook:
        return Verdict(gate=hook, sha=work.commit, passed=False, detail=failure.summary, log=failure.log)
    return Verdict(gate=hook, sha=work.commit, passed=True)


def _remarks(work: Work) -> Iterator[Verdict]:
    """Passed verdicts that only record a waiver, or an edit of the board's files that was left out."""
    for gate in work.waived:
        detail = f"A person waived the {gate} gate"
        yield Verdict(gate=gate, sha=work.commit, passed=True, detail=detail, remarks=(f"{detail}.",))
    if edits := work.board_edits:
        yield Verdict(gate=Gate.BOARD_FILE, sha=work.commit, passed=True, detail=edits[-1], remarks=edits)


def _agent_failure(report: AgentReport, log: str) -> Failure | None:
    if not report.ending.charged:
        return None
    summary = f"The agent did not finish: {one_line(report.detail, 300) or report.ending}"
    return Failure(gate=Gate.AGENT, summary=summary, log=log)


def _no_change_failure(report: AgentReport | None, snapshot: Snapshot, work: Work) -> Failure:
    summary = "The agent changed nothing"
    if report and (said := one_line(report.response, 200)):
        summary += f', and said "{said}"'
    summary = ". ".join((summary, *work.board_edits[-1:]))
    if stash := next((commit for ref, commit in snapshot.commits if ref.startswith(STASH_REFS)), None):
        summary += f". Its work may be in its stash: git stash apply {stash[:12]}"
    elif snapshot.commits:
        summary += f". Its work may be in a commit of its own: git show {snapshot.commits[0][1][:12]}"
    return Failure(gate=Gate.NO_CHANGE, summary=summary)


def _response_failure(job: AttemptJob, response: str) -> Failure | None:
    language = job.task.file_format
    if not response.strip():
        return Failure(gate=Gate.RESPONSE, summary="The agent gave no answer")
    if job.task.strict and last_fence(response, language) is None:
        return Failure(gate=Gate.RESPONSE, summary=f"The answer has no ```{language} block")
    return None
