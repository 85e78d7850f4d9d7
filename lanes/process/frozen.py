"""Decides when a process that should give signs of life is frozen, as by SIGSTOP or a dead network disk."""

from contextlib import suppress

BEAT_INTERVAL = 8.0  # Shorter, and a hundred waiting workers would cost more than 2% of a core.
TICK = 1.0
# In ticks of silence. A process that is not stopped may only be short of a core, or wait for a slow disk.
_STOPPED, _STOPPED_IN_A_HURRY, _BLOCKED_IN_A_HURRY, _ANY = 10, 3, 15, 120


class Silence:
    """How long a process has given no sign of life.

    It counts the watcher's own ticks, so no time passes while the watcher is suspended or asleep.
    """

    def __init__(self) -> None:
        self._ticks = 0

    def end(self) -> None:
        self._ticks = 0

    def tick(self, pid: int | None, *, in_a_hurry: bool) -> bool:
        """Call it once a TICK. It says whether the process is frozen."""
        self._ticks += 1
        if self._ticks >= _ANY:
            return True
        if pid is None or self._ticks < (_STOPPED_IN_A_HURRY if in_a_hurry else _STOPPED):
            return False
        if is_stopped(pid):
            return True
        return in_a_hurry and self._ticks >= _BLOCKED_IN_A_HURRY and _status(pid) != "running"


def is_stopped(pid: int) -> bool:
    return _status(pid) in ("stopped", "tracing-stop")


def _status(pid: int) -> str | None:
    import psutil  # It is slow to load.

    with suppress(psutil.Error):
        return psutil.Process(pid).status()
    return None
