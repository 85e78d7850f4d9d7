"""What a format's reader is given, and what it gives back."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from msgspec import Struct

from lanes.board import limits, naming
from lanes.board.encoding import Encoding, decode, encoding_of, recognise, refuse_binary
from lanes.model.errors import LanesError
from lanes.model.tasks import Task
from lanes.model.text import one_line

PIECE = 2**18  # how much of a large file is held while it is counted
Pieces = Callable[[], Iterator[str]]  # Each call reads a file's text from its start.
_COSTLY_BYTES = 16 * 2**20  # Loading a larger file takes hundreds of megabytes.
_CHECKPOINTS = (1000, 10_000, 100_000)  # tasks read, at which parents that nest too deep are looked for


class LimitError(LanesError):
    """A file is past one of the limits."""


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

    def past_limit(self, place: str, what: str) -> LimitError:
        return LimitError(*self.error(place, what).args)

    def too_many(self) -> LimitError:
        return self.past_limit("", f"it has more than the limit of {limits.TASKS:,} tasks. Split it")

    def too_deep(self, place: str = "") -> LimitError:
        return self.past_limit(place, f"nested deeper than the limit of {limits.NESTING} levels")

    def limit_tasks(self, count: int) -> None:
        if count > limits.TASKS:
            raise self.too_many()

    def limit_blockers(self, count: int) -> None:
        if count > limits.DEPENDENCIES:
            raise self.past_limit("", f"it implies more than the limit of {limits.DEPENDENCIES:,} blockers")


@contextmanager
def opened(path: Path | None) -> Iterator[IO[bytes]]:
    """A file, or standard input, within the size limit. A pipe is copied, so that it can be read twice."""
    name = path or "Standard input"
    too_large = LimitError(f"{name} is larger than the limit of {limits.FILE_BYTES >> 20} MB. Split it.")
    try:
        with open(path or 0, "rb", closefd=path is not None) as file:
            if (size := os.fstat(file.fileno()).st_size) > limits.FILE_BYTES:
                raise too_large
            if path and size and file.seekable():
                yield file
                return
            with SpooledTemporaryFile(16 * PIECE) as copy:
                while piece := file.read(PIECE):
                    if copy.tell() + len(piece) > limits.FILE_BYTES:
                        raise too_large
                    copy.write(piece)
                copy.seek(0)
                yield copy
    except OSError as error:
        raise LanesError(f"Cannot read {name}: {error.strerror}.") from error


def in_pieces(file: IO[bytes]) -> tuple[Encoding, Pieces]:
    """Only the first piece decides the encoding, which is good enough to count by."""
    file.seek(0)
    encoding = encoding_of(file.read(PIECE))

    def pieces() -> Iterator[str]:
        file.seek(len(encoding.mark))
        return codecs.iterdecode(iter(partial(file.read, PIECE), b""), encoding.codec, "replace")

    return encoding, pieces


def read_bytes(path: Path | None) -> bytes:
    with opened(path) as file:
        return file.read()


def read_text(path: Path) -> str:
    """A path of - is standard input."""
    if path == Path("-"):
        return decode(read_bytes(None), "Standard input")
    return decode(read_bytes(path), str(path))


def open_document(
    path: Path | None,
    mapping: Mapping[str, str] | None = None,
    format_name: str | None = None,
    *,
    most_tasks: int = limits.TASKS,
) -> Document:
    """Refuses a file that is past a limit, or in conflict. Both depend on its format, if that is given."""
    from lanes.board.formats import conflicts, oversize  # They import this module.

    name, mapping = str(path or "standard input"), mapping or {}
    if path and path.is_dir():
        return Document(name, path, mapping=mapping)
    with opened(path) as file:
        if (size := file.seek(0, os.SEEK_END)) > PIECE:
            encoding, pieces = in_pieces(file)
            head = Document(name, path, next(pieces()), encoding, mapping)
            refuse_binary(head.text, name)
            if size > _COSTLY_BYTES:
                oversize.try_the_start(head, format_name)
            oversize.refuse(head, pieces, format_name, most_tasks)
        file.seek(0)
        data = file.read()
    document = Document(name, path, *recognise(data, name), mapping)
    conflicts.refuse(document, format_name)
    return document


class Patch(Struct, frozen=True):
    """A span of a document's text, and the text that replaces it."""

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


def key_from_title(title: str) -> str:
    """The start of the key of an entry that has no ID."""
    return " ".join(title.split())[:500]


class Reading:
    """The entries that a reader has found in one document, with its warnings about them."""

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
        # A checklist may name a blocker by a former title, so the import calls this with the board's names.
        self.read_blockers: Callable[[Mapping[str, str | None]], None] | None = None
        self._warnings: dict[str, list[str]] = {}
        self._repeats: Counter[str] = Counter()

    def add(self, entry: Entry) -> Entry:
        """Gives the entry a key that no other has: its ID or its title, with a count if that repeats."""
        self.document.limit_tasks(len(self.entries) + 1)
        if len(entry.task.id) > limits.ID_CHARACTERS:
            what = f"its ID is longer than the limit of {limits.ID_CHARACTERS} characters"
            raise self.document.past_limit(entry.place, what)
        key = entry.key or entry.task.id or key_from_title(entry.task.label)
        if entry.context and not entry.task.id:
            key += f" #{naming.digest(entry.context)}"
        entry.key = key
        if key in self.entries and entry.task.id:
            if self.strict:
                raise self.document.error(entry.place, f"duplicate ID {key}, as on {self.entries[key].place}")
            self.warn("These IDs are used more than once; blockers mean the first of each", key)
        while entry.key in self.entries:
            self._repeats[key] += 1
            entry.key = f"{key}-{self._repeats[key] + 1}"
        self.entries[entry.key] = entry
        if len(self.entries) in _CHECKPOINTS:
            for each in self.entries.values():
                self.ancestors(each)
        return entry

    def ancestors(self, entry: Entry) -> list[str]:
        """The keys of the entry's parent, its grandparent and so on. Too many of them refuse the file."""
        ancestors: list[str] = []
        parent = entry.parent
        while parent is not None and parent in self.entries:
            if parent == entry.key or parent in ancestors:
                self.warn("These tasks' parents form a circle, which is ignored", entry.key)
                return []
            if len(ancestors) == limits.NESTING:
                raise self.document.too_deep(entry.place)
            ancestors.append(parent)
            parent = self.entries[parent].parent
        return ancestors

    def warn(self, what: str, name: str) -> None:
        """Records a warning about `name`. Those with the same `what` are shown as one, with a list."""
        self._warnings.setdefault(what, []).append(name)

    def warn_of_encoding(self, file: Document) -> None:
        """Nearly any bytes are valid Windows-1252, so the user is shown how they were read."""
        if file.encoding.codec == "cp1252" and (found := re.search(r"[^\0-\x7f]", file.text)):
            at = found.start()
            line = file.text.count("\n", 0, at) + 1
            words = file.text[max(at - 20, file.text.rfind("\n", 0, at) + 1) : at + 20].splitlines()[0]
            name = f"{file.path.name}, " if file.path and self.document.is_folder else ""
            self.warn(
                "This is not UTF-8, and was read as Windows-1252. If it looks wrong, save it as UTF-8",
                f"{name}line {line} ({one_line(words)})",
            )

    @property
    def warnings(self) -> dict[str, list[str]]:
        return {what: list(dict.fromkeys(names)) for what, names in self._warnings.items()}
