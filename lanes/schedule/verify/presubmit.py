"""Checks one task's work by itself, as its agent left it, before it may go on.

Most work needs none of this, and goes straight to the merge queue. All checks run here if the user asks for
that, if a judge is to see the work, or if it will never be in the queue. Otherwise only the checks whose
command names a variable of the task do. If a check is cut short, the task goes back to Idle with its work
saved, and a lane gates it again unpaid.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from lanes.model.attempts import Check, Failure, Gate
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Kind
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.graph import Node
from lanes.schedule.messages import CheckKind, Outbox, StartCheck
from lanes.schedule.state import AwaitingCheck, AwaitingJudge, Checking, Idle, Presubmit, Review
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.blame import Blame
from lanes.schedule.verify.delivery import Delivery
from lanes.schedule.verify.target import Health, Target


@dataclass(eq=False)
class Presubmits:
    _out: Outbox
    _settings: Settings
    _states: StateMachine
    _tasks: Tasks
    _checkers: Checkers
    _target: Target
    _blame: Blame
    _delivery: Delivery
    # Set once a per-task check has failed alone and passed after the others. All checks run from then on.
    _needs_earlier_checks: bool = field(default=False, init=False)

    def begin(self, node: Node, *, base_is_green: bool, no_change: Failure | None = None) -> None:
        """Chooses the checks for work that has passed its quick gates. With none, it goes on at once."""
        work, task = node.progress.work, node.task
        assert work
        checks = self._all_checks(node, no_change)
        is_queued_next = task.kind is Kind.CHANGE and not (no_change or node.progress.needs_no_change)
        is_partial = is_queued_next and not self._needs_all_checks()
        if is_partial:
            per_task = tuple(check for check in self._settings.check if check.reads_the_task)
            # If the per-task checks are all that there is, the presubmit is a whole one after all.
            is_partial = not per_task or per_task != checks or bool(self._settings.held_out_check)
            checks = per_task
        presubmit = Presubmit(
            work=work, checks=checks, no_change=no_change, base_is_green=base_is_green, is_partial=is_partial
        )
        if checks or self._needs_judge(node, presubmit) or self._needs_held_out(node, presubmit):
            claims = self._states.claims.wanted(node)
            self._states.transition(node, AwaitingCheck(claims=claims, presubmit=presubmit))
        elif no_change:
            self._tasks.fail(node, no_change)
        else:
            self._delivery.accept(node, presubmit=None, checked=False)

    def _all_checks(self, node: Node, no_change: Failure | None) -> tuple[Check, ...]:
        checks = list(node.own_checks)
        if node.progress.needs_no_change:  # The target has passed the others.
            checks = [*(check for check in self._settings.check if check.reads_the_task), *checks]
        elif node.task.kind is Kind.CHANGE and not no_change:
            # The run's checks come first, as on the target, where no task's check has run before them.
            checks = [*self._settings.check, *checks, *node.progress.broke]
        return tuple(dict.fromkeys(checks))

    def _needs_all_checks(self) -> bool:
        settings = self._settings
        held_out = Check(command=settings.held_out_check or "")
        asked = settings.check_alone or held_out.reads_the_task or self._needs_earlier_checks
        return asked or bool(settings.judge) or not self._delivery.merges

    def _needs_judge(self, node: Node, presubmit: Presubmit) -> bool:
        is_confirmed = node.progress.needs_no_change and node.progress.done_unchanged is DoneHow.MARKED
        return bool(self._settings.judge) and not (
            presubmit.no_change or is_confirmed or node.has_waived(Gate.JUDGE)
        )

    def _needs_held_out(self, node: Node, presubmit: Presubmit) -> bool:
        applies = node.task.kind is Kind.CHANGE and not (presubmit.no_change or presubmit.is_partial)
        return applies and bool(self._settings.held_out_check)

    def step(self, free_checkers: int) -> None:
        if free_checkers > 0 and self._target.allows_checks:
            waiting = sorted(self._states.having(AwaitingCheck), key=lambda pair: pair[0].rank)
            for node, state in waiting[:free_checkers]:
                self._check(node, state)

    def halt(self) -> None:
        for node, _ in self._states.having(AwaitingCheck):
            self._states.transition(node, Idle())

    def _check(self, node: Node, state: AwaitingCheck) -> None:
        presubmit, work, job_id = state.presubmit, state.presubmit.work, self._out.new_id()
        self._states.transition(node, Checking(claims=state.claims, presubmit=presubmit, job_id=job_id))
        self._checkers.start(
            StartCheck(
                job_id=job_id,
                kind=CheckKind.PRESUBMIT,
                worker=self._checkers.free_checker(),
                base=work.base,
                commit=work.commit if node.task.kind is Kind.CHANGE else work.base,
                checks=presubmit.checks,
                retries=0 if presubmit.no_change else self._blame.presubmit_retries(work),
                works={node.id: work},
                held_out=self._needs_held_out(node, presubmit),
                task=node.task,
                every_check=self._target.health is Health.RED,
                needs_judge=self._needs_judge(node, presubmit),
            )
        )

    def checked(
        self, start: StartCheck, result: CheckResult, started_at: float, *, killed_worker: bool
    ) -> None:
        node = self._states.owner_of(start.job_id)
        assert node
        state = node.state
        if isinstance(state, Checking) and killed_worker:
            self._tasks.lose_worker(node)
        elif not isinstance(state, Checking) or result.cancelled or result.broken:
            self._states.transition(node, Idle())
        elif state.presubmit.no_change:
            self._tasks.fail(node, _explain_no_change(state.presubmit.no_change, result.failure))
        elif result.failure:
            self._fail(node, state, result.failure, started_at)
        else:
            self._pass(node, state, start, result)

    def _fail(self, node: Node, state: Checking, failure: Failure, started_at: float) -> None:
        presubmit, target, run = state.presubmit, self._target, self._settings.check
        if presubmit.is_partial and run[: len(presubmit.checks)] != presubmit.checks:
            # It may only lack what one of the checks before it builds.
            whole = replace(
                presubmit, checks=self._all_checks(node, None), is_partial=False, failed_in_part=True
            )
            self._states.transition(node, AwaitingCheck(claims=state.claims, presubmit=whole))
        elif not presubmit.base_is_green:
            # The fault may lie in the work that this was built on.
            self._states.transition(node, Idle(may_speculate=False))
        else:
            work = presubmit.work
            was_green = not self._delivery.merges or target.was_green(work.base)
            self._blame.note_presubmit_failure(node, failure, work, started_at, base_was_green=was_green)

    def _pass(self, node: Node, state: Checking, start: StartCheck, result: CheckResult) -> None:
        self._blame.note_presubmit_pass(state.presubmit.work)
        self._needs_earlier_checks |= state.presubmit.failed_in_part
        gates = {verdict.gate for verdict in result.verdicts}
        checked = bool(gates - {Gate.JUDGE})
        # A judge's verdict among these is one that was remembered, so nobody is paid for it again.
        if start.needs_judge and Gate.JUDGE not in gates:
            review = Review(presubmit=state.presubmit, commit=start.commit, checked=checked)
            self._states.transition(node, AwaitingJudge(claims=state.claims, review=review))
        else:
            self._delivery.accept(node, presubmit=state.presubmit, checked=checked)


def _explain_no_change(no_change: Failure, own_check: Failure | None) -> Failure:
    if own_check:
        return replace(no_change, output=f"{own_check.summary}\n{own_check.output}")
    summary = "The agent changed nothing, and the task's own checks pass anyway: it may be done already"
    return replace(no_change, summary=summary, final=True)
