"""The board's own format: JSON Lines, one task a line. Only this format may give checks unasked."""

from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

import msgspec

from lanes.board.formats import jsontext, words
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.model.tasks import Task

SCHEMA_VERSION = 1
_FIELDS = {words.fold(name): name for name in (*Task.__struct_fields__, "schema_version")}
_LISTS = ("blocked_by", "checks", "scope", "locks", "tags")


def recognises(sample: list[dict[str, Any]]) -> bool:
    """JSON Lines are native, unless they have only another tool's names for a task's text."""
    names = {words.fold(name) for record in sample for name in record}
    return bool(names & {"body", "checks"}) or not names & {"description", "name", "summary", "task"}


def read(document: Document) -> Reading:
    reading = Reading(document, strict=True)
    for place, start, record in jsontext.objects(document):
        task = _task(reading, place, record)
        exported = bool(task.id) and "source" in record and "source_id" in record
        tick = partial(jsontext.set_member, document, start, (), "status", "done")
        reading.add(Entry(task=task, place=place, context=task.body, exported=exported, tick=tick))
    return reading


def read_line(line: str) -> Task:
    document = Document("task", text=line)
    tasks = [entry.task for entry in read(document).entries.values()]
    if len(tasks) != 1:
        raise document.error("", "expected one task")
    return tasks[0]


def write_line(task: Task) -> bytes:
    """The origin is written even when there is none: it marks the line as a whole record of a board."""
    origin = {"source": task.source, "source_id": task.source_id, "schema_version": SCHEMA_VERSION}
    return (
        msgspec.json.encode({"id": task.id, "status": task.status} | msgspec.to_builtins(task) | origin)
        + b"\n"
    )


def _task(reading: Reading, place: str, record: dict[str, Any]) -> Task:
    fields: dict[str, Any] = {"id": ""}
    unknown = {}
    for name, value in record.items():
        field = _FIELDS.get(words.fold(name))
        if field is None or (field == "source" and "source_id" not in record):
            unknown[name] = value
            reading.remark("These fields are kept under `extra`, but not used", _with_suggestion(name))
        elif value is not None:
            fields[field] = _loosened(field, value)
    if (version := fields.pop("schema_version", SCHEMA_VERSION)) != SCHEMA_VERSION:
        raise reading.document.error(place, f"schema_version {version} is unknown. Upgrade lanes")
    try:
        task = msgspec.convert(fields, Task, strict=False)
    except msgspec.ValidationError as error:
        raise reading.document.error(place, str(error).replace("`$.", "`")) from None
    return msgspec.structs.replace(task, extra=task.extra | unknown) if unknown else task


def _loosened(field: str, value: Any) -> Any:
    """Takes a number for an ID, one value for a list, and words in any letter case."""
    if field in _LISTS:
        values = value if isinstance(value, list) else [value] if value != "" else []
        return values if field == "checks" else [_loosened("id", each) for each in values]
    if field in ("id", "title") and type(value) in (int, float):
        return str(value).removesuffix(".0")
    if not isinstance(value, str):
        return value
    match field:
        case "status":
            return words.status(value or "todo") or value
        case "priority":
            return value if (rank := words.priority(value)) is None else rank
        case "kind":
            return value.strip().lower()
        case "size":
            return value.strip().upper() or None
        case _:
            return value


@lru_cache(maxsize=256)
def _with_suggestion(name: str) -> str:
    guess = words.fold(name)
    close = ["blockedby"] if guess.startswith("dep") else get_close_matches(guess[:40], _FIELDS, 1, 0.75)
    return f"{name} (did you mean {_FIELDS[close[0]]}?)" if close and close[0] != guess else name
