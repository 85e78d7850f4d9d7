"""What is known of the target: where it is, whether it is green, and what has landed on it."""

from enum import Enum, auto

from lanes.model.attempts import Check, Failure, Gate, Work
from lanes.model.events import StopReason
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.schedule.dispatch.workers import Workers
from lanes.schedule.messages import CheckKind, Outbox, StartCheck, Stop
from lanes.schedule.stops import Stops

_MOST_NAMED = 100


class Health(Enum):
    UNKNOWN = auto()
    GREEN = auto()
    RED = auto()


class Target:
    def __init__(
        self, out: Outbox, settings: Settings, workers: Workers, stops: Stops, name: str, tip: str
    ) -> None:
        self.name = name
        self.needs_recheck = False  # The run goes on meanwhile.
        self._job_id: str | None = None  # the check whose result counts
        self._out = out
        self._settings = settings
        self._workers = workers
        self._stops = stops
        self._landed: list[tuple[str, tuple[str, ...]]] = []
        self._positions: dict[str, int] = {}  # commit: how many tasks had landed by then
        self.moved(tip)

    @property
    def known(self) -> bool:
        return self.health is not Health.UNKNOWN

    @property
    def checks(self) -> tuple[Check, ...]:
        """While it is red, no check is left out for its paths: whatever lands has to mend it."""
        checks = self._settings.check
        return (
            tuple(Check(command=check.command) for check in checks) if self.health is Health.RED else checks
        )

    def moved(self, tip: str) -> None:
        """Whoever else moved it may have broken it, and no task is to be blamed for that."""
        if self._job_id:
            self._workers.cancel_check(self._job_id)
        self.tip, self._job_id = tip, None
        self.health = Health.UNKNOWN if self._settings.check else Health.GREEN
        self._positions[tip] = len(self._landed)

    def advance(self, task_id: str, work: Work, commit: str) -> None:
        self._landed.append((task_id, work.paths))
        self.tip, self.health = commit, Health.GREEN
        self._positions[commit] = len(self._landed)

    def landed_since(self, base: str, touching: tuple[str, ...] = ()) -> tuple[str, ...]:
        """The newest first."""
        since, paths = self._landed[self._positions.get(base, len(self._landed)) :], set(touching)
        names = [name for name, changed in reversed(since) if not paths or not paths.isdisjoint(changed)]
        return tuple(names[:_MOST_NAMED])

    def request_recheck(self) -> None:
        self.needs_recheck = True

    def check(self) -> None:
        """Starts the run's checks on the tip, if its health is unknown or it needs a recheck."""
        if (self.needs_recheck or not self.known) and not self._job_id and self._workers.free_checks() > 0:
            self._job_id = self._out.new_id()
            command = StartCheck(
                job_id=self._job_id,
                kind=CheckKind.TARGET,
                worker=self._workers.free_checker(),
                base=self.tip,
                commit=self.tip,
                checks=self._settings.check,
                retries=self._settings.check_retries,
            )
            self._workers.start_check(command)

    def checked(self, result: CheckResult) -> None:
        if result.job_id != self._job_id:
            return
        self._job_id = None
        if result.cancelled or result.broken:
            return
        self.needs_recheck = False
        if result.failure is None:
            self.health = Health.GREEN
        elif result.failure.gate in (Gate.SETUP, Gate.INTERNAL):
            # The checks did not run, so this says nothing of the target.
            self.health = Health.UNKNOWN
            fix = "Mend `setup`" if result.failure.gate is Gate.SETUP else "No task was charged"
            self._stops.request(Stop(StopReason.ERROR, _with_fix(result.failure, fix)))
        else:
            self.health = Health.RED
            if not self._settings.allow_red:
                fix = (
                    f"That is {self.name} as committed, in a fresh worktree, so no task was charged. "
                    "Mend it, give the lanes what it lacks with `setup` or `copy`, or pass --allow-red"
                )
                self._stops.request(Stop(StopReason.BASELINE_RED, _with_fix(result.failure, fix)))


def _with_fix(failure: Failure, fix: str) -> str:
    return f"{failure.summary.rstrip('.')}. {fix}." + (f" Log: {failure.log}" if failure.log else "")
