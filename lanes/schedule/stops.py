"""The run's caps, and the reasons to start nothing more."""

from lanes.model.events import StopReason
from lanes.model.settings import Settings
from lanes.schedule.messages import Stop

_HALTING = (StopReason.INTERRUPTED, StopReason.BASELINE_RED)


class Stops:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.requested: Stop | None = None
        self.halted = False  # finished work stays saved, and does not go on to land
        self.paused = False
        self.iterations = 0
        self.cost = 0.0
        self.parked_in_a_row = 0

    def request(self, stop: Stop) -> None:
        """The gravest reason stands, and of equals the first."""
        if self.requested is None or stop.reason.exit_code > self.requested.reason.exit_code:
            self.requested = stop
        self.halted |= stop.reason in _HALTING

    @property
    def cap(self) -> StopReason | None:
        """The cap that keeps further agents from starting."""
        settings = self._settings
        if settings.max_iterations and self.iterations >= settings.max_iterations:
            return StopReason.MAX_ITERATIONS
        if settings.max_cost and round(self.cost, 9) >= settings.max_cost:
            return StopReason.MAX_COST
        if self.requested:
            return self.requested.reason
        return None

    @property
    def failed(self) -> bool:
        return self.requested is not None and self.requested.reason.exit_code != 0

    @property
    def stale(self) -> bool:
        return 0 < self._settings.stale_threshold <= self.parked_in_a_row
