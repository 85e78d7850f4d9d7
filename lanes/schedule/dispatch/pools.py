"""Which agents may start a pass now, given their caps and their providers' trouble.

Each agent has one pool, for its passes as an author and as a judge. A provider may refuse a pass in three
ways:

- A usage limit pauses the pool until the stated reset, or for a time that doubles with each refusal in a row.
- An overload pauses it likewise, and also halves its cap. Each pass that then gets through adds one back, as
  in TCP's congestion control. After too many overloads in a row, the agent is dropped.
- An agent that cannot be used at all, as with a bad login, is dropped for the run at once.

Passes that were already running at a refusal meet the same trouble, so theirs do not count as further ones.
"""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Purpose
from lanes.model.events import AgentChanged, AgentState
from lanes.schedule.dispatch.unexplained import UnexplainedErrors
from lanes.schedule.graph import Node
from lanes.schedule.messages import Outbox

HOUR = 3600.0
_FIRST_BACKOFF = {Ending.LIMITED: 60.0, Ending.OVERLOADED: 5.0}
_LONGEST_BACKOFF = 1800.0
_SHORTEST_PAUSE = 1.0
_UNPROVEN_WAIT = 10.0
_MOST_OVERLOADS = 12  # in a row, which the backoff spreads over about two hours


@dataclass(slots=True)
class Pool:
    name: str
    cap: int | None = None
    judge_cap: int | None = None  # how many of its passes at once may be as a judge
    in_mix: bool = True  # If not, it only judges, or runs the tasks that name it or are escalated to it.
    stagger: float = 0.0  # between its first starts, which race on the program's own files
    resumes_in_place: bool = False  # It finds a conversation only in the lane where that began.
    calls_per_hour: int | None = None
    calls: deque[float] = field(default_factory=deque)  # when its passes of the last hour began
    dropped: str | None = None  # why
    running: int = 0
    started: int = 0
    proven: bool = False  # a pass of it got past its login
    unproven_waits_until: float = 0.0  # Until then it runs one pass at a time, unless it is `proven`.
    window: int | None = None  # a lower cap, after an overload
    paused_until: float = 0.0
    refused_at: float = -inf
    refusals: int = 0  # in a row
    unexplained: UnexplainedErrors = field(default_factory=UnexplainedErrors)
    shown: tuple[AgentState, int | None, float | None] = (AgentState.ACTIVE, None, None)


