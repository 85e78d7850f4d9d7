"""Says what keeps a run from landing tasks sooner."""

from dataclasses import dataclass

from lanes.model.events import Limit, LimitChanged
from lanes.model.text import one_line
from lanes.schedule import state
from lanes.schedule.dispatch.attempts import Attempts
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.dispatch.judges import Judges
from lanes.schedule.dispatch.workers import Workers
from lanes.schedule.messages import Outbox
from lanes.schedule.stops import Stops
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.obstacles import Obstacles
from lanes.schedule.verify.queue import MergeQueue

_CLAIMS = {
    "lock": "the lock {}",
    "path": "the conflicted file {}",
    "turn": "a turn at the file {}",
    "race": "a turn at `{}`",
}


@dataclass(eq=False)
class Limits:
    _out: Outbox
    _states: StateMachine
    _workers: Workers
    _checkers: Checkers
    _stops: Stops
    _queue: MergeQueue
    _obstacles: Obstacles
    _attempts: Attempts
    _judges: Judges
    _shown: tuple[Limit, int, str] | None = None

    def announce(self) -> None:
        if not (limit := self._limit()):
            return
        shown = _, check_jobs, waits_for = limit, self._checkers.capacity, self._waits_for(limit)
        if shown != self._shown:
            self._shown = shown
            self._out.send(
                LimitChanged(at=self._out.now, limit=limit, check_jobs=check_jobs, waits_for=waits_for)
            )

    def _waits_for(self, limit: Limit) -> str:
        """Names the obstacle or the claim behind the limit, for a person."""
        if limit is Limit.OBSTACLE:
            return f"a landing: {self._obstacles.reason or 'an edit of yours is in its way'}"
        if limit is not Limit.LOCKS:
            return ""
        needs = self._states.ready.waits()
        if not (claim := next((need for need in needs if isinstance(need, state.Claim)), None)):
            return f"{one_line(self._states.having(state.Yielding)[0][1].resolver)} to resolve a conflict"
        holder = self._states.claims.holder_of(claim)
        return _CLAIMS[claim.kind].format(one_line(claim.name)) + (
            f", held by {one_line(holder.id)}" if holder else ""
        )

    def _limit(self) -> Limit | None:
        """The present limit. None between two limits, as during a landing, so that the last stays shown."""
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
        if limit := self._attempts.limit():
            return limit
        if states.any_in(state.Yielding):
            return Limit.LOCKS
        if at_work:
            return Limit.CHAINS if states.any_awaited_in(state.Attempting) else Limit.AGENTS
        if states.any_in(state.AwaitingJudge, state.Judging):
            return Limit.JUDGE
        if self._checkers.any_checking:
            return Limit.CHECKS
        return Limit.OBSTACLE if self._obstacles.reason or self._obstacles.worth_waiting_for else None
