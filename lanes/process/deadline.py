"""A time allowance that does not run down while the process is suspended."""

import time


class Deadline:
    """Wait for at most `next_wait()` at a time: a much longer gap is taken as sleep, and not counted."""

    def __init__(self, seconds: float) -> None:
        self._left = seconds
        self._tick = min(10.0, max(0.25, seconds / 20))
        self._read_at = time.monotonic()

    def left(self) -> float:
        now = time.monotonic()
        self._left -= min(now - self._read_at, 2 * self._tick)
        self._read_at = now
        return max(0.0, self._left)

    def next_wait(self) -> float:
        return min(self.left(), self._tick)