class Pools:
    def __init__(
        self, out: Outbox, lanes: int, calls_per_hour: int | None, escalation: tuple[str, ...]
    ) -> None:
        self.lanes = lanes
        self._out = out
        self._pools: dict[str, Pool] = {}
        self._calls_per_hour = calls_per_hour
        self._calls: deque[float] = deque()
        self._reasons: dict[str, str] = {}
        self._escalation = escalation

    def __contains__(self, name: str) -> bool:
        return name in self._pools

    def add(self, pool: Pool) -> None:
        self._pools[pool.name] = pool
        self._calls = deque(sorted((*self._calls, *pool.calls)))

    def resize(self, lanes: int) -> None:
        self.lanes = lanes

    def dropped(self, names: Iterable[str] | None = None) -> dict[str, str]:
        pools = self._pools.values() if names is None else map(self._pools.__getitem__, names)
        return {pool.name: pool.dropped for pool in pools if pool.dropped}

    @property
    def any_running(self) -> bool:
        return any(pool.running for pool in self._pools.values())

    def any_left(self) -> bool:
        return any(pool.in_mix and not pool.dropped for pool in self._pools.values())

    def allowed(self, node: Node) -> tuple[str, ...]:
        """The agents that may make the task's next pass.

        A resample goes to an agent that has not tried, or else to any but the last that did.
        """
        progress = node.progress
        if node.task.agent:
            return (node.task.agent,)
        if (request := progress.manual_request) and request.agent in self._pools:
            return (request.agent,)
        if progress.escalated_to and (left := self._escalation_left(node)):
            return self._usable(left, node)[:1] or left[:1]
        mix = tuple(name for name, pool in self._pools.items() if pool.in_mix)
        usable = self._usable(mix, node)
        if (session := progress.conversation) and session.agent in usable:
            return (session.agent,)
        if progress.purpose is Purpose.RESAMPLE:
            for avoided in (progress.tried, progress.tried[-1:]):
                if others := tuple(name for name in usable if name not in avoided):
                    return others
        return usable or mix

    def is_escalated(self, node: Node) -> bool:
        """False also if an earlier run escalated the task, and this run has no agent left in `escalate`."""
        return bool(node.progress.escalated_to and self._escalation_left(node))

    def successor(self, node: Node) -> str | None:
        """The agent to escalate the task to, although that may have been dropped."""
        return next(
            (name for name in self._escalation_left(node) if name != node.progress.escalated_to), None
        )

    def _escalation_left(self, node: Node) -> tuple[str, ...]:
        """The agent of `escalate` that has the task, if any, and those after it that have not tried.

        There are none if a person has chosen its agent or its model.
        """
        if node.task.agent or node.task.model:
            return ()
        names, current = self._escalation, node.progress.escalated_to
        first = names.index(current) if current in names else 0
        return tuple(name for name in names[first:] if name == current or name not in node.progress.tried)

    def _usable(self, names: Iterable[str], node: Node) -> tuple[str, ...]:
        return tuple(name for name in names if not (self._pools[name].dropped or self.avoids(name, node)))

    def avoids(self, name: str, node: Node) -> bool:
        """Whether the task keeps provoking an error in this agent."""
        return not self._pools[name].dropped and self._pools[name].unexplained.blames(node.id)

    def provokes_every_agent(self, node: Node) -> bool:
        """Whether the task keeps provoking an error in each agent that may run it.

        That does not hold if one of them is about to be dropped for the same errors.
        """
        living = (pool for pool in map(self._pools.__getitem__, self.allowed(node)) if not pool.dropped)
        errors = [pool.unexplained for pool in living]
        return bool(errors) and all(each.blames(node.id) and not each.blames_agent for each in errors)

    def suspects(self, node: Node) -> bool:
        """Whether the task met an unexplained error, and no pass of that agent has got through since."""
        return any(node.id in pool.unexplained.suspects for pool in self._pools.values() if not pool.dropped)

    def needs_own_lane(self, node: Node) -> bool:
        session = node.progress.conversation
        return bool(
            session and self.allowed(node) == (session.agent,) and self._pools[session.agent].resumes_in_place
        )

    def available(self, names: Iterable[str]) -> list[str]:
        """Those of the agents that may start a pass now, the least busy first."""
        pools = [
            pool
            for pool in map(self._pools.__getitem__, names)
            if not pool.dropped and pool.running < self._cap(pool) and self._opens_at(pool) <= self._out.now
        ]
        pools.sort(key=lambda pool: (pool.running / self._cap(pool), pool.started))
        return [pool.name for pool in pools]

    def choose_judge(self, names: Iterable[str], judging: Counter[str]) -> str | None:
        """The first judge that is not paused or at a cap, or None while that one has to wait a moment."""
        now = self._out.now
        for pool in map(self._pools.__getitem__, names):
            has_room = pool.running < self._cap(pool) and judging[pool.name] < (pool.judge_cap or self.lanes)
            if has_room and self._resumes_at(pool) <= now:
                return pool.name if self._opens_at(pool) <= now else None
        return None

    def next_opening(self, names: Iterable[str]) -> float | None:
        times = (self._opens_at(self._pools[name]) for name in names if not self._pools[name].dropped)
        return min((time for time in times if time > self._out.now), default=None)

    def any_paused(self, names: Iterable[str]) -> bool:
        pools = map(self._pools.__getitem__, names)
        return any(self._resumes_at(pool) > self._out.now for pool in pools)

    def any_active(self, names: Iterable[str]) -> bool:
        pools = map(self._pools.__getitem__, names)
        return any(not pool.dropped and self._resumes_at(pool) <= self._out.now for pool in pools)

    def note_start(self, name: str) -> None:
        pool = self._pools[name]
        pool.started += 1
        for calls in (pool.calls, self._calls):
            calls.append(self._out.now)
            while calls[0] <= self._out.now - HOUR:
                calls.popleft()

    def occupy(self, name: str) -> None:
        # A job of an earlier run may belong to an agent that this run does not have.
        if name not in self._pools:
            self._pools[name] = Pool(name, in_mix=False)
        self._pools[name].running += 1

    def vacate(self, name: str) -> None:
        self._pools[name].running -= 1

    def note_report(self, name: str, node: Node, report: AgentReport, started_at: float) -> bool:
        """Updates the agent's pool by how a pass ended.

        Returns whether the needs of ready tasks may have changed, as when the agent was dropped.
        """
        pool = self._pools[name]
        had_suspects = bool(pool.unexplained.suspects)
        pool.proven |= report.ending not in (Ending.INTERRUPTED, Ending.UNUSABLE)
        if report.ending is Ending.UNUSABLE:
            self._note_unusable(pool, report)
        elif report.ending.charged:
            self._note_working(pool, node, started_at)
        elif report.ending is Ending.OVERLOADED and report.unexplained:
            self._note_unexplained(pool, node, report, started_at)
        elif report.ending is not Ending.INTERRUPTED:
            self._back_off(pool, report, started_at, halves=report.ending is Ending.OVERLOADED)
        return bool(pool.dropped) or (had_suspects and not pool.unexplained.suspects)

    def _note_unusable(self, pool: Pool, report: AgentReport) -> None:
        if not pool.dropped:
            # Other agents may be about to fail their logins too, so the freed lanes do not rush to them.
            for other in self._pools.values():
                other.unproven_waits_until = self._out.now + _UNPROVEN_WAIT
        pool.dropped = pool.dropped or report.detail or "it cannot be used"

    def _note_working(self, pool: Pool, node: Node, started_at: float) -> None:
        pool.unexplained.note_working(node.id)
        if started_at > pool.refused_at:
            pool.refusals = 0
            if pool.window is not None:
                pool.window = None if pool.window + 1 >= (pool.cap or self.lanes) else pool.window + 1

    def _note_unexplained(self, pool: Pool, node: Node, report: AgentReport, started_at: float) -> None:
        errors = pool.unexplained
        errors.note_error(node.id, is_new_round=started_at > pool.refused_at)
        is_only_suspect = len(errors.suspects) == 1
        # Another pass that is still running may yet show that the agent works.
        if errors.blames_agent and pool.running == 1:
            pool.dropped = pool.dropped or f"it failed {errors.rounds} times in a row: {report.detail}"
        elif is_only_suspect and errors.blames(node.id):
            errors.acquit_agent()
            pool.refusals = 0
        else:
            self._back_off(pool, report, started_at, halves=not is_only_suspect)

    def _back_off(self, pool: Pool, report: AgentReport, started_at: float, *, halves: bool) -> None:
        now = self._out.now
        self._reasons[pool.name] = report.detail or report.ending.value
        if started_at > pool.refused_at:
            pool.refusals += 1
            pool.refused_at = now
            if halves:
                cap = self._cap(pool)
                if pool.judge_cap and not pool.in_mix:
                    cap = min(cap, pool.judge_cap)
                pool.window = max(1, cap // 2)
                if pool.refusals >= _MOST_OVERLOADS:
                    pool.dropped = f"it failed {pool.refusals} times in a row: {report.detail}"
        doubling = 2 ** min(max(pool.refusals - 1, 0), 20)
        if report.retry_at is None:
            until = pool.refused_at + min(_LONGEST_BACKOFF, _FIRST_BACKOFF[report.ending] * doubling)
        elif report.retry_at > now:
            until = report.retry_at
        else:  # a reset that has passed, or a wrong clock, must not make a busy loop
            until = now + min(_LONGEST_BACKOFF, _SHORTEST_PAUSE * doubling)
        pool.paused_until = max(pool.paused_until, until)

    def announce(self) -> float | None:
        """Sends an event for each pool whose state has changed, and returns when the next pause ends."""
        now, ends = self._out.now, []
        for pool in self._pools.values():
            until = self._resumes_at(pool)
            if pool.dropped:
                self._show(pool, (AgentState.DROPPED, None, None), pool.dropped)
            elif until > now:
                ends.append(until)
                reason = self._reasons[pool.name] if until == pool.paused_until else "its calls for this hour"
                self._show(pool, (AgentState.PAUSED, pool.window, until), reason)
            else:
                self._show(pool, (AgentState.ACTIVE, pool.window, None), "")
        return min(ends, default=None)

    def validate(self, running: Counter[str]) -> None:
        assert running == Counter({name: pool.running for name, pool in self._pools.items()})

    def _show(self, pool: Pool, shown: tuple[AgentState, int | None, float | None], reason: str) -> None:
        if shown != pool.shown:
            pool.shown = state, _, until = shown
            cap, now = self._cap(pool), self._out.now
            self._out.send(
                AgentChanged(at=now, agent=pool.name, state=state, cap=cap, until=until, reason=reason)
            )

    def _cap(self, pool: Pool) -> int:
        usual = pool.cap or self.lanes
        return min(pool.window or usual, usual)

    def _opens_at(self, pool: Pool) -> float:
        """When the next pass may start: after any pause, and after the short waits that are not shown."""
        staggered = pool.calls[-1] + pool.stagger if 0 < pool.started < self._cap(pool) else 0.0
        unproven = pool.unproven_waits_until if pool.running and not pool.proven else 0.0
        return max(self._resumes_at(pool), staggered, unproven)

    def _resumes_at(self, pool: Pool) -> float:
        """When the pool's pause ends, whether its provider or its calls an hour are the cause."""
        return max(pool.paused_until, self._rate_allows_at(pool))

    def _rate_allows_at(self, pool: Pool) -> float:
        limits = ((pool.calls, pool.calls_per_hour), (self._calls, self._calls_per_hour))
        return max(
            (calls[-most] + HOUR for calls, most in limits if most and len(calls) >= most), default=0.0
        )
