"""What the board remembers of an imported file."""

import os
from pathlib import Path

from msgspec import Struct, field

from lanes.board.formats.reading import Reading
from lanes.model.layout import Layout
from lanes.model.tasks import Task


class Choices(Struct, frozen=True, kw_only=True):
    """How the file was last read. It is the part of a `Source` that is quick to load."""

    format: str
    mapping: dict[str, str] = {}
    independent: bool = False
    order: str | None = None  # the order that its tasks were given, as `Reading.order` says it


class Source(Choices, frozen=True, kw_only=True):
    """How to read the file again, and its tasks as last read, so that only its edits are applied."""

    files: tuple[str, ...] = ()  # those that write-back may edit
    unwritable: str | None = None  # why there are none
    last_read: dict[str, Task] = field(default_factory=dict, name="said")  # by the board's ID
    gone: frozenset[str] = frozenset()  # those of them that were no longer in the file
    former_names: dict[str, tuple[str, ...]] = {}  # the titles and IDs that each has had before


def note_key(source: str) -> str:
    return f"source:{source}"


def source_name(layout: Layout, path: Path) -> str:
    """Relative to the checkout where it can be, so that it survives a move of the repository."""
    path = path.resolve()
    name = path.relative_to(layout.checkout) if path.is_relative_to(layout.checkout) else path
    return os.fsencode(name).decode(errors="backslashreplace")


def describe(layout: Layout, reading: Reading, format_name: str, *, independent: bool) -> Source:
    """Describes how the file was read. The caller adds its tasks."""
    unwritable = None
    if reading.tracker:
        unwritable = (
            f"{reading.tracker} owns these tasks. An ON_LAND hook can close them there (docs/importing.md)"
        )
    elif not reading.document.is_lasting:
        unwritable = "it is not a file"
    elif reading.entries and not any(entry.ticks for entry in reading.entries.values()):
        unwritable = "it has no checkbox or status to set"
    files = () if unwritable else tuple(source_name(layout, path) for path in reading.files)
    return Source(
        format=format_name,
        mapping=dict(reading.document.mapping),
        independent=independent,
        order=None if independent else reading.order,
        files=files,
        unwritable=unwritable,
    )
