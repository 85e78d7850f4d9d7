"""The run's caps, and the reasons to start nothing more."""

from lanes.model.events import StopReason
from lanes.model.settings import Settings
from lanes.schedule.budget import Budget
from lanes.schedule.messages import Stop

_HALTING = (StopReason.INTERRUPTED, StopReason.BASELINE_RED)


class Stops:
    """A stopped run starts no attempt, and lands the work in hand. A halted one only saves that work."""

    def __init__(self, settings: Settings, budget: Budget) -> None:
        self._settings = settings
        self._budget = budget
        self.requested: Stop | None = None
        self.halted = False
        self.paused = False
        self.parked_in_a_row = 0
        self._iterations = 0

    def request(self, stop: Stop) -> None:
        """The reason with the highest exit code stands, and of equals the first."""
        if self.requested is None or stop.reason.exit_code > self.requested.reason.exit_code:
            self.requested = stop
        if stop.halts or stop.reason in _HALTING:
            self.halt()

    def halt(self) -> None:
        self.halted = True

    def set_paused(self, paused: bool) -> None:
        self.paused = paused

    def count_iteration(self) -> None:
        self._iterations += 1

    def refund_iteration(self) -> None:
        self._iterations -= 1

    def note_parked(self) -> None:
        self.parked_in_a_row += 1

    def note_passed(self) -> None:
        self.parked_in_a_row = 0

    @property
    def allows_reviews(self) -> bool:
        """A person who stops a paused run asks for the work in hand to be finished."""
        stopped = self.requested is not None and self.requested.reason is StopReason.STOPPED
        return stopped or not self.paused

    @property
    def reason(self) -> StopReason | None:
        """Why no further attempt may start, if that is so."""
        if self._settings.max_iterations and self._iterations >= self._settings.max_iterations:
            return StopReason.MAX_ITERATIONS
        if self._budget.is_spent:
            return StopReason.MAX_COST
        return self.requested.reason if self.requested else None

    @property
    def failed(self) -> bool:
        """Whether the run was stopped for a reason that has an exit code other than 0."""
        return self.requested is not None and self.requested.reason.exit_code != 0

    @property
    def stale(self) -> bool:
        """Whether so many tasks in a row were parked that no new task should start."""
        return 0 < self._settings.stale_threshold <= self.parked_in_a_row
