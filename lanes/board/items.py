"""Fan-out: one prompt over a list of items or the rows of a file, a task for each."""

import json
import re
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import Struct

from lanes.board import limits, naming
from lanes.board.formats.itemfile import read_items
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.board.importing import Imported, import_reading
from lanes.board.store import Board
from lanes.model.errors import LanesError, UsageError
from lanes.model.tasks import Kind, Task
from lanes.model.text import one_line

FORMATS = ("csv", "tsv", "xlsx", "jsonl", "json", "lines")
_PLACEHOLDER = re.compile(r"\{\{([^{}\n]+)\}\}")


class Items(Struct, frozen=True, kw_only=True):
    words: tuple[str, ...] = ()
    file: Path | None = None  # "-" is standard input
    format: str | None = None
    header: bool = True
    chunk_size: int = 1
    start: int = 1  # from 1, as is `end`, which is included
    end: int | None = None
    kind: Kind = Kind.CHANGE

    @property
    def most(self) -> int:
        """How many items a file may have. The limit is on tasks, and a range may choose few of many."""
        most = self.start - 1 + limits.TASKS * self.chunk_size
        if self.end is not None and self.end <= most:
            return limits.FILE_BYTES  # No file can hold more items than bytes.
        return most

    @property
    def file_format(self) -> str | None:
        """The language in which answers are fenced, unless the user names another."""
        name = self.format or (self.file.suffix[1:].lower() if self.file else None)
        return {"xlsx": "csv", "ndjson": "jsonl", "lines": "txt"}.get(name or "", name) or None


def fill(template: str, task: Task) -> str:
    """Fills all the placeholders at once, so that braces inside an item stay text."""
    return _fill(template, task.id, task.item, task.file_format)


def fan_out(board: Board, items: Items, template: str, answer: dict[str, Any]) -> Imported:
    """Creates a task for each item. `answer` holds keys for the tasks' `extra`.

    A task is identified by its prompt and its item. Repeating a command therefore resumes the same tasks,
    and another prompt makes new ones.
    """
    document, every = Document("--items"), list[Any](items.words)
    if items.file:
        document, every = read_items(items.file, items.format, header=items.header, most=items.most)
    records = every[items.start - 1 : items.end]
    if not records:
        raise LanesError(
            f"There are no items in {items.file or '--items'}, or none between --start and --end."
        )
    size = items.chunk_size
    chunks = records if size == 1 else [records[at : at + size] for at in range(0, len(records), size)]
    batch = naming.digest(json.dumps([template, items.kind, answer]))
    source = f"items:{batch}"
    template = _with_item(template, records[0], chunked=size > 1)
    reading = Reading(Document(document.name))
    reading.warn_of_encoding(document)
    seen: Counter[str] = Counter()
    with board.transaction():
        known = {task.source_id: task.id for task in board.tasks(source=source)}
        first = board.get("item-001")
        ending = f"-{batch[:4]}" if first and first.source != source else ""
        for number, chunk in enumerate(chunks, 1):
            text = _text(chunk)
            seen[text] += 1
            key = f"{seen[text]}:{naming.fingerprint(text)}"
            task_id = known.get(key) or naming.free_name(f"item-{number:03}{ending}", batch, board.get)
            body = _fill(template, task_id, text, answer.get("file_format"), chunk)
            title = one_line(body if len(body) <= 72 else f"{one_line(text, 32)}: {body}", 72)
            task = Task(id=task_id, title=title, body=body, kind=items.kind, extra=answer | {"item": text})
            reading.add(Entry(task=task, place=f"item {number}", key=key))
        return import_reading(board, reading, source, "items")


def _fill(template: str, task_id: str, item: object, file_format: str | None, record: object = None) -> str:
    values = dict(record) if isinstance(record, dict) else {}
    values |= {
        "task_id": task_id,
        "item": task_id if item is None else item,
        "file_format": file_format or "",
    }
    return _PLACEHOLDER.sub(lambda found: _text(values.get(found[1].strip(), found[0])), template)


def _with_item(template: str, record: object, *, chunked: bool) -> str:
    """Appends {{item}} if the template names no item, and refuses a misspelt placeholder."""
    names = {name.strip() for name in _PLACEHOLDER.findall(template)} - {"task_id", "file_format"}
    columns = set(record) - {"item"} if isinstance(record, dict) else set()
    if chunked and (named := sorted(names & columns)):
        raise UsageError(
            f"With --chunk-size a task has several rows. Write {{{{item}}}}, not {{{{{named[0]}}}}}."
        )
    names_it = names & {"item", *columns}
    folded = {name.casefold(): name for name in (columns if names_it else {"item", *columns})}
    for name in sorted(names - columns - {"item"}):
        if close := get_close_matches(name.casefold(), folded, 1, 0.8):
            raise UsageError(f"The items have no {{{{{name}}}}}. Did you mean {{{{{folded[close[0]]}}}}}?")
    return template if names_it else f"{template}\n\n{{{{item}}}}".lstrip()


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
