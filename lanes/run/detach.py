"""Moves a run out of its terminal, which still hears how it began."""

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
_PATIENCE = 10.0  # with the target's first check, or whatever else comes before the first attempt


class StartReport(NamedTuple):
    """What the terminal's process learns."""

    pid: int
    said: bytes
    folder: Path | None  # None if the run did not begin
    exit_code: int | None  # None if the run goes on


class DetachListener:
    """The run's own listener: lets the terminal go once an agent is at work."""

    def __init__(self, layout: Layout, said: IO[bytes], pipe: int) -> None:
        self._layout = layout
        self._said = said
        self._pipe: int | None = pipe
        self._due: float | None = None

    def handle(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self._due = event.at + _PATIENCE
            case events.LaneChanged(agent=str()) | events.AgentChanged(state=events.AgentState.PAUSED):
                self._due = event.at
            case events.RunFinished():
                self._due = None
                self._tell(_ENDED)
            case _:
                pass

    def flush(self, now: float) -> float | None:
        if self._pipe is None or self._due is None:
            return None
        if now < self._due:
            return self._due
        # Neither a full disk nor a terminal that has gone is a reason to stop.
        with suppress(OSError), open(board_latest(self._layout) / OUTPUT_FILE, "ab", opener=_private) as log:
            log.write(_read(self._said))
            log.flush()
            _point(log, 1, 2)
        with open(os.devnull, "rb") as nothing:
            _point(nothing, 0)
        self._tell(_GOES_ON)
        return None

    def _tell(self, word: bytes) -> None:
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
    said = tempfile.TemporaryFile()  # noqa: SIM115
    waiting, pipe = os.pipe()
    if not (pid := os.fork()):
        os.setsid()
        os.close(waiting)
        _point(said, 1, 2)
        return DetachListener(layout, said, pipe)
    os.close(pipe)
    signal.signal(signal.SIGINT, lambda *_: os.kill(pid, signal.SIGINT))
    with said, open(waiting, "rb") as news:
        word = news.read(1)
        folder = board_latest(layout).resolve() if word else None
        code = None if word == _GOES_ON else os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return StartReport(pid, _read(said), folder, 128 - code if code and code < 0 else code)


def _point(file: IO[bytes], *streams: int) -> None:
    for stream in streams:
        os.dup2(file.fileno(), stream)


def _read(said: IO[bytes]) -> bytes:
    """Both processes share its offset, so this must not move it."""
    return os.pread(said.fileno(), os.fstat(said.fileno()).st_size, 0)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
