"""YYLO's board under `.juno_task`: JSON Lines in version 1, and a Markdown file a task in version 2."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lanes.board.formats import fields, frontmatter, jsonlist, jsontext, oversize
from lanes.board.formats.reading import Document, Reading, open_document

FOLDER = ".juno_task"
_TRACKER = "YYLO's ledger"
_NAMES = fields.only("id", "status", "blocked_by", body=("body",), tags=("feature tags",))
_BLOCKERS = re.compile(r"\[(?:blocked_by|block_by|block|parent_task)\]([^\[\]]*)\[/", re.I)


def find_root(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next(
        (each for each in (folder / FOLDER, folder, folder.parent) if each.name == FOLDER and each.is_dir()),
        None,
    )


def read(document: Document) -> Reading:
    if document.path and document.is_folder:
        root = find_root(document.path) or document.path
        reading = Reading(Document(str(root), root, mapping=document.mapping), tracker=_TRACKER)
        archived, records = _archived(root), _in_folder(reading, root)
    else:
        reading = Reading(document, tracker=_TRACKER)
        archived, records = set(), ((each.place, each.value) for each in jsonlist.records(document))
    for place, value in records:
        record = fields.Record.of(reading, place, value, _NAMES)
        results = {"response": record.take("agent_response"), "commit": record.take("commit_hash")}
        if entry := record.entry(**{name: str(values[0]) for name, values in results.items() if values}):
            tagged = (
                name for tag in _BLOCKERS.findall(entry.task.body) for name in re.findall(r"[\w-]+", tag)
            )
            blockers = tuple(name for name in (*entry.task.blocked_by, *tagged) if name not in archived)
            entry.task = replace(entry.task, blocked_by=blockers)
            reading.add(entry)
    return reading


def _in_folder(reading: Reading, root: Path) -> Iterator[tuple[str, Any]]:
    """A board that was converted to version 2 may still have its old files."""
    oversize.limit_pages(reading.document, [root / "tasks"])
    if pages := sorted(root.glob("tasks/*/*.md")):
        found = []
        for path in pages:
            page = open_document(path)
            reading.warn_of_encoding(page)
            if front := frontmatter.find(page):
                sections = {
                    "body": _section(page.text, "body"),
                    "agent_response": _section(page.text, "response"),
                }
                found.append((path.name, frontmatter.fields(page, front[1]) | sections))
            else:
                reading.warn("These files are not tasks, and were left out", path.name)
        yield from sorted(found, key=lambda each: str(each[1].get("created_date")))
        return
    paths = sorted(root.glob("tasks/*.ndjson")) or list(root.glob("backlog.ndjson"))
    oversize.limit_lines(reading.document, paths)
    for path in paths:
        file = open_document(path)
        reading.warn_of_encoding(file)
        yield from ((f"{path.name}, {place}", value) for place, _, value in jsontext.objects(file))


def _section(text: str, name: str) -> str:
    return text.partition(f"<!-- juno:{name}:start -->")[2].partition(f"<!-- juno:{name}:end -->")[0]


def _archived(root: Path) -> set[str]:
    """The IDs in the cold archive. Only finished tasks go there, so they block nothing."""
    packs = (jsontext.objects(open_document(path)) for path in root.glob("archive/**/*.ndjson"))
    tasks = (value.get("task", value) for pack in packs for _, _, value in pack)
    return {str(task.get("id")) for task in tasks if isinstance(task, dict)}
