"""Gives ready tasks to free lanes, and takes in what comes back."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from math import inf

from msgspec.structs import replace

from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Assignment, Gate, Outcome, Purpose, Stage
from lanes.model.jobs import AttemptResult, CancelJob
from lanes.model.tasks import DoneHow, Status
from lanes.model.text import safe_name
from lanes.schedule.dispatch.claims import Claim
from lanes.schedule.dispatch.pools import Pools
from lanes.schedule.dispatch.workers import Slots
from lanes.schedule.graph import Node, Place
from lanes.schedule.messages import Outbox, Recover, StartAttempt
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks
from lanes.schedule.verify.presubmit import Trials
from lanes.schedule.verify.queue import Train
from lanes.schedule.verify.target import Target

_LOOKAHEAD = 16  # ready tasks that may be passed over for one whose scope is free
_MOST_LOSSES = 5
_UNCHARGED = {
    Ending.LIMITED: Outcome.LIMITED,
    Ending.OVERLOADED: Outcome.OVERLOADED,
    Ending.UNUSABLE: Outcome.UNUSABLE,
}


class Leave(Enum):
    """What the stops can withhold."""

    TO_PAY = auto()
    TO_BEGIN = auto()


@dataclass(frozen=True, slots=True)
class AnyOf:
    agents: tuple[str, ...]


@dataclass(slots=True)
class _Running:
    node: Node
    assignment: Assignment
    agent: str | None
    started_at: float
    counted: bool  # among this run's iterations
    withdrawn: bool = False


class Attempts:
    def __init__(
        self,
        out: Outbox,
        tasks: Tasks,
        slots: Slots,
        pools: Pools,
        stops: Stops,
        target: Target,
        train: Train,
        trials: Trials,
    ) -> None:
        self._out = out
        self._tasks = tasks
        self._slots = slots
        self._pools = pools
        self._stops = stops
        self._target = target
        self._train = train
        self._trials = trials
        self._running: dict[str, _Running] = {}

    @property
    def busy(self) -> bool:
        return bool(self._running)

    @property
    def chain_is_running(self) -> bool:
        return any(self._tasks.graph.in_chain(running.node) for running in self._running.values())

    def dispatch(self) -> None:
        while self._slots.free_lanes and (node := self._choose()):
            self._start(node)

    def _choose(self) -> Node | None:
        tasks = self._tasks
        best = self._take()
        if not best or best.progress.work or tasks.graph.dependents(best) or not tasks.claims.overlaps(best):
            return best
        seen, chosen = [best], best
        while len(seen) < _LOOKAHEAD and (other := self._take()):
            seen.append(other)
            if other.priority > best.priority:
                break
            if not tasks.claims.overlaps(other):
                chosen = other
                break
        for node in seen:
            if node is not chosen:
                tasks.ready.push(node)
        return chosen

    def _take(self) -> Node | None:
        return self._tasks.ready.take(self._needs, self._blocked, paying=not self._blocked(Leave.TO_PAY))

    def _needs(self, node: Node) -> Iterator[Hashable]:
        if node.progress.stage is Stage.AGENT:
            yield Leave.TO_PAY
            if node.task.status is Status.TODO:
                yield Leave.TO_BEGIN
            yield AnyOf(self._pools.allowed(node))
        yield from self._tasks.claims.wanted(node)

    def _blocked(self, need: Hashable) -> bool:
        if isinstance(need, Claim):
            return self._tasks.claims.is_held(need)
        if isinstance(need, AnyOf):
            return not any(map(self._slots.free_lane, self._pools.available(need.agents)))
        return bool(self._stops.cap or self._stops.paused) if need is Leave.TO_PAY else self._stops.stale

    def _start(self, node: Node) -> None:
        progress, job_id, agent = node.progress, self._out.new_id(), None
        if progress.stage is Stage.AGENT or not progress.work:
            agents = list(filter(self._slots.free_lane, self._pools.available(self._pools.allowed(node))))
            agent = progress.work.agent if progress.work and progress.work.agent in agents else agents[0]
            self._tasks.conclude(node, Outcome.SAVED)
            attempt_id = f"{safe_name(node.id)[:60].rstrip('.')}-{job_id}"
            self._pools.start(agent)
            self._stops.iterations += 1
        else:
            attempt_id = progress.work.attempt_id
        lane = self._slots.free_lane(agent, progress.lane)
        assert lane is not None
        assignment = Assignment(job_id, lane, attempt_id)
        self._tasks.store(
            node, replace(progress, assignment=assignment), status=Status.IN_PROGRESS, reason=None
        )
        self._occupy(_Running(node, assignment, agent, self._out.now, counted=agent is not None))
        base, _ = self._train.base_for(node)
        self._out.send(
            StartAttempt(assignment=assignment, task=node.task, progress=progress, base=base, agent=agent)
        )

    def adopt(self, node: Node, assignment: Assignment, agent: str | None) -> None:
        """Takes over a job that an earlier run started."""
        if agent:
            self._pools.adopt(agent)
        self._occupy(_Running(node, assignment, agent, -inf, counted=False))
        self._out.send(Recover(assignment, node.id))
        if assignment.outdated or node.task.status is not Status.IN_PROGRESS:
            self.withdraw(node)

    def _occupy(self, running: _Running) -> None:
        self._running[running.assignment.job_id] = running
        running.node.place, running.node.open_attempt = Place.ATTEMPT, running.assignment.attempt_id
        self._slots.occupy(running.assignment.lane)
        self._tasks.claims.acquire(running.node)

    def recover(self, job_id: str) -> bool:
        if running := self._running.get(job_id):
            self._out.send(Recover(running.assignment, running.node.id))
        return running is not None

    def withdraw(self, node: Node) -> None:
        assert node.progress.assignment
        running = self._running[node.progress.assignment.job_id]
        running.withdrawn = True
        self._out.send(CancelJob(running.assignment.lane, running.assignment.job_id))

    def cancel_all(self, *, at_once: bool) -> None:
        for job_id, running in self._running.items():
            self._out.send(CancelJob(running.assignment.lane, job_id, at_once))

    def finish(self, result: AttemptResult) -> None:
        if not (running := self._running.pop(result.job_id, None)):
            return  # late, from a worker that was given up for lost
        node, lane, report, failure = running.node, running.assignment.lane, result.report, result.failure
        charged = report is not None and report.ending.charged and not running.withdrawn
        self._account(running, report)
        if result.unsaved:
            self._slots.vacate(lane)
            self._tasks.release(node)
            return
        cut_short = result.cancelled or result.broken or (report and not report.ending.charged)
        self._save(running, result, charged=charged)
        if running.withdrawn or cut_short:
            self._slots.vacate(lane)
            self._set_aside(running, result)
        elif failure is None:
            self._trials.begin(node, lane)
        elif (
            failure.gate is Gate.NO_CHANGE
            and (manual_request := node.progress.manual_request)
            and manual_request.may_only_answer
        ):
            self._slots.vacate(lane)
            self._tasks.finish(node, DoneHow.ANSWERED)
        elif failure.gate is Gate.NO_CHANGE and node.unmet:
            node.cautious = True  # what made a change needless may never land
            self._slots.vacate(lane)
            self._tasks.release(node)
        elif failure.gate is Gate.NO_CHANGE and not node.futile:
            self._trials.begin(node, lane, empty=failure)
        else:
            self._slots.vacate(lane)
            if failure.gate is Gate.CONFLICT and node.progress.work:
                landed = self._target.landed_since(node.progress.work.base, failure.paths)
                riding = (other.id for other in self._train.touching(failure.paths))
                failure = replace(failure, clashed_with=(*riding, *landed))
            self._tasks.fail(node, failure)

    def _account(self, running: _Running, report: AgentReport | None) -> None:
        if running.agent:
            self._pools.finish(running.agent, report, running.started_at)
            if report and report.ending is Ending.UNUSABLE:
                self._tasks.offer_all()  # a resample may have waited for just this agent
        self._stops.cost += (report and report.cost_usd) or 0.0
        self._stops.iterations -= running.counted and (report is None or report.ending in _UNCHARGED)

    def _save(self, running: _Running, result: AttemptResult, *, charged: bool) -> None:
        node, report, work = running.node, result.report, result.work
        progress = replace(node.progress, assignment=None, lane=running.assignment.lane)
        if work and node.is_open:
            if not progress.work and charged:
                self._tasks.claims.observe(node, work.paths)
            progress = replace(progress, work=work, rejected=progress.rejected and result.unchanged)
        if report and report.session:
            progress = replace(progress, session=report.session)
        if charged and running.agent:
            node.futile = result.unchanged and progress.purpose is Purpose.REPAIR
            progress = replace(progress, tried=(*progress.tried, running.agent))
            if result.failure is None or result.failure.gate is Gate.NO_CHANGE:
                progress = replace(progress, stage=Stage.GATES)
        elif report and work and work.paths and progress.purpose is Purpose.FIRST:
            progress = replace(progress, purpose=Purpose.RESUME)
        self._tasks.store(node, progress, attempts=node.task.attempts + charged)
        self._tasks.claims.acquire(node)

    def _set_aside(self, running: _Running, result: AttemptResult) -> None:
        """The job ended for a reason that is not the task's."""
        node, ending = running.node, result.report.ending if result.report else Ending.INTERRUPTED
        if not node.is_open:
            self._tasks.conclude(node, Outcome.CANCELLED)
        elif node.progress.stage is Stage.AGENT:
            outcome = Outcome.BROKEN if result.broken else _UNCHARGED.get(ending, Outcome.INTERRUPTED)
            self._tasks.conclude(node, outcome)
            if node.progress.purpose in (Purpose.FIRST, Purpose.RESUME):
                self._tasks.store(node, status=Status.TODO)
        asked_for = running.withdrawn or self._stops.failed
        node.losses += ending is Ending.INTERRUPTED and result.report is not None and not asked_for
        if node.losses >= _MOST_LOSSES and node.is_open:
            self._tasks.hold(node, f"its worker died {node.losses} times, perhaps for lack of memory")
        else:
            self._tasks.release(node)
