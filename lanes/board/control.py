"""The pipe through which other processes wake a run, or tell it what to do."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import msgspec

from lanes.model.layout import Layout
from lanes.process.line_file import listen_for_lines, send_line

_WITHOUT_PIPES = "control.lines"


class Request(msgspec.Struct, frozen=True):
    action: Literal["wake", "stop", "interrupt", "pause", "resume", "resize"]
    lanes: int | None = None


def send(layout: Layout, request: Request) -> bool:
    """False if no run is listening."""
    try:
        pipe = os.open(layout.state / "control", os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return send_line(layout.state / _WITHOUT_PIPES, msgspec.json.encode(request))
    try:
        os.write(pipe, msgspec.json.encode(request) + b"\n")
    except (BlockingIOError, BrokenPipeError):
        return False
    finally:
        os.close(pipe)
    return True


def listen(layout: Layout, deliver: Callable[[Request], None]) -> Callable[[], None]:
    """Delivers requests from a thread, until the returned function is called. Hold the run lock."""

    def take(line: bytes) -> None:
        with suppress(msgspec.DecodeError):
            deliver(msgspec.json.decode(line, type=Request))

    path = layout.state / "control"
    path.unlink(missing_ok=True)
    try:
        os.mkfifo(path, 0o600)
    except OSError:
        path.unlink(missing_ok=True)  # Some file systems fail, and leave a plain file.
        return listen_for_lines(layout.state / _WITHOUT_PIPES, take)
    pipe = os.open(path, os.O_RDWR)  # also open for writing, so that it never reads as closed

    def read() -> None:
        with open(pipe, "rb") as lines:
            for line in iter(lines.readline, b"\n"):
                take(line)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()

    def stop() -> None:
        os.write(pipe, b"\n")
        reader.join()

    return stop
