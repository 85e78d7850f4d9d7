"""Holds a run to `max_cost`, although a pass tells its cost only when it ends.

Each running pass has an amount reserved for it: the dearest recent pass of its kind, and a margin that
is wide while few are known. A pass starts only while the spend and those amounts are below the cap. So lanes
empty one by one as the cap comes near, and only the last pass that starts can take the spend past it. With
nothing running, nothing is reserved, so a run never stops short of the cap.
"""

from collections import Counter, defaultdict, deque
from functools import partial

from lanes.model.agents import AgentReport, Ending
from lanes.model.settings import Settings
from lanes.schedule.state import PassKind

GUESS_USD = 5.0  # for a pass of an agent that has yet to finish one
_RECENT = 20
_LEAST_MARGIN = 0.5
_FIRST_MARGIN = 4.0  # The first passes to end are likely to be the cheapest.


class Budget:
    def __init__(self, settings: Settings) -> None:
        self._cap = settings.max_cost
        self._guess = settings.max_attempt_cost or GUESS_USD
        self._spent = 0.0
        self._running: Counter[PassKind] = Counter()
        self._recent: dict[PassKind, deque[float]] = defaultdict(partial(deque, maxlen=_RECENT))

    @property
    def is_spent(self) -> bool:
        return self._reaches_cap(self._spent)

    @property
    def has_room(self) -> bool:
        """Whether another pass may start just now."""
        reserved = sum(count * self._reserve(kind) for kind, count in self._running.items() if self._cap)
        return not self._reaches_cap(self._spent + reserved)

    def occupy(self, kind: PassKind) -> None:
        self._running[kind] += 1

    def vacate(self, kind: PassKind) -> None:
        self._running[kind] -= 1

    def spend(self, report: AgentReport) -> None:
        self._spent += report.cost_usd or 0.0

    def learn(self, kind: PassKind, report: AgentReport) -> None:
        """Records what a pass cost. An unknown cost counts as 0, since the cap would never see it either."""
        cost, recent = report.cost_usd or 0.0, self._recent[kind]
        # A pass that ended early says only that a whole one costs more.
        is_whole = report.ending is Ending.FINISHED and not report.outcome
        used_all_it_may = report.ending in (Ending.CAPPED, Ending.TIMEOUT) and cost > 0
        if is_whole or used_all_it_may or cost > max(recent, default=self._guess):
            recent.append(cost)

    def validate(self, running: Counter[PassKind]) -> None:
        assert running == self._running

    def _reserve(self, kind: PassKind) -> float:
        if not (recent := self._recent[kind]):
            return self._guess
        return max(recent) * (1 + max(_LEAST_MARGIN, _FIRST_MARGIN / len(recent)))

    def _reaches_cap(self, dollars: float) -> bool:
        return self._cap is not None and round(dollars, 9) >= self._cap
