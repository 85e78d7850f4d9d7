"""Does a job soon after it is asked for, but no more often than an interval allows."""

from collections.abc import Callable


class Throttle:
    def __init__(self, interval: float, job: Callable[[], None]) -> None:
        self._interval = interval
        self._job = job
        self._wanted = False
        self._last = 0.0

    def request(self, *, at_once: bool = False) -> None:
        self._wanted = True
        if at_once:
            self._last = 0.0

    def flush(self, now: float) -> float | None:
        """Returns the time at which the job falls due, if it still waits."""
        if not self._wanted:
            return None
        if self._last <= now < self._last + self._interval:  # the clock may have been set back
            return self._last + self._interval
        self._wanted, self._last = False, now
        self._job()
        return None
