"""A time allowance that does not run down while the process is suspended."""

import math
import time


class Deadline:
    """Wait for at most `next_wait()` at a time. A much longer gap counts as a suspension, not as time."""

    def __init__(self, seconds: float | None) -> None:
        self._left = math.inf if seconds is None else seconds
        self._tick = min(10.0, max(0.25, self._left / 20))
        self._read_at = time.monotonic()

    def left(self) -> float:
        now = time.monotonic()
        self._left -= min(now - self._read_at, 2 * self._tick)
        self._read_at = now
        return max(0.0, self._left)

    def next_wait(self) -> float:
        return min(self.left(), self._tick)
