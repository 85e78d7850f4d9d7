"""Reads a board's file as a git tree has it, and makes trees in which its tasks are ticked or open again."""

import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from lanes.board import sources
from lanes.board.formats import catalog
from lanes.board.formats.reading import Document, Patch, open_document
from lanes.board.matching import match
from lanes.board.store import Board
from lanes.board.writeback import patched
from lanes.git.merge import with_blob
from lanes.git.objects import Entry, Objects
from lanes.model.errors import LanesError
from lanes.model.tasks import Status

# A reader looks for these beside the tasks. They come from the checkout, as they did for the import.
_SETTINGS = ("config.yml", "config.yaml", "backlog.config.yml", "state.json")


def place_of(name: str, source: sources.Source) -> str:
    """The file or folder that holds the open tasks."""
    return str(Path(name, "tasks")) if source.format in catalog.FOLDERS else name


class BoardFile:
    """One version of an imported file or folder. Tasks are named by their IDs on the board."""

    def __init__(self, board: Board, objects: Objects, name: str, tree: str) -> None:
        """Raises LanesError if the tree has no such file, or it cannot be read."""
        source = board.note(sources.note_key(name), sources.Source)
        if not source or source.unwritable or not (found := objects.find(tree, place_of(name, source))):
            raise LanesError(f"{name} is not committed.")
        self._objects = objects
        # The readers take a path, so they get a copy of the files.
        with tempfile.TemporaryDirectory(prefix="lanes-board-") as folder:
            self._top = Path(folder).resolve()
            self._copy(board.layout.checkout, Path(place_of(name, source)), found)
            try:
                document = open_document(self._top / name, source.mapping, source.format)
                _, reading = catalog.read(document, source.format)
            except LanesError as error:
                raise LanesError(str(error).replace(f"{self._top}/", "")) from None
        matches = match(reading, source.last_read.values(), source.gone)
        ids = {key: task.id for key, task in matches.tasks.items()}
        self._entries = entries = {task_id: reading.entries[key] for key, task_id in ids.items()}
        self._parents = {task_id: ids.get(entry.parent or "") for task_id, entry in entries.items()}
        self._patches = cache(lambda task_id: [tick() for tick in entries[task_id].ticks])
        statuses = {task_id: entry.task.status for task_id, entry in entries.items()}
        self.task_ids = entries.keys()
        self.done = {task_id for task_id in entries if statuses[task_id] is Status.DONE}
        self.open = {each for each in entries.keys() - self.done if statuses[each] is not Status.CANCELLED}

    def _copy(self, checkout: Path, place: Path, found: Entry) -> None:
        files: dict[Path, Entry | None] = {place: found}
        if found.is_tree:
            files = {
                place / os.fsdecode(each.raw_path): each.new
                for each in self._objects.changes(None, found.oid)
            }
        for path, entry in files.items():
            if (copy := (self._top / path).resolve()).is_relative_to(self._top):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(self._objects.content_of(entry))
        for path in (folder / name for folder in place.parents for name in _SETTINGS):
            if path != place and (checkout / path).is_file():
                shutil.copyfile(checkout / path, self._top / path)

    def paths(self, task_id: str) -> set[str]:
        """The files that the task's tick changes."""
        return {self._path(patch.document) for patch in self._patches(task_id)}

    def parents(self, task_id: str) -> list[str]:
        """Its parent, its grandparent and so on."""
        chain = [task_id]
        while (parent := self._parents.get(chain[-1])) and parent not in chain:
            chain.append(parent)
        return chain[1:]

    def ticked(self, tree: str, task_ids: Iterable[str], earlier: Iterable[str] = ()) -> str:
        """Returns `tree` with these tasks ticked. It must hold this version, with `earlier` ticked."""
        new = [patch for task_id in task_ids for patch in self._patches(task_id)]
        files = {patch.document for patch in new}
        old = (patch for task_id in earlier for patch in self._patches(task_id) if patch.document in files)
        return self._write(tree, (*new, *old))

    def like(self, tree: str, other: "BoardFile", task_ids: Collection[str]) -> str:
        """Returns `tree`, which must hold this version, with these tasks ticked or open as in `other`."""
        ticks = (
            patch for each in self.open & other.done if each in task_ids for patch in self._patches(each)
        )
        reopened = (each for each in self.done & other.open if each in task_ids)
        pairs = (
            pair for each in reopened for pair in zip(self._patches(each), other._patches(each), strict=False)
        )
        return self._write(tree, (*ticks, *(_undoing(*pair) for pair in pairs)))

    def _write(self, tree: str, patches: Iterable[Patch]) -> str:
        by_file = defaultdict(list)
        for patch in patches:
            by_file[patch.document].append(patch)
        for file, own in by_file.items():
            blob = self._objects.write(b"blob", file.encoding.encode(patched(file.text, own)), like=tree)
            tree = with_blob(self._objects, tree, os.fsencode(self._path(file)), blob)
        return tree

    def _path(self, file: Document) -> str:
        assert file.path
        return str(file.path.relative_to(self._top))


def _undoing(status: Patch, tick: Patch) -> Patch:
    """`status` spans a done task's status, and `tick` is what made it done in an earlier version."""
    text, start, end = status.document.text, status.start, status.end
    # A tick may have added more than the status, such as the field's name.
    if text[start:end] != tick.text:
        if (at := text.find(tick.text, max(0, end - len(tick.text)), start + len(tick.text))) >= 0:
            start, end = at, at + len(tick.text)
        elif tick.start == tick.end:  # Somebody has rewritten that field, and it has no earlier value.
            return Patch(status.document, start, start, "")
    return Patch(status.document, start, end, tick.document.text[tick.start : tick.end])
