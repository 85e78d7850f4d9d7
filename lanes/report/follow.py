"""Reads files that a run is still writing: its events, and agents' logs."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.model.events import Event
from lanes.report.records.folder import EVENTS_FILE

POLL_INTERVAL = 0.2
_decode = msgspec.json.Decoder(Event).decode


def follow(path: Path, growing: Callable[[], bool]) -> Iterator[Iterator[bytes]]:
    """Gives the new whole lines, at once and then a few times a second, until the writer has ended."""
    offset = 0

    def new_lines(final: bool) -> Iterator[bytes]:
        nonlocal offset
        with suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(offset)
            for line in file:
                if not line.endswith(b"\n") and not final:
                    return
                offset += len(line)
                yield line

    while growing():
        yield new_lines(final=False)
        time.sleep(POLL_INTERVAL)
    yield new_lines(final=True)


def decode_events(lines: Iterable[bytes]) -> Iterator[Event]:
    for line in lines:
        # A full disk can tear a line, and a newer lanes can know more kinds.
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield _decode(line)


def read_events(folder: Path) -> Iterator[Event]:
    """Every event of the run in that folder so far, in order."""
    with (folder / EVENTS_FILE).open("rb") as lines:
        yield from decode_events(lines)
