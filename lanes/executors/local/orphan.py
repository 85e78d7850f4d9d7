"""Keeps watch on the worker of an earlier run that still holds a lane's lock."""

import time

from lanes.lane.lock import WorkerLock
from lanes.model.errors import LanesError
from lanes.process.frozen import TICK, Silence, is_stopped
from lanes.process.tree import kill_with_descendants

_MOST_KILLS = 10  # one a tick


class OrphanWatch:
    def __init__(self, lock: WorkerLock) -> None:
        self.in_a_hurry = False
        self._lock = lock
        self._silence = Silence()
        self._beat = b""
        self._ticked_at = time.monotonic()
        self._kills = 0

    def end_if_frozen(self) -> None:
        """Call it often while waiting for the lock."""
        if time.monotonic() - self._ticked_at < TICK or not (holder := self._lock.holder()):
            return
        self._ticked_at, beat = time.monotonic(), self._lock.last_beat()
        # A worker of release 0.1 never beats, so its silence counts only while it is stopped.
        if beat != self._beat or not (beat or is_stopped(holder.pid)):
            self._beat = beat
            self._silence.end()
        elif self._silence.tick(holder.pid, in_a_hurry=self.in_a_hurry):
            self._kills += 1
            if self._kills > _MOST_KILLS:
                raise LanesError(
                    f"process {holder.pid} holds its lock, and cannot be ended. Look for a disk that hangs"
                )
            kill_with_descendants(holder.pid)
