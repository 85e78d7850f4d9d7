"""What limits a run, for how long, and which setting would help. Every view and the plan say it alike."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from lanes.model.events import Limit, LimitChanged
from lanes.model.settings import Settings

NAMES = {
    Limit.AGENTS: "agents",
    Limit.CHECKS: "checks",
    Limit.CHAINS: "chains",
    Limit.LOCKS: "locks",
    Limit.AGENT_CAP: "an agent's cap",
    Limit.USAGE_LIMIT: "a paused agent",  # An overload or an unexplained error pauses an agent too.
    Limit.MAX_COST: "--max-cost",
    Limit.JUDGE: "the judge",
    Limit.PAUSE: "a pause",
    Limit.OBSTACLE: "your checkout or the remote",
}
_AWAITED = NAMES | {
    Limit.AGENTS: "a task to start",
    Limit.CHAINS: "blockers",
    Limit.AGENT_CAP: "an agent that is at its cap",
    Limit.MAX_COST: "room under --max-cost",
    Limit.PAUSE: "`lanes resume`",
}
_REMEDIES = {
    Limit.AGENTS: ("add lanes with -j",),
    Limit.CHECKS: ("raise check_jobs if the machine has room", "run on Ray"),
    Limit.CHAINS: ("use fewer dependencies", "`lanes plan` shows the critical path"),
    Limit.LOCKS: ("let fewer tasks share a lock or a file",),
    Limit.AGENT_CAP: ("raise that cap in -s",),
    Limit.USAGE_LIMIT: ("mix in another agent with -s", "raise calls_per_hour if it is set"),
    Limit.MAX_COST: ("raise it, since running attempts count toward it",),
    Limit.JUDGE: ("raise its cap in --judge", "add a second judge"),
    Limit.PAUSE: ("`lanes resume` ends it",),
    Limit.OBSTACLE: ("finish what is in the way", "land on a branch that you do not use, with --target"),
}
_NAME_TESTS = ("use a check that names its tests, if batches often fail",)
_ENOUGH_LANES = ("more lanes would hardly help",)


class Limits(Struct, frozen=True, kw_only=True):
    shares: dict[Limit, float]  # of the run's time, the largest first
    remedies: tuple[str, ...]  # for the largest, the best first
    latest: Limit
    latest_remedy: str
    check_jobs: int
    waits_for: str = ""  # what a free lane waits for just now

    def with_shares(self, shares: dict[Limit, float]) -> "Limits":
        """For several runs together, whose largest limit may not be this one's."""
        largest = next(iter(shares))
        remedies = self.remedies if largest is next(iter(self.shares)) else _REMEDIES[largest]
        return replace(self, shares=shares, remedies=remedies)


def extra_check_settings(settings: Settings) -> tuple[str, ...]:
    """The settings that make a run check more often than it does by default."""
    in_force = {
        "check_alone": settings.check_alone,
        "check_every_commit": settings.check_every_commit,
        "max_batch": settings.max_batch < Settings().max_batch,
    }
    return tuple(name for name, is_set in in_force.items() if is_set)


class LimitTimes:
    """Adds up the time that a run spends under each limit."""

    def __init__(self, extra_check_settings: tuple[str, ...]) -> None:
        self.latest: LimitChanged | None = None
        self.tests_are_named = False
        self._extra_check_settings = extra_check_settings
        self._seconds: dict[Limit, float] = defaultdict(float)
        self._seconds_short_of_lanes = 0.0

    def spend(self, seconds: float, *, short_of_lanes: bool) -> None:
        if self.latest and seconds > 0:
            self._seconds[self.latest.limit] += seconds
            if short_of_lanes and self.latest.limit is Limit.AGENTS:
                self._seconds_short_of_lanes += seconds

    def limits(self, *, short_of_lanes: bool) -> Limits | None:
        if self.latest is None:
            return None
        seconds = self._seconds or {self.latest.limit: 1.0}
        ranked, total = sorted(seconds, key=lambda limit: -seconds[limit]), sum(seconds.values())
        # Even with a lane for every task, some wait for a moment at the start.
        was_short = self._seconds_short_of_lanes > total / 20
        return Limits(
            shares={limit: round(seconds[limit] / total, 3) for limit in ranked},
            remedies=self._remedies(ranked[0], was_short),
            latest=self.latest.limit,
            latest_remedy=self._remedies(self.latest.limit, short_of_lanes)[0],
            check_jobs=self.latest.check_jobs,
            waits_for=self.latest.waits_for or _AWAITED[self.latest.limit],
        )

    def _remedies(self, limit: Limit, short_of_lanes: bool) -> tuple[str, ...]:
        if limit is Limit.AGENTS and not short_of_lanes:
            return _ENOUGH_LANES
        if limit is not Limit.CHECKS:
            return _REMEDIES[limit]
        drop = (f"drop {' and '.join(self._extra_check_settings)}",) if self._extra_check_settings else ()
        return (*drop, *_REMEDIES[limit], *(() if self.tests_are_named else _NAME_TESTS))


def latest_sentence(limits: Limits) -> str:
    return f"Limited by {_named(limits.latest, limits)}: {limits.latest_remedy}"


def share_sentences(limits: Limits | None) -> list[str]:
    if limits is None:
        return []
    shares = [f"{NAMES[limit]} {share:.0%}" for limit, share in limits.shares.items() if share > 0.005]
    largest = _named(next(iter(limits.shares)), limits)
    return [f"Limited by {', '.join(shares)}.", f"For {largest}: {'; '.join(limits.remedies)}."]


def _named(limit: Limit, limits: Limits) -> str:
    return NAMES[limit] + (f" ({limits.check_jobs:,} at once)" if limit is Limit.CHECKS else "")
