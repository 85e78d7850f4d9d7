"""What a format's reader is given, and what it gives back."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from msgspec import Struct

from lanes.board import limits, naming
from lanes.board.encoding import Encoding, decode, recognise
from lanes.model.errors import LanesError
from lanes.model.tasks import Task


@dataclass(frozen=True, eq=False)
class Document:
    name: str  # as messages call it
    path: Path | None = None  # None for standard input
    text: str = ""  # empty for a folder
    encoding: Encoding = field(default_factory=Encoding)
    mapping: Mapping[str, str] = field(default_factory=dict)  # the file's name for each mapped field

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower() if self.path else ""

    @property
    def is_folder(self) -> bool:
        return self.path is not None and self.path.is_dir()

    @property
    def is_lasting(self) -> bool:
        """Whether it can be read again. A pipe cannot: /dev/fd/63 means something else next time."""
        return self.path is not None and (self.path.is_file() or self.path.is_dir())

    def error(self, place: str, what: str) -> LanesError:
        return LanesError(f"{self.name}, {place}: {what}." if place else f"{self.name}: {what}.")

    def limit_tasks(self, count: int) -> None:
        if count > limits.TASKS:
            raise self.error("", f"it has more than the limit of {limits.TASKS:,} tasks. Split it")

    def limit_lines(self, start: str = r"\S") -> None:
        """Counts the lines that start as a task does, which is far quicker than reading them."""
        if self.text.count("\n") >= limits.TASKS:
            found = re.finditer(rf"^[ \t]*{start}", self.text, re.M)
            self.limit_tasks(sum(1 for _ in islice(found, limits.TASKS + 1)))


def read_bytes(path: Path | None) -> bytes:
    """A file, or standard input, up to the size limit."""
    name = path or "Standard input"
    try:
        with open(path or 0, "rb", closefd=path is not None) as file:
            large = os.fstat(file.fileno()).st_size > limits.FILE_BYTES
            data = b"" if large else file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise LanesError(f"Cannot read {name}: {error.strerror}.") from error
    if large or len(data) > limits.FILE_BYTES:
        raise LanesError(f"{name} is larger than the limit of {limits.FILE_BYTES >> 20} MB. Split it.")
    return data


def read_text(path: Path) -> str:
    """A path of - is standard input."""
    if path == Path("-"):
        return decode(read_bytes(None), "Standard input")
    return decode(read_bytes(path), str(path))


def open_document(path: Path | None, mapping: Mapping[str, str] | None = None) -> Document:
    name = str(path or "standard input")
    if path and path.is_dir():
        return Document(name, path, mapping=mapping or {})
    return Document(name, path, *recognise(read_bytes(path), name), mapping or {})


class Patch(Struct, frozen=True):
    """The characters to replace, so that a file calls a task done."""

    document: Document
    start: int
    end: int
    text: str


class Entry(Struct, kw_only=True):
    """One task in the file's own terms: its ID may be empty, and its blockers are the file's keys."""

    task: Task
    place: str
    key: str = ""  # what the file knows it by; `Reading.add` fills it in
    context: str = ""  # tells apart tasks that have the same title and no ID
    parent: str | None = None
    blocks: tuple[str, ...] = ()
    absent_children: tuple[str, ...] = ()  # open, and not in the file: it waits for them, its children do not
    aliases: tuple[str, ...] = ()  # other names by which the file refers to it
    step: int | None = None  # where only order is implied: it follows the tasks of earlier steps
    exported: bool = False  # a full record from `lanes export`, whose ID is the board's
    ticks: list[Callable[[], Patch]] = []  # one for each place that holds its status


class Reading:
    def __init__(self, document: Document, *, strict: bool = False, tracker: str | None = None) -> None:
        """With `strict`, a fault such as a duplicate ID refuses the file. Otherwise it is a warning."""
        self.document = document
        self.strict = strict
        self.tracker = tracker  # the tracker that owns the file, which is then never written to
        self.files = [document.path] if document.path else []
        self.mapped: set[str] = set()  # the fields for which `--map` found something
        self.entries: dict[str, Entry] = {}
        self.order: str | None = None  # how the steps were inferred, for the user
        self.has_lasting_ids = True  # False where people type the IDs, and so correct them
        # Where blockers go by title, a task's former titles count too, and only the board knows those.
        self.read_blockers: Callable[[Mapping[str, str | None]], None] | None = None
        self._remarks: dict[str, list[str]] = {}
        self._repeats: Counter[str] = Counter()

    def add(self, entry: Entry) -> Entry:
        self.document.limit_tasks(len(self.entries) + 1)
        key = entry.key or entry.task.id or " ".join(entry.task.label.split())[:500]
        if entry.context and not entry.task.id:
            key += f" #{naming.digest(entry.context)}"
        entry.key = key
        if key in self.entries and entry.task.id:
            if self.strict:
                raise self.document.error(entry.place, f"duplicate ID {key}, as on {self.entries[key].place}")
            self.remark("These IDs are used more than once; blockers mean the first of each", key)
        while entry.key in self.entries:
            self._repeats[key] += 1
            entry.key = f"{key}-{self._repeats[key] + 1}"
        self.entries[entry.key] = entry
        return entry

    def remark(self, what: str, name: str) -> None:
        """Something that the user should know. Remarks of one kind become one warning."""
        self._remarks.setdefault(what, []).append(name)

    @property
    def remarks(self) -> dict[str, list[str]]:
        return {what: list(dict.fromkeys(names)) for what, names in self._remarks.items()}
