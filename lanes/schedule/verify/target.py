"""What is known of the target: where it is, whether it is green, and what has landed on it.

Work builds on `tip`. That is `branch_tip`, unless it has commits of the remote's that the branch has yet to
get. The tip's health is unknown at the start, and whenever somebody else has moved it. If a check of it fails
in a run that has seen a green commit, it is down, and is checked again at growing intervals. It counts as red
only once the run's patience is over.
"""

from collections.abc import Iterable
from enum import Enum, auto

from lanes.model.attempts import Check, Failure, Gate, Work
from lanes.model.events import Notice, StopReason
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.messages import CheckKind, Outbox, StartCheck, Stop
from lanes.schedule.patience import patience
from lanes.schedule.stops import Stops

_MOST_NAMED = 100
_FEWEST_TRIES = 2
_PAUSES = (0.5, 60.0)  # the shortest and the longest


class Health(Enum):
    UNKNOWN = auto()
    GREEN = auto()
    RED = auto()
    DOWN = auto()  # It has begun to fail in the middle of the run, perhaps for an outage that will pass.


class Target:
    def __init__(
        self, out: Outbox, settings: Settings, checkers: Checkers, stops: Stops, name: str, tip: str
    ) -> None:
        self.name = name
        self.needs_recheck = False  # A check of the tip is wanted, and the run goes on meanwhile.
        self.allows_agents = not settings.check  # No agent is paid before the target's first verdict.
        self.wake_at: float | None = None
        self._job_id: str | None = None
        self._out = out
        self._settings = settings
        self._checkers = checkers
        self._stops = stops
        self._began_at = self._down_since = out.now
        self._tries = 0
        self._green: set[str] = set()
        self._landed: list[tuple[str, tuple[str, ...]]] = []
        self._positions: dict[str, int] = {}  # commit: how many tasks had landed by then
        self.moved(tip)

    @property
    def is_being_checked(self) -> bool:
        return self._job_id is not None

    @property
    def allows_checks(self) -> bool:
        """With `known_failures`, no verdict means anything until the target's own failures are known."""
        unknown = self.health is Health.UNKNOWN and self._settings.known_failures
        return self.allows_agents and not unknown and self.health is not Health.DOWN

    @property
    def situation(self) -> tuple[object, ...]:
        """A value that changes whenever the merge queue should plan again because of the target."""
        return self.health, self._job_id, self.needs_recheck

    def was_green(self, commit: str) -> bool:
        return commit in self._green or not self._settings.check

    def is_known(self, commit: str) -> bool:
        """Whether the checks have given their verdict on it."""
        return self.was_green(commit) or (self.health is Health.RED and commit == self.tip)

    def note_green(self, commit: str) -> None:
        self._green.add(commit)

    def moved(self, tip: str) -> None:
        """Whoever else moved it may have broken it, and no task is to be blamed for that."""
        self.branch_tip, self.may_catch_up = tip, False
        self._set_tip(tip, self.name)

    def _set_tip(self, tip: str, described: str) -> None:
        self.tip, self.wake_at = tip, None  # Work builds on this, which may be ahead of the branch.
        self.task_checks: frozenset[Check] = frozenset()  # those that have passed on the tip
        self.health = Health.UNKNOWN if self._settings.check else Health.GREEN
        self._described = described
        self._positions[tip] = len(self._landed)

    @property
    def is_ahead(self) -> bool:
        """Whether the tip holds commits of the remote's that the branch has yet to get."""
        return self.tip != self.branch_tip

    def build_on(self, commit: str, name: str, *, may_land: bool) -> None:
        """`commit` holds what others have pushed to the branch of that name."""
        if commit != self.tip:
            self._set_tip(commit, name)
        self.may_catch_up = may_land and self.is_ahead

    def branch_moved(self, tip: str) -> None:
        """Notes where the branch is, and leaves the tip that work builds on as it is."""
        self.branch_tip, self.may_catch_up = tip, False

    def stay_behind(self) -> None:
        """From now on the branch moves to the tip only along with some work."""
        self.may_catch_up = False

    def fall_back(self) -> None:
        """Gives up the remote's commits, so that work builds on the branch again."""
        self.moved(self.branch_tip)
        if self.was_green(self.tip):
            self.health = Health.GREEN

    def advance(self, task_id: str, work: Work, commit: str) -> None:
        self._landed.append((task_id, work.paths))
        self.tip, self.health, self.wake_at = commit, Health.GREEN, None
        self._positions[commit], self._described = len(self._landed), self.name
        self.branch_moved(commit)

    def note_task_checks(self, checks: Iterable[Check]) -> None:
        self.task_checks = frozenset(checks)

    def note_base(self, commit: str, built_on: str) -> None:
        """For a commit that holds blockers' work, and is not itself on the target."""
        self._positions.setdefault(commit, self._positions.get(built_on, len(self._landed)))

    def landed_since(self, base: str, touching: tuple[str, ...] = ()) -> tuple[str, ...]:
        """The tasks that landed after `base`, the newest first. `touching` narrows them by their files."""
        since, paths = self._landed[self._positions.get(base, len(self._landed)) :], set(touching)
        names = [name for name, changed in reversed(since) if not paths or not paths.isdisjoint(changed)]
        return tuple(names[:_MOST_NAMED])

    @property
    def has_checks(self) -> bool:
        return bool(self._settings.check)

    @property
    def may_be_red(self) -> bool:
        return self._settings.allow_red

    def request_recheck(self) -> None:
        self.needs_recheck = self.has_checks

    def check(self) -> None:
        """Starts the run's checks on the tip, if its health is unknown or it needs a recheck."""
        if self.wake_at is not None and self.wake_at <= self._out.now:
            self.wake_at = None
        wanted = self.needs_recheck or self.health in (Health.UNKNOWN, Health.DOWN)
        if wanted and self.wake_at is None and not self._job_id and self._checkers.free > 0:
            has_passed = self.was_green(self.tip) or self.health is Health.DOWN
            self._job_id = self.start_check(self.tip, has_passed=has_passed)

    def start_check(self, commit: str, *, has_passed: bool) -> str:
        """Runs the run's checks on a commit with no task's work, on a free checker. Returns the job's ID."""
        retries = self._settings.check_retries
        start = StartCheck(
            job_id=self._out.new_id(),
            kind=CheckKind.TARGET,
            worker=self._checkers.free_checker(),
            base=commit,
            commit=commit,
            checks=self._settings.check,
            # A commit that has never passed is given up if it fails, so two flakes must not be enough.
            retries=retries if has_passed else 2 * retries,
        )
        self._checkers.start(start)
        return start.job_id

    def checked(self, start: StartCheck, result: CheckResult) -> None:
        self._job_id = None
        if result.cancelled or result.broken:
            return
        failure, self.needs_recheck = result.failure, False
        if failure is None:
            self.note_green(start.commit)
            self.allows_agents = True
        if start.commit != self.tip:
            return
        if failure is None:
            self.health = Health.GREEN
        elif failure.gate is not Gate.INTERNAL and self._waits_for_outage(failure):
            return
        elif failure.gate in (Gate.SETUP, Gate.INTERNAL):
            # The checks did not run, so this says nothing of the target.
            fix = "Fix `setup`" if failure.gate is Gate.SETUP else "No task was charged"
            self._stops.request(Stop(StopReason.ERROR, _with_fix(failure, fix)))
            self._stops.halt()
        else:
            self._turn_red(failure)

    def _waits_for_outage(self, failure: Failure) -> bool:
        """Whether to take the failure for an outage. If so, it sets the time of the next try."""
        now = self._out.now
        # A person's commit may have met an outage too, or may be fixed in a moment.
        if not (self.was_green(self.tip) or (self._green and not self._settings.allow_red)):
            return False
        if self.health is not Health.DOWN:
            self.health, self._down_since, self._tries = Health.DOWN, now, 0
            text = f"{self._described} passed earlier and fails now, so no task is blamed. Trying it again"
            self._out.send(Notice(at=now, level="warning", text=f"{text}: {failure.summary}"))
        self._tries += 1
        waited, longest = now - self._down_since, patience(self._settings, self._down_since - self._began_at)
        if self._tries >= _FEWEST_TRIES and (self._stops.requested or waited >= longest):
            return False
        self.wake_at = now + min(max(_PAUSES[0], waited / 2), _PAUSES[1])
        return True

    def _turn_red(self, failure: Failure) -> None:
        fix = f"That is {self._described} as committed, in a fresh worktree, so no task was charged. "
        if self.was_green(self.tip):
            fix += "It passed earlier in this run: bring back what the check needs, and run again"
        else:
            fix += "Fix it, give the lanes what it lacks with `setup` or `copy`, or pass --allow-red"
            if failure.tests and not self._settings.known_failures:
                fix += ". With --known-failures, the tests that fail already do not count"
        self.health, self.allows_agents = Health.RED, True
        self._green.discard(self.tip)
        if not self._settings.allow_red:
            self._stops.request(Stop(StopReason.BASELINE_RED, _with_fix(failure, fix)))


def _with_fix(failure: Failure, fix: str) -> str:
    return f"{failure.summary.rstrip('.')}. {fix}." + (f" Log: {failure.log}" if failure.log else "")
