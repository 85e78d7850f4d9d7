"""Says what keeps a run from landing tasks sooner."""

from dataclasses import dataclass

from lanes.model.events import Limit, LimitChanged
from lanes.schedule import state
from lanes.schedule.dispatch.attempts import Attempts
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.dispatch.judges import Judges
from lanes.schedule.dispatch.workers import Workers
from lanes.schedule.messages import Outbox
from lanes.schedule.stops import Stops
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.queue import MergeQueue


@dataclass(eq=False)
class Limits:
    _out: Outbox
    _states: StateMachine
    _workers: Workers
    _checkers: Checkers
    _stops: Stops
    _queue: MergeQueue
    _attempts: Attempts
    _judges: Judges
    _shown: tuple[Limit, int] | None = None

    def announce(self) -> None:
        if (limit := self._limit()) and (limit, self._checkers.capacity) != self._shown:
            self._shown = limit, check_jobs = limit, self._checkers.capacity
            self._out.send(LimitChanged(at=self._out.now, limit=limit, check_jobs=check_jobs))

    def _limit(self) -> Limit | None:
        """None for a moment that says nothing, such as that of a landing."""
        states = self._states
        if self._stops.paused:
            return Limit.PAUSE
        if self._queue.is_backlogged or states.count(state.AwaitingCheck) > self._checkers.capacity:
            return Limit.CHECKS
        if self._judges.backlogged:
            return Limit.JUDGE
        at_work = states.any_in(state.Attempting)
        if at_work and not self._workers.free_lanes:
            return Limit.AGENTS
        if limit := self._attempts.obstacle():
            return limit
        if at_work:
            return Limit.CHAINS if states.any_awaited_in(state.Attempting) else Limit.AGENTS
        if states.any_in(state.AwaitingJudge, state.Judging):
            return Limit.JUDGE
        return Limit.CHECKS if self._checkers.any_checking else None
