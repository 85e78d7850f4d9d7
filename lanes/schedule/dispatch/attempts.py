"""Gives ready tasks to free lanes, and takes in what comes back.

Each ready task has a list of needs: permissions of the run's, one of some agents, perhaps one lane, and its
claims. `_needs` lists them, `_blocked` says whether one is unavailable just now, and the ready queue finds
the best task with none blocked.

Some needs are only preferences, such as not to build on work that has yet to be checked. So the lanes are
filled in two rounds. The first keeps to all needs. The second drops the preferences, since the lanes that are
still free would otherwise idle.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf

from msgspec.structs import replace

from lanes.model.agents import WORKER_DIED, AgentReport, Ending
from lanes.model.attempts import Assignment, Failure, Gate, Outcome, Purpose, Stage
from lanes.model.events import Limit
from lanes.model.jobs import AttemptResult, CancelJob
from lanes.model.tasks import DoneHow, Status
from lanes.model.text import safe_name
from lanes.schedule.budget import Budget
from lanes.schedule.dispatch.judges import Judges
from lanes.schedule.dispatch.pools import Pools
from lanes.schedule.dispatch.unexplained import provokes_errors
from lanes.schedule.dispatch.workers import Workers
from lanes.schedule.graph import Node
from lanes.schedule.messages import Outbox, Recover, StartAttempt
from lanes.schedule.state import Attempting, Claim, Idle, PassKind
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.presubmit import Presubmits
from lanes.schedule.verify.queue import MergeQueue
from lanes.schedule.verify.target import Target

_LOOKAHEAD = 16  # ready tasks that may be passed over for one whose scope is free
_REFUSED = {
    Ending.LIMITED: Outcome.LIMITED,
    Ending.OVERLOADED: Outcome.OVERLOADED,
    Ending.UNUSABLE: Outcome.UNUSABLE,
}


class _Permission(Enum):
    """What a task may need, and the run can withhold."""

    PAY_AGENT = auto()
    START_NEW_TASK = auto()
    BUILD_ON_UNCHECKED_WORK = auto()
    RETRY_AFTER_UNEXPLAINED_ERROR = auto()


@dataclass(frozen=True, slots=True)
class _AnyOf:
    agents: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _OwnLane:
    """The lane in which a task's conversation can be resumed.

    Unless the task `insists`, it takes another lane that would idle.
    """

    lane: int
    insists: bool


@dataclass(eq=False)
class Attempts:
    _out: Outbox
    _states: StateMachine
    _tasks: Tasks
    _workers: Workers
    _pools: Pools
    _budget: Budget
    _stops: Stops
    _queue: MergeQueue
    _presubmits: Presubmits
    _judges: Judges
    _target: Target
    _lanes_would_idle: bool = field(default=False, init=False)
    _target_is_stale: bool = field(default=False, init=False)

    def dispatch(self, *, target_is_stale: bool) -> bool:
        """Fills the free lanes. Returns whether it held a task, which may let others go on."""
        self._target_is_stale, has_held = target_is_stale, False
        for lanes_would_idle in (False, True):
            self._lanes_would_idle = lanes_would_idle
            while self._workers.free_lanes and (node := self._choose()):
                if dropped := self._dropped_successor(node):
                    self._tasks.hold_escalated(node, dropped)
                    has_held = True
                else:
                    self._start(node)
        return has_held

    def _dropped_successor(self, node: Node) -> dict[str, str]:
        """If the task was escalated and no agent is left for it: the dropped agent, with the reason."""
        is_escalated = node.progress.stage is Stage.AGENT and self._pools.is_escalated(node)
        return self._pools.dropped(self._pools.allowed(node)) if is_escalated else {}

    def limit(self) -> Limit | None:
        """Why the ready tasks do not take the free lanes."""
        needs = self._states.ready.waits()
        if needs and not self._budget.has_room:
            return Limit.MAX_COST
        if agents := [agent for need in needs if isinstance(need, _AnyOf) for agent in need.agents]:
            return Limit.USAGE_LIMIT if self._pools.any_paused(agents) else Limit.AGENT_CAP
        return Limit.LOCKS if any(isinstance(need, Claim) for need in needs) else None

    def next_opening(self) -> float | None:
        """When the first of the agents that ready tasks are waiting for is back."""
        needs = (need for need in self._states.ready.waits() if isinstance(need, _AnyOf))
        return self._pools.next_opening(agent for need in needs for agent in need.agents)

    def _choose(self) -> Node | None:
        """The best ready task, unless it is likely to conflict and an equally urgent one is not.

        A task is never passed over if it has work already, or if others wait for it.
        """
        states = self._states
        best = self._take()
        if (
            not best
            or best.progress.work
            or states.graph.dependents(best)
            or not states.claims.overlaps(best)
        ):
            return best
        seen, chosen = [best], best
        while len(seen) < _LOOKAHEAD and (other := self._take()):
            seen.append(other)
            if other.priority > best.priority:
                break
            if not states.claims.overlaps(other):
                chosen = other
                break
        for node in seen:
            if node is not chosen:
                states.ready.offer(node)
        return chosen

    def _take(self) -> Node | None:
        may_pay = not self._blocked(_Permission.PAY_AGENT)
        return self._states.ready.take(self._needs, self._blocked, may_pay=may_pay)

    def _needs(self, node: Node) -> Iterator[Hashable]:
        if self._dropped_successor(node):
            return  # It is taken at once, only to be held.
        if node.progress.stage is Stage.AGENT:
            yield _Permission.PAY_AGENT
            if node.task.status is Status.TODO and not node.task.merges_commit:
                yield _Permission.START_NEW_TASK
            if node.unmet and self._should_wait_for_check(node):
                yield _Permission.BUILD_ON_UNCHECKED_WORK
            if self._pools.suspects(node):
                yield _Permission.RETRY_AFTER_UNEXPLAINED_ERROR
            yield _AnyOf(self._pools.allowed(node))
            if node.progress.lane and self._pools.needs_own_lane(node):
                yield _OwnLane(node.progress.lane, insists=node.progress.purpose is Purpose.CONTINUE)
        yield from self._states.claims.needed(node)

    def _should_wait_for_check(self, node: Node) -> bool:
        """Whether the task should wait until its blockers' work has been checked.

        It should not if its chain outlasts a lane's share of all the work, since the run then ends no sooner
        than that chain.
        """
        graph = self._states.graph
        return graph.has_unchecked_blocker(node) and node.chain * self._pools.lanes <= graph.seconds_left

    def _blocked(self, need: Hashable) -> bool:
        if isinstance(need, Claim):
            return self._states.claims.is_held(need)
        if isinstance(need, _AnyOf):
            return not any(map(self._workers.free_lane, self._pools.available(need.agents)))
        if isinstance(need, _OwnLane):
            return self._workers.is_held(need.lane) and (need.insists or not self._lanes_would_idle)
        if need is _Permission.PAY_AGENT:
            return bool(self._stops.reason or self._stops.paused) or not self._budget.has_room
        if need in (_Permission.BUILD_ON_UNCHECKED_WORK, _Permission.RETRY_AFTER_UNEXPLAINED_ERROR):
            return not self._lanes_would_idle
        assert need is _Permission.START_NEW_TASK
        return self._stops.stale or self._judges.backlogged or self._target_is_stale

    def _start(self, node: Node) -> None:
        """Stores the job on the board, and then starts it. Saved work that only needs gates gets no agent."""
        progress, job_id, agent = node.progress, self._out.new_id(), None
        if progress.stage is Stage.AGENT or not progress.work:
            agents = list(filter(self._workers.free_lane, self._pools.available(self._pools.allowed(node))))
            agent = progress.work.agent if progress.work and progress.work.agent in agents else agents[0]
            self._tasks.conclude(node, Outcome.SAVED)
            attempt_id = f"{safe_name(node.id)[:60].rstrip('.')}-{job_id}"
            self._pools.note_start(agent)
            self._stops.count_iteration()
            progress = replace(progress, unread_note=False, joins_live_run=False)
            # The agent that it was escalated to may have been passed over for this one.
            progress = replace(progress, escalated_to=agent if self._pools.is_escalated(node) else None)
        else:
            attempt_id = progress.work.attempt_id
        lane = self._workers.free_lane(agent, progress.lane)
        assert lane is not None
        assignment = Assignment(job_id, lane, attempt_id)
        self._tasks.store(
            node, replace(progress, assignment=assignment), status=Status.IN_PROGRESS, reason=None
        )
        base, blockers = self._queue.base_for(node)
        self._enter(node, assignment, agent, base, speculates=bool(blockers))
        self._out.send(
            StartAttempt(
                assignment=assignment,
                task=node.task,
                progress=progress,
                base=base,
                blockers=blockers,
                agent=agent,
            )
        )

    def adopt(self, node: Node, assignment: Assignment, agent: str | None) -> None:
        """Takes over a job that an earlier run started."""
        self._enter(node, assignment, agent, None, speculates=bool(node.unmet))
        self._out.send(Recover(assignment, node.id))
        if assignment.outdated or node.task.status is not Status.IN_PROGRESS:
            self.withdraw(node)

    def _enter(
        self, node: Node, assignment: Assignment, agent: str | None, base: str | None, *, speculates: bool
    ) -> None:
        self._tasks.open_attempt(node, assignment.attempt_id)
        state = Attempting(
            assignment=assignment,
            claims=self._states.claims.wanted(node),
            agent=agent,
            model=node.task.model,
            started_at=self._out.now if base else -inf,
            is_iteration=bool(agent and base),
            base=base,
            speculates=speculates,
        )
        self._states.transition(node, state)

    def withdraw(self, node: Node) -> None:
        state = node.state
        assert isinstance(state, Attempting)
        self._states.transition(node, replace(state, withdrawn=True))
        self._out.send(CancelJob(state.assignment.lane, state.assignment.job_id))

    def cancel_all(self, *, at_once: bool) -> None:
        for _, state in self._states.having(Attempting):
            self._out.send(CancelJob(state.assignment.lane, state.assignment.job_id, at_once))

    def finish(self, result: AttemptResult) -> None:
        """Saves the attempt's work, and sends the task on by how the attempt ended."""
        node = self._states.owner_of(result.job_id)
        if not node or not isinstance(state := node.state, Attempting):
            return
        report = result.report
        self._account(node, state, report)
        if result.unsaved:
            # The assignment stays on the board, so that the next run asks the lane for the work.
            self._states.transition(node, Idle())
            return
        self._save(node, state, result)
        if state.withdrawn or result.cancelled or result.broken or (report and not report.ending.charged):
            self._end_uncharged(node, state, result)
        elif node.progress.unread_note and not (result.failure and result.failure.gate is Gate.QUESTION):
            self._tasks.deliver_note(node, result.failure)
        elif result.failure is None:
            self._presubmits.begin(node, base_is_green=not state.speculates)
        elif result.failure.gate is Gate.CONFLICT and state.speculates:
            # The other side may never land, so no agent is paid to merge with it yet.
            self._end_uncharged(node, state, result)
            self._states.transition(node, Idle(may_speculate=False))
        else:
            self._take_failure(node, state, result.failure)

    def _take_failure(self, node: Node, state: Attempting, failure: Failure) -> None:
        if _has_only_answered(node, failure):
            self._tasks.finish(node, DoneHow.ANSWERED)
        elif failure.gate is Gate.SPLIT:
            self._tasks.await_parts(node, failure)
        elif failure.gate is Gate.NO_CHANGE:
            self._end_unchanged(node, state, failure)
        elif failure.gate is Gate.CONFLICT and node.progress.work:
            clashed = self._queue.changed_since(node.progress.work.base, failure.paths)
            self._tasks.fail(node, replace(failure, clashed_with=clashed))
        elif failure.gate is Gate.CASE and not state.agent:
            self._tasks.fail(node, replace(failure, lost_race=True))
        else:
            self._tasks.fail(node, failure)

    def _account(self, node: Node, state: Attempting, report: AgentReport | None) -> None:
        """Tells the budget and the agent's pool of the pass. One that never ran is no iteration."""
        if report:
            self._budget.spend(report)
        if report and state.agent:
            self._budget.learn(PassKind(state.agent, state.model), report)
            if self._pools.note_report(state.agent, node, report, state.started_at):
                self._states.ready.offer_all()
        if state.is_iteration and (report is None or report.ending in _REFUSED):
            self._stops.refund_iteration()

    def _save(self, node: Node, state: Attempting, result: AttemptResult) -> None:
        report, work = result.report, result.work
        charged = report is not None and report.ending.charged and not state.withdrawn
        progress = replace(node.progress, assignment=None, lane=state.assignment.lane)
        if work and state.speculates and state.base:
            self._target.note_base(work.base, state.base)
        if work and node.is_open:
            progress = replace(progress, work=work, rejected=progress.rejected and result.unchanged)
        if report and report.session:
            progress = replace(progress, session=report.session)
        if charged and state.agent:
            progress = replace(
                progress,
                tried=(*progress.tried, state.agent),
                repair_changed_nothing=result.unchanged and progress.purpose is Purpose.REPAIR,
            )
            if result.failure is None or result.failure.gate is Gate.NO_CHANGE:
                progress = replace(progress, stage=Stage.GATES)
        elif report and work and work.paths and progress.purpose in (Purpose.FIRST, Purpose.ESCALATE):
            progress = replace(progress, purpose=Purpose.RESUME)
        self._tasks.store(node, progress, attempts=node.task.attempts + (1 if charged else 0))

    def _end_unchanged(self, node: Node, state: Attempting, no_change: Failure) -> None:
        if node.unmet or state.speculates:
            # A blocker's work may be why no change was needed, and that work may never land.
            self._states.transition(node, Idle(may_speculate=False))
        elif node.progress.repair_changed_nothing or no_change.beyond_repair:
            self._tasks.fail(node, no_change)
        elif node.progress.needs_no_change:
            self._presubmits.begin(node, base_is_green=True)
        else:
            self._presubmits.begin(node, base_is_green=True, no_change=no_change)

    def _end_uncharged(self, node: Node, state: Attempting, result: AttemptResult) -> None:
        """The job ended for a reason that is not the task's."""
        report = result.report
        ending = report.ending if report else None
        if not node.is_open:
            self._tasks.conclude(node, Outcome.CANCELLED)
        elif node.progress.stage is Stage.AGENT:
            outcome = _REFUSED.get(ending or Ending.INTERRUPTED, Outcome.INTERRUPTED)
            self._tasks.conclude(node, Outcome.BROKEN if result.broken else outcome)
            if node.progress.purpose in (Purpose.FIRST, Purpose.RESUME):
                self._tasks.store(node, status=Status.TODO)
        if ending is Ending.INTERRUPTED and not (state.withdrawn or self._stops.failed):
            self._tasks.lose_worker(node, (report and report.detail) or WORKER_DIED)
        elif report and report.unexplained and not state.withdrawn and self._pools.provokes_every_agent(node):
            self._tasks.hold(node, f"{provokes_errors(report)}. The next run tries again")
        else:
            self._states.transition(node, Idle())


def _has_only_answered(node: Node, failure: Failure) -> bool:
    request, work = node.progress.manual_request, node.progress.work
    is_unchanged = failure.gate in (Gate.NO_CHANGE, Gate.ALREADY_DONE) and not (work and work.paths)
    return is_unchanged and request is not None and request.may_only_answer
