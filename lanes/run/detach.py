"""Moves a run into the background, and tells the terminal how it began.

The process forks. The child becomes the run, and its output goes to a temporary file. The parent waits on a
pipe until the run has started an agent or has ended, and then prints that file. From then on the run writes
to a log in its own folder.
"""

import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from lanes.model import events
from lanes.model.layout import Layout
from lanes.report.records.folder import board_latest

OUTPUT_FILE = "logs/run.log"
_GOES_ON, _ENDED = b"+", b"."
_LONGEST_WAIT = 10.0  # The terminal waits this long for a first attempt, which a slow check may delay.


class StartReport(NamedTuple):
    """What the terminal's process learns."""

    pid: int
    output: bytes
    folder: Path | None  # None if the run did not begin
    exit_code: int | None  # None if the run goes on


class DetachListener:
    """Listens in the run's process, and lets the parent exit once an agent is at work."""

    def __init__(self, layout: Layout, output: IO[bytes], pipe: int) -> None:
        self._layout = layout
        self._output = output
        self._pipe: int | None = pipe
        self._due: float | None = None

    def handle(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self._due = event.at + _LONGEST_WAIT
            case events.LaneChanged(agent=str()) | events.AgentChanged(state=events.AgentState.PAUSED):
                self._due = event.at
            case events.RunFinished():
                self._due = None
                self._notify_parent(_ENDED)
            case _:
                pass

    def flush(self, now: float) -> float | None:
        if self._pipe is None or self._due is None:
            return None
        if now < self._due:
            return self._due
        # Neither a full disk nor a terminal that has gone is a reason to stop.
        with suppress(OSError), open(board_latest(self._layout) / OUTPUT_FILE, "ab", opener=_private) as log:
            log.write(_read(self._output))
            log.flush()
            _redirect(log, 1, 2)
        with open(os.devnull, "rb") as nothing:
            _redirect(nothing, 0)
        self._notify_parent(_GOES_ON)
        return None

    def _notify_parent(self, word: bytes) -> None:
        if self._pipe is not None:
            with suppress(BrokenPipeError):
                os.write(self._pipe, word)
            os.close(self._pipe)
            self._pipe = None


def detach(layout: Layout) -> StartReport | DetachListener:
    """Returns twice: in the terminal's process when it may leave, and in a new one that is to be the run.

    Call it before any thread is started.
    """
    sys.stdout.flush()
    output = tempfile.TemporaryFile()  # noqa: SIM115
    waiting, pipe = os.pipe()
    if not (pid := os.fork()):
        os.setsid()
        os.close(waiting)
        _redirect(output, 1, 2)
        return DetachListener(layout, output, pipe)
    os.close(pipe)
    signal.signal(signal.SIGINT, lambda *_: os.kill(pid, signal.SIGINT))
    with output, open(waiting, "rb") as from_run:
        word = from_run.read(1)
        folder = board_latest(layout).resolve() if word else None
        code = None if word == _GOES_ON else _wait_for_exit(pid)
        return StartReport(pid, _read(output), folder, code)


def _wait_for_exit(pid: int) -> int:
    """A signal is reported as a shell reports it: 128 plus its number."""
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return 128 - code if code < 0 else code


def _redirect(file: IO[bytes], *streams: int) -> None:
    for stream in streams:
        os.dup2(file.fileno(), stream)


def _read(output: IO[bytes]) -> bytes:
    """Both processes share the file's offset, so this must not move it."""
    return os.pread(output.fileno(), os.fstat(output.fileno()).st_size, 0)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
