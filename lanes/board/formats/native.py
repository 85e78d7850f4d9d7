"""The board's own format: JSON Lines, one task a line. Only it may set checks without --map."""

from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

import msgspec

from lanes.board import typed_fields
from lanes.board.formats import jsonlist, jsontext, words
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.model.tasks import Kind, Status, Task
from lanes.model.text import one_line

SCHEMA_VERSION = 1
# A top-level key with the name of a typed field goes to `extra`, from which that field is derived.
_FIELDS = {
    words.fold(name): name
    for name in (*Task.__struct_fields__, "schema_version")
    if name not in typed_fields.NAMES
}
_SUGGESTED = _FIELDS | {words.fold(name): name for name in typed_fields.USER_KEYS}
_OF_AN_EXPORT = ("source", "pull_request")  # Outside an export, these names mean something else.
_LISTS = ("blocked_by", "checks", "scope", "locks", "tags")
_VALUES = {
    "status": f"one of {', '.join(Status)}",
    "kind": f"one of {', '.join(Kind)}",
    "priority": "0 (first) to 4",
    "size": "S, M or L",
}


def recognises(sample: list[dict[str, Any]]) -> bool:
    """JSON Lines are native, unless they have only another tool's names for a task's text."""
    names = {words.fold(name) for record in sample for name in record}
    return bool(names & {"body", "checks"}) or not names & {"description", "name", "summary", "task"}


def is_export(sample: list[dict[str, Any]]) -> bool:
    """Whether a JSON array is what `lanes export --json` prints."""
    return bool(sample) and all({"source", "source_id", "done_how"} <= record.keys() for record in sample)


def read(document: Document) -> Reading:
    reading = Reading(document, strict=True)
    for each in jsonlist.records(document):
        place, record = each.place, each.value
        if not isinstance(record, dict):
            raise document.error(place, 'expected a JSON object, such as {"title": "..."}')
        task = _task(reading, place, record)
        exported = bool(task.id) and "source" in record and "source_id" in record
        tick = partial(jsontext.set_member, document, each.start, each.path, "status", "done")
        reading.add(Entry(task=task, place=place, context=task.body, exported=exported, ticks=[tick]))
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
    fields = msgspec.to_builtins(typed_fields.without_typed_fields(task))
    return msgspec.json.encode({"id": task.id, "status": task.status} | fields | origin) + b"\n"


def _task(reading: Reading, place: str, record: dict[str, Any]) -> Task:
    fields: dict[str, Any] = {"id": ""}
    unknown = {}
    for name, value in record.items():
        field = _FIELDS.get(words.fold(name))
        if field is None or (field in _OF_AN_EXPORT and "source_id" not in record):
            unknown[name] = value
            if name not in typed_fields.USER_KEYS:
                reading.warn("These fields are kept under `extra`, but not used", _with_suggestion(name))
        elif value is not None:
            fields[field] = _loosened(field, value)
    if (version := fields.pop("schema_version", SCHEMA_VERSION)) != SCHEMA_VERSION:
        raise reading.document.error(place, f"schema_version {version} is unknown. Upgrade lanes")
    try:
        task = msgspec.convert(fields, Task, strict=False)
    except msgspec.ValidationError as error:
        field = str(error).partition("`$.")[2].rstrip("`")
        what = f"{field} is {fields[field]}, but must be {_VALUES[field]}" if field in _VALUES else str(error)
        raise reading.document.error(place, one_line(what.replace("`$.", "`"), 300)) from None
    return msgspec.structs.replace(task, extra=task.extra | unknown) if unknown else task


def _loosened(field: str, value: Any) -> Any:
    """Takes a number for an ID, one value for a list, and words in any letter case."""
    if field in _LISTS:
        if value == "":
            return []
        values = value if isinstance(value, list) else [value]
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
    close = ["blockedby"] if guess.startswith("dep") else get_close_matches(guess[:40], _SUGGESTED, 1, 0.75)
    if not close or (close[0] == guess and guess in _FIELDS):
        return name
    return f"{name} (did you mean {_SUGGESTED[close[0]]}?)"
