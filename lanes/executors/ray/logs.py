"""Carries a lane's logs from its node into the run's folder as they grow."""

import os
from pathlib import Path

from msgspec import Struct

from lanes.lane.workspace import WORKERS_LOG

_MOST_AT_ONCE = 4 << 20


class LogChunk(Struct, frozen=True):
    """A part of a log file. It has its offset, so storing it twice does no harm."""

    name: str
    offset: int
    data: bytes


class Tail:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._offsets: dict[str, int] = {}

    def clear(self) -> None:
        for path in self._folder.iterdir():
            if path.name != WORKERS_LOG:
                path.unlink(missing_ok=True)
        self._offsets.clear()

    def read(self) -> list[LogChunk]:
        """Empty once there is nothing new."""
        chunks, room = [], _MOST_AT_ONCE
        for path in self._folder.iterdir():
            if path.name == WORKERS_LOG or not room:
                continue
            offset = self._offsets.get(path.name, 0)
            with path.open("rb") as file:
                data = os.pread(file.fileno(), room, offset)
            if data or path.name not in self._offsets:
                chunks.append(LogChunk(path.name, offset, data))
                self._offsets[path.name] = offset + len(data)
                room -= len(data)
        return chunks

    def take_workers_log(self) -> bytes:
        """Returns what the worker has written to stderr since the last call."""
        with (self._folder / WORKERS_LOG).open("a+b") as file:
            file.seek(0)
            text = file.read(_MOST_AT_ONCE)
            file.truncate(0)
        return text


def store(folder: Path, chunk: LogChunk) -> None:
    with open(os.open(folder / Path(chunk.name).name, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(chunk.offset)
        file.write(chunk.data)
