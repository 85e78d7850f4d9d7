"""Checks one task's work, merged with the newest green base, before it may go on to land.

The checks run in the task's own lane, which is warm. Without a verdict, because the merge conflicted or the
check was cut short, the task goes back to Idle with its work saved, and a lane gates it again unpaid.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from lanes.model.attempts import Check, Failure, Gate, Phase
from lanes.model.events import LaneChanged
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import Kind
from lanes.model.workers import Worker
from lanes.schedule.dispatch.workers import Workers
from lanes.schedule.graph import Node
from lanes.schedule.messages import Build, Built, CheckKind, Outbox, StartCheck
from lanes.schedule.state import AwaitingCheck, AwaitingJudge, Checking, Idle, Merging, Presubmit, Review
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.blame import Blame
from lanes.schedule.verify.delivery import Delivery
from lanes.schedule.verify.queue import MergeQueue
from lanes.schedule.verify.target import Target

_CANNOT_START = (126, 127)  # the shell's exit codes for a program that is missing or not executable


@dataclass(eq=False)
class Presubmits:
    _out: Outbox
    _settings: Settings
    _states: StateMachine
    _tasks: Tasks
    _workers: Workers
    _target: Target
    _blame: Blame
    _queue: MergeQueue
    _delivery: Delivery

    def begin(self, node: Node, lane: int, no_change: Failure | None = None) -> None:
        work, task = node.progress.work, node.task
        assert work
        checks = [Check(command=line, task_id=task.id) for line in task.checks]
        if task.kind is Kind.CHANGE and not no_change:
            # The run's come first, as on the target, where no task's check has run before them.
            checks = [*self._target.checks, *checks, *self._blame.others_checks(node)]
        presubmit = Presubmit(
            work=work, checks=tuple(dict.fromkeys(checks)), no_change=no_change, base=work.base
        )
        if checks or self._needs_judge(presubmit) or self._needs_held_out(node, presubmit):
            claims = self._states.claims.wanted(node)
            self._states.transition(node, AwaitingCheck(lane=lane, claims=claims, presubmit=presubmit))
            self._show(node, lane, Phase.WAIT)
        elif no_change:
            self._tasks.fail(node, no_change)
        else:
            self._blame.note_green(node, ())
            self._delivery.accept(node, lane, checked=False)

    def _needs_judge(self, presubmit: Presubmit) -> bool:
        return bool(self._settings.judge) and not presubmit.no_change

    def _needs_held_out(self, node: Node, presubmit: Presubmit) -> bool:
        return (
            bool(self._settings.held_out_check) and node.task.kind is Kind.CHANGE and not presubmit.no_change
        )

    def step(self, *, chain_is_running: bool) -> None:
        for node, state in sorted(self._states.having(AwaitingCheck), key=lambda pair: pair[0].rank):
            spare_one = chain_is_running and not self._states.graph.in_chain(node)
            if self._workers.free_checks(spare_one=spare_one) <= 0:
                break
            self._merge(node, state)

    def halt(self) -> None:
        for node, _ in (*self._states.having(AwaitingCheck), *self._states.having(Merging)):
            self._states.transition(node, Idle())

    def _merge(self, node: Node, state: AwaitingCheck) -> None:
        if not self._states.graph.can_build_on_blockers(node):
            self._states.transition(node, Idle())
            return
        work, changes = state.presubmit.work, node.task.kind is Kind.CHANGE
        base, base_is_green = self._queue.base_for(node)
        presubmit = replace(state.presubmit, base_is_green=base_is_green)
        if self._delivery.merges and changes and not presubmit.no_change and base != work.base:
            job_id, presubmit = self._out.new_id(), replace(presubmit, base=base)
            self._states.transition(
                node, Merging(lane=state.lane, claims=state.claims, presubmit=presubmit, job_id=job_id)
            )
            self._out.send(Build(job_id, base, (work,), to_land=False))
        else:
            self._check(node, replace(state, presubmit=presubmit), work.commit if changes else work.base)

    def built(self, node: Node, built: Built) -> None:
        assert isinstance(node.state, Merging)
        if isinstance(merged := built.results[0], Failure):
            self._states.transition(node, Idle())
            self._states.note_conflict(merged.paths)
        else:
            self._check(node, node.state, merged)

    def _check(self, node: Node, state: AwaitingCheck | Merging, commit: str) -> None:
        lane, presubmit, job_id = state.lane, state.presubmit, self._out.new_id()
        held_out = self._needs_held_out(node, presubmit)
        # Held-out tests leave traces, so they never run where an agent will.
        in_lane = self._workers.is_open(lane) and not held_out
        self._states.transition(
            node, Checking(lane=lane, claims=state.claims, presubmit=presubmit, job_id=job_id)
        )
        self._show(node, lane, Phase.CHECK)
        self._workers.start_check(
            StartCheck(
                job_id=job_id,
                kind=CheckKind.PRESUBMIT,
                worker=Worker.lane(lane) if in_lane else self._workers.free_checker(),
                base=presubmit.base,
                commit=commit,
                checks=presubmit.checks,
                retries=0 if presubmit.no_change else self._settings.check_retries,
                works={node.id: presubmit.work},
                held_out=held_out,
                task=node.task,
                needs_judge=self._needs_judge(presubmit),
            )
        )

    def checked(self, start: StartCheck, result: CheckResult) -> None:
        node = self._states.owner_of(start.job_id)
        assert node
        state = node.state
        if not isinstance(state, Checking) or result.cancelled or result.broken:
            self._states.transition(node, Idle())
        elif state.presubmit.no_change:
            self._tasks.fail(node, _explain_no_change(state.presubmit.no_change, result.failure))
        elif result.failure and not state.presubmit.base_is_green:
            # The fault may lie in the work that this was built on.
            self._states.transition(node, Idle(may_speculate=False))
        elif result.failure:
            started = not any(verdict.exit_code in _CANNOT_START for verdict in result.verdicts)
            own_base = state.presubmit.work.base
            merged_with = () if start.base == own_base else self._queue.green_since(own_base)
            self._blame.note_failure(node, result.failure, merged_with, started=started)
        else:
            self._pass(node, state, start, result)

    def _pass(self, node: Node, state: Checking, start: StartCheck, result: CheckResult) -> None:
        self._blame.note_green(node, state.presubmit.checks)
        gates = {verdict.gate for verdict in result.verdicts}
        checked = bool(gates - {Gate.JUDGE})
        # A judge's verdict among these is one that was remembered, so nobody is paid for it again.
        if start.needs_judge and Gate.JUDGE not in gates:
            review = Review(presubmit=state.presubmit, commit=start.commit, checked=checked)
            self._states.transition(node, AwaitingJudge(claims=state.claims, review=review))
        else:
            self._delivery.accept(node, state.lane, checked=checked)

    def _show(self, node: Node, lane: int, phase: Phase) -> None:
        self._out.send(LaneChanged(at=self._out.now, lane=lane, phase=phase, task_id=node.id))


def _explain_no_change(no_change: Failure, own_check: Failure | None) -> Failure:
    if own_check:
        return replace(no_change, output=f"{own_check.summary}\n{own_check.output}")
    summary = "The agent changed nothing, and the task's own checks pass anyway: it may be done already"
    return replace(no_change, summary=summary, final=True)
