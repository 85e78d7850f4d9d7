"""What the board remembers of an imported file, and which task each of its entries is."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct, field

from lanes.board.formats.reading import Reading
from lanes.model.layout import Layout
from lanes.model.tasks import Task

# `1.2 `, `3) ` or `**#7** `, which changes when a list is reordered.
_NUMBERING = re.compile(r"^\**(?:#\d+|\d+(?:\.\d+)+|\d+[.):])[.:]?\** ")


class Source(Struct, frozen=True, kw_only=True):
    """How to read the file again, and its tasks as last read, so that only its edits are applied."""

    format: str
    mapping: dict[str, str] = {}
    files: tuple[str, ...] = ()  # those that write-back may edit
    unwritable: str | None = None  # why there are none
    last_read: dict[str, Task] = field(default_factory=dict, name="said")  # by the board's ID


class Mapped(Struct, frozen=True):
    """The part of a `Source` that is needed before its file is read."""

    mapping: dict[str, str] = {}


def note_key(source: str) -> str:
    return f"source:{source}"


def source_name(layout: Layout, path: Path) -> str:
    """Relative to the checkout where it can be, so that it survives a move of the repository."""
    path = path.resolve()
    name = path.relative_to(layout.checkout) if path.is_relative_to(layout.checkout) else path
    return os.fsencode(name).decode(errors="backslashreplace")


def remember(layout: Layout, reading: Reading, format_name: str, tasks: dict[str, Task]) -> Source:
    unwritable = None
    if reading.tracker:
        unwritable = (
            f"{reading.tracker} owns these tasks. An ON_LAND hook can close them there (docs/trackers.md)"
        )
    elif not reading.document.is_lasting:
        unwritable = "it is not a file"
    elif reading.entries and not any(entry.ticks for entry in reading.entries.values()):
        unwritable = "it has no checkbox or status to set"
    files = () if unwritable else tuple(source_name(layout, path) for path in reading.files)
    mapping = dict(reading.document.mapping)
    return Source(format=format_name, mapping=mapping, files=files, unwritable=unwritable, last_read=tasks)


def match(reading: Reading, tasks: Iterable[Task]) -> dict[str, Task]:
    """Finds the task for each entry's key. An entry with no ID whose key changed is found by its title."""
    unclaimed = {task.source_id: task for task in tasks}
    entries = [entry for entry in reading.entries.values() if not entry.exported]
    found = {entry.key: unclaimed.pop(entry.key) for entry in entries if entry.key in unclaimed}
    by_title: dict[str, deque[Task]] = defaultdict(deque)
    for task in unclaimed.values():
        by_title[_title(task)].append(task)
    for entry in entries:
        if entry.key not in found and not entry.task.id and (same := by_title.get(_title(entry.task))):
            found[entry.key] = same.popleft()
    return found


def _title(task: Task) -> str:
    return _NUMBERING.sub("", " ".join(task.label.split()))
