"""Tells a child that a shutdown ended from one that ended by itself.

A shutdown or a logout sends TERM or HUP to every process, in no fixed order. A child may get it first, and
exit with any code, 0 included. So where a signal may have been the cause, its supervisor waits a moment for
its own turn before it believes the exit. To wait after every child would slow every task, so the wait depends
on the signs, and without any it is a small share of the time that the child ran.
"""

import re
import signal
import time
from contextlib import suppress

# How far apart the signals of one shutdown may be.
SHUTDOWN_GRACE = 2.0
SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGHUP)

_CODES = {code for number in SHUTDOWN_SIGNALS for code in (-number, 128 + number)}
_REPORTS_A_SIGNAL = re.compile(r"\b(Terminated|Hangup|SIGTERM|SIGHUP)\b")  # as a shell does of its child
_LONG_RUN = 60.0
_FIRST_LOOK = 0.2
_CLOSE_FIRST_LOOK, _CLOSE_GAP = 0.01, 0.5


def handle_shutdown(handler: "signal._HANDLER") -> None:
    for number in SHUTDOWN_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)


class ShutdownSigns:
    """Looks now and then at whether a child traps those signals, since it could then exit with any code."""

    def __init__(self, pid: int, *, gone_at_exit: bool = False) -> None:
        """bubblewrap reaps the command itself, so there is no last look, and the others come more often."""
        self._pid = pid
        self._gone_at_exit = gone_at_exit
        self._started_at = time.monotonic()
        self._next_look = _CLOSE_FIRST_LOOK if gone_at_exit else _FIRST_LOOK
        self._traps = False

    def look_if_due(self) -> float:
        """Returns the seconds until the next look. Python, for one, drops its handlers before it exits."""
        ran = time.monotonic() - self._started_at
        if ran >= self._next_look:
            close_gap = min(ran / 2, max(_CLOSE_GAP, ran / 4))
            self._next_look = ran + (close_gap if self._gone_at_exit else ran)
            self.look()
        return self._next_look - ran

    def look(self) -> None:
        """Call it also when the child has exited, before it is reaped."""
        self._traps = self._traps or _traps_shutdown(self._pid)

    def seconds_to_wait(self, code: int, stderr: str) -> float:
        if code in _CODES:
            return SHUTDOWN_GRACE
        if self._traps or _REPORTS_A_SIGNAL.search(stderr[-300:]):
            return SHUTDOWN_GRACE / 2
        ran = time.monotonic() - self._started_at
        if code == 0 and ran <= _LONG_RUN:
            return 0
        return min(SHUTDOWN_GRACE, ran * (0.05 if code else 0.01))


def _traps_shutdown(pid: int) -> bool:
    """Whether the process, or one below it, has a handler for just these signals. Only Linux tells.

    One that also catches QUIT or SEGV, as make, git and most runtimes do, only cleans up and dies of it.
    """
    processes = [pid]
    for each in processes:
        with suppress(OSError, IndexError):
            caught = int(_read(f"/proc/{each}/stat").rpartition(b")")[2].split()[31])
            if _has_any(caught, *SHUTDOWN_SIGNALS) and not _has_any(caught, signal.SIGQUIT, signal.SIGSEGV):
                return True
            processes += map(int, _read(f"/proc/{each}/task/{each}/children").split())
    return False


def _has_any(mask: int, *numbers: int) -> bool:
    return any(mask >> (number - 1) & 1 for number in numbers)


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()
