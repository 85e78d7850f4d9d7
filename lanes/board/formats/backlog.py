"""Backlog.md: a folder with one Markdown file for each task."""

import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from lanes.board.formats import fields, frontmatter, oversize, words
from lanes.board.formats.reading import Document, Entry, Patch, Reading, open_document
from lanes.model.tasks import Status

_NAMES = fields.only(
    "id", "title", "priority", "blocked_by", "tags", "status", parent=("parent task id", "parent")
)
_STATUS_LINE = re.compile(r"""^status:([ \t]*)(["']?)([^\r\n#]*?)\2[ \t]*(?:#.*)?\r?$""", re.M | re.I)


def find_root(folder: Path) -> Path | None:
    """Takes the project, its backlog folder, or the tasks folder in that."""
    above = [folder.resolve().parent] if folder.resolve().name == "tasks" else []
    return next(
        (
            each
            for each in (folder / "backlog", folder / ".backlog", folder, *above)
            if (each / "tasks").is_dir()
        ),
        None,
    )


def read(document: Document) -> Reading:
    if not document.path or not (root := find_root(document.path)):
        raise document.error("", "a Backlog.md board is a folder with a tasks folder in it")
    reading = Reading(Document(str(root), root, mapping=document.mapping))
    statuses = _statuses(root)
    oversize.limit_pages(reading.document, [root / "tasks", root / "completed"])
    reading.files = [
        path for name in ("tasks", "completed") for path in sorted((root / name).rglob("*.md"), key=_natural)
    ]
    for path in reading.files:
        if entry := _entry(reading, open_document(path), statuses, root):
            reading.add(entry)
        elif path.name.lower() != "readme.md":
            reading.remark("These files are not tasks, and were left out", path.name)
    for name in ("drafts", "archive"):
        if any((root / name).rglob("*.md")):
            reading.remark("These folders are not live, and were left out", name)
    keys = {_number(entry.task.id): key for key, entry in reversed(reading.entries.items())}

    def find(name: str) -> str:
        return name if name in reading.entries else keys.get(_number(name), name)

    for entry in reading.entries.values():
        entry.task = replace(entry.task, blocked_by=tuple(map(find, entry.task.blocked_by)))
        entry.parent = entry.parent and find(entry.parent)
    return reading


def _entry(reading: Reading, file: Document, statuses: list[str], root: Path) -> Entry | None:
    assert file.path
    reading.remark_on_encoding(file)
    if not (front := frontmatter.find(file)):
        return None
    record = fields.Record.of(reading, file.path.name, frontmatter.fields(file, front[1]), _NAMES)
    word = words.fold(record.text("status"))
    given = {}
    if word == words.fold(statuses[-1]) or file.path.is_relative_to(root / "completed"):
        given["status"] = Status.DONE
    elif word in map(words.fold, statuses) and words.status(word) is None:
        given["status"] = Status.TODO
    entry = record.entry(body=file.text[front.end() :].replace("\r\n", "\n").strip(), **given)
    if entry:
        done = next(
            (name for name in reversed(statuses) if words.status(name) is not Status.CANCELLED), "Done"
        )
        entry.ticks.append(partial(_tick, file, front, done))
    return entry if entry and entry.task.id else None


def _tick(file: Document, front: re.Match[str], done: str) -> Patch:
    if line := _STATUS_LINE.search(file.text, *front.span(1)):
        return Patch(file, *line.span(3), done if line[1] else f" {done}")
    newline = "\r\n" if "\r\n" in front[0] else "\n"
    return Patch(file, front.end(1), front.end(1), f"status: {done}{newline}")


def _statuses(root: Path) -> list[str]:
    for path in (root / "config.yml", root / "config.yaml", root.parent / "backlog.config.yml"):
        if path.is_file():
            config = open_document(path)
            listed = frontmatter.fields(config, config.text).get("statuses")
            if listed and isinstance(listed, list):
                return list(map(str, listed))
    return ["To Do", "In Progress", "Done"]


def _number(name: str) -> str:
    """`BACK-007.01` is also called `task-7.1`, or just `7.1`."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"^[A-Za-z]+-", "", name))


def _natural(path: Path) -> list[str]:
    return [part.zfill(12) for part in re.findall(r"\d+", path.name.partition(" ")[0])] + ["", path.name]
