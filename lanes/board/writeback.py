"""Marks finished tasks as done in their board file, and changes no other byte of it.

The file is read again, since it may have been edited after the import, and its entries are matched with the
tasks as an import would match them. Each format's reader supplies a patch for a task's status: a span of
the text, and what replaces it. The patched text goes to a temporary file in the same encoding, which is
renamed over the original if that still holds the bytes that were read. If it does not, the write-back
starts again, up to `_TRIES` times.
"""

import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from lanes.board import sources
from lanes.board.formats import catalog
from lanes.board.formats.reading import Document, Patch, open_document
from lanes.board.matching import match
from lanes.board.store import Board
from lanes.model.errors import LanesError
from lanes.model.tasks import FINISHED, DoneHow, Status, Task

_TRIES = 5


def write_back(board: Board, tasks: Sequence[Task]) -> list[str]:
    """Ticks these done tasks in their files, as the files are now. Returns warnings, and never raises."""
    warnings = []
    for name, task_ids in _by_source(filter(is_to_tick, tasks)).items():
        try:
            if not (source := _expect_ticks(board, name, task_ids)):
                continue
            if not any(_tick(board.layout.checkout / name, source, task_ids) for _ in range(_TRIES)):
                raise LanesError("it keeps changing.")
        except (LanesError, OSError) as error:
            warnings.append(f"Could not write back to {name}: {error} The next run tries again.")
    return warnings


def is_to_tick(task: Task) -> bool:
    childless = task.done_how is DoneHow.CHILDREN and not task.blocked_by
    return task.status is Status.DONE and task.done_how is not DoneHow.IMPORTED and not childless


def expect_ticks(board: Board, tasks: Iterable[Task]) -> None:
    """Remembers these tasks as ticked, where a commit and not `write_back` will bring the ticks."""
    for name, task_ids in _by_source(tasks).items():
        _expect_ticks(board, name, task_ids)


def files_to_edit(board: Board, tasks: Iterable[Task]) -> tuple[list[str], list[str]]:
    """The checkout's files that write-back may edit for these tasks, and a warning for each other source."""
    files, warnings = [], []
    for name in sorted({task.source for task in tasks if task.source}):
        if source := board.note(sources.note_key(name), sources.Source):
            files += [file for file in source.files if not Path(file).is_absolute()]
            if source.unwritable:
                warnings.append(f"--write-back leaves {name} as it is: {source.unwritable}.")
    return files, warnings


def _by_source(tasks: Iterable[Task]) -> dict[str, set[str]]:
    task_ids = defaultdict(set)
    for task in tasks:
        if task.source:
            task_ids[task.source].add(task.id)
    return task_ids


def _expect_ticks(board: Board, name: str, task_ids: set[str]) -> sources.Source | None:
    """Remembers these tasks as ticked, before they are, so that no import takes the ticks for a person's."""
    with board.transaction():
        source = board.note(sources.note_key(name), sources.Source)
        if source is None or source.unwritable:
            return None
        ticked = {
            task_id: replace(task, status=Status.DONE)
            for task_id, task in source.last_read.items()
            if task_id in task_ids and task.status not in FINISHED
        }
        if ticked:
            board.set_note(sources.note_key(name), replace(source, last_read=source.last_read | ticked))
    return source


def _tick(path: Path, source: sources.Source, task_ids: set[str]) -> bool:
    """Marks the tasks as done in their files. Returns False if somebody saved one of them meanwhile."""
    _, reading = catalog.read(open_document(path, source.mapping, source.format), source.format)
    patches: dict[Document, list[Patch]] = defaultdict(list)
    for key, task in match(reading, source.last_read.values(), source.gone).tasks.items():
        entry = reading.entries[key]
        if task.id in task_ids and entry.task.status not in FINISHED:
            for patch in (tick() for tick in entry.ticks):
                patches[patch.document].append(patch)
    return all(save(document, patched(document.text, each)) for document, each in patches.items())


def patched(text: str, patches: list[Patch]) -> str:
    pieces, at = [], 0
    for patch in sorted(patches, key=lambda patch: patch.start):
        pieces += [text[at : patch.start], patch.text]
        at = patch.end
    return "".join(pieces) + text[at:]


def save(document: Document, text: str) -> bool:
    """Replaces the file whole, through any link to it, if it is still as it was read."""
    assert document.path
    path = document.path.resolve()
    if not os.access(path, os.W_OK):
        raise LanesError("it is read-only.")
    handle, draft = tempfile.mkstemp(prefix=".lanes-", suffix=".tmp", dir=path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(document.encoding.encode(text))
            file.flush()
            os.fsync(handle)
        shutil.copymode(path, draft)
        as_read = document.encoding.encode(document.text)
        if unchanged := path.read_bytes() == as_read:
            os.replace(draft, path)
        return unchanged
    finally:
        Path(draft).unlink(missing_ok=True)
