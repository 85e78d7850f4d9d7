"""Backlog.md: a folder with one Markdown file for each task."""

import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from lanes.board.formats import backlog_config, fields, frontmatter, oversize, words
from lanes.board.formats.backlog_config import Config
from lanes.board.formats.reading import Document, Entry, Patch, Reading, open_document
from lanes.model.tasks import Status

_NAMES = fields.only(
    "id", "title", "priority", "blocked_by", "tags", "status", parent=("parent task id", "parent")
)
_STATUS_LINE = re.compile(r"""^status:([ \t]*)(["']?)([^\r\n#]*?)\2[ \t]*(?:#.*)?\r?$""", re.M | re.I)


def read(document: Document) -> Reading:
    if not document.path or not (root := backlog_config.find_root(document.path)):
        raise document.error("", "a Backlog.md board is a folder with a tasks folder in it")
    reading = Reading(Document(str(root), root, mapping=document.mapping))
    config = backlog_config.read(root)
    *others, last = config.statuses
    if words.status(last) is not Status.DONE and Status.DONE in map(words.status, others):
        reading.warn("As in Backlog.md, the last of its statuses means done. Here that is", last)
    oversize.limit_pages(reading.document, [root / "tasks", root / "completed"])
    reading.files = [
        path
        for name in ("tasks", "completed")
        for path in sorted((root / name).rglob("*.md"), key=_numeric_order)
    ]
    for path in reading.files:
        if entry := _entry(reading, open_document(path), config, root):
            reading.add(entry)
        elif path.name.lower() != "readme.md":
            reading.warn("These files are not tasks, and were left out", path.name)
    for name in ("drafts", "archive"):
        if any((root / name).rglob("*.md")):
            reading.warn("These folders are not live, and were left out", name)
    _resolve_numbers(reading)
    return reading


def _resolve_numbers(reading: Reading) -> None:
    """Turns each blocker and parent that is named by another form of its ID into its key."""
    keys = {_number(entry.task.id): key for key, entry in reversed(reading.entries.items())}

    def find(name: str) -> str:
        return name if name in reading.entries else keys.get(_number(name), name)

    for entry in reading.entries.values():
        entry.task = replace(entry.task, blocked_by=tuple(map(find, entry.task.blocked_by)))
        entry.parent = entry.parent and find(entry.parent)


def _entry(reading: Reading, file: Document, config: Config, root: Path) -> Entry | None:
    assert file.path
    reading.warn_of_encoding(file)
    if not (front := frontmatter.find(file)):
        return None
    record = fields.Record.of(reading, file.path.name, frontmatter.fields(file, front[1]), _NAMES)
    given: dict[str, object] = {}
    if (rank := config.priorities.get(words.fold(record.text("priority")))) is not None:
        given["priority"] = rank
    word, statuses = words.fold(record.text("status")), config.statuses
    if file.path.is_relative_to(root / "completed"):
        given["status"] = Status.DONE
    elif mapped := words.mapped_status(word, reading.document.mapping):
        given["status"] = mapped
    elif word == words.fold(statuses[-1]):
        given["status"] = Status.DONE
    elif word in map(words.fold, statuses) and words.status(word) is None:
        given["status"] = Status.TODO
    entry = record.entry(body=file.text[front.end() :].replace("\r\n", "\n").strip(), **given)
    if not entry or not entry.task.id:
        return None
    done = next((name for name in reversed(statuses) if words.status(name) is not Status.CANCELLED), "Done")
    entry.ticks.append(partial(_tick, file, front, done))
    return entry


def _tick(file: Document, front: re.Match[str], done: str) -> Patch:
    if line := _STATUS_LINE.search(file.text, *front.span(1)):
        return Patch(file, *line.span(3), done if line[1] else f" {done}")
    newline = "\r\n" if "\r\n" in front[0] else "\n"
    return Patch(file, front.end(1), front.end(1), f"status: {done}{newline}")


def _number(name: str) -> str:
    """`BACK-007.01` is also called `task-7.1`, or just `7.1`. Drafts have numbers of their own."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"(?i)^(?!draft-)[a-z]+-", "", name))


def _numeric_order(path: Path) -> list[str]:
    return [part.zfill(12) for part in re.findall(r"\d+", path.name.partition(" ")[0])] + ["", path.name]
