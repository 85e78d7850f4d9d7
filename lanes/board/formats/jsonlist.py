"""Any list of tasks in JSON: an array, an array inside an object, or one object a line."""

from functools import partial
from typing import Any

from lanes.board.formats import jsontext, words
from lanes.board.formats.fields import COMMON, Record
from lanes.board.formats.reading import Document, Reading

LISTS = ("tasks", "issues", "stories", "items", "todos", "tickets", "features", "data")


def read(document: Document) -> Reading:
    reading = Reading(document)
    for place, start, path, value in records(document):
        record = Record.of(reading, place, value, COMMON)
        if entry := record.entry():
            if isinstance(value, dict):
                name = record.name_of("status") or "status"
                done = jsontext.done_like(document, value.get(name), name)
                entry.ticks.append(partial(jsontext.set_member, document, start, path, name, done))
            reading.add(entry)
    return reading


def records(document: Document) -> list[tuple[str, int, jsontext.Path, Any]]:
    """For each record: its place, the offset of the JSON value around it, its path, and the record."""
    if jsontext.is_lines(document):
        return [(place, start, (), value) for place, start, value in jsontext.objects(document)]
    top = jsontext.whole(document)
    path: jsontext.Path = ()
    if isinstance(top, dict):
        if (name := _list_name(top)) is None:
            if any(words.fold(key) in ("title", "body") for key in top):
                return [("the object", 0, (), top)]
            raise document.error(
                "", f"expected a list of tasks, but its fields are {', '.join(list(top)[:12]) or 'none'}"
            )
        path, top = (name,), top[name]
    if not isinstance(top, list):
        raise document.error("", "expected a list of tasks")
    document.limit_tasks(len(top))
    return [(f"item {index + 1}", 0, (*path, index), value) for index, value in enumerate(top)]


def _list_name(top: dict[str, Any]) -> str | None:
    lists = {words.fold(name): name for name, value in top.items() if isinstance(value, list)}
    found = next((lists[name] for name in LISTS if name in lists), None)
    return found if found and (top[found] == [] or isinstance(top[found][0], dict) or len(top) == 1) else None
