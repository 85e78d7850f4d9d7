"""Any list of tasks in JSON: an array, an array inside an object, or one object a line."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct

from lanes.board.formats import jsontext, words
from lanes.board.formats.fields import COMMON, Record
from lanes.board.formats.reading import Document, Patch, Reading

LISTS = ("tasks", "issues", "stories", "items", "todos", "tickets", "features", "data")


class Located(Struct, frozen=True):
    """One record of a list, and where it is in the document."""

    place: str  # as messages call it
    start: int  # the offset of the outermost JSON value around it
    path: jsontext.Path  # from that value down to the record
    value: Any


def read(document: Document) -> Reading:
    reading = Reading(document)
    for each in records(document):
        record = Record.of(reading, each.place, each.value, COMMON)
        if entry := record.entry():
            if isinstance(each.value, dict):
                entry.ticks.append(tick(document, each, record.name_of("status") or "status"))
            reading.add(entry)
    return reading


def tick(document: Document, record: Located, name: str) -> Callable[[], Patch]:
    """Sets the record's member `name` to done, as a word, a boolean or a number like its present value."""
    old = record.value.get(name)
    done: object
    if isinstance(old, str):
        done = words.done_like(old, document.mapping)
    elif old is None:
        done = "done" if words.fold(name) in ("status", "state") else True
    else:
        done = True if isinstance(old, bool) else 1
    return partial(jsontext.set_member, document, record.start, record.path, name, done)


def records(document: Document) -> list[Located]:
    if jsontext.is_lines(document):
        return [Located(place, start, (), value) for place, start, value in jsontext.objects(document)]
    top = jsontext.whole(document)
    path: jsontext.Path = ()
    if isinstance(top, dict):
        if (name := _list_name(top)) is None:
            if any(words.fold(key) in ("title", "body") for key in top):
                return [Located("the object", 0, (), top)]
            raise document.error(
                "", f"expected a list of tasks, but its fields are {', '.join(list(top)[:12]) or 'none'}"
            )
        path, top = (name,), top[name]
    if not isinstance(top, list):
        raise document.error("", "expected a list of tasks")
    document.limit_tasks(len(top))
    return [Located(f"item {index + 1}", 0, (*path, index), value) for index, value in enumerate(top)]


def _list_name(top: dict[str, Any]) -> str | None:
    lists = {words.fold(name): name for name, value in top.items() if isinstance(value, list)}
    found = next((lists[name] for name in LISTS if name in lists), None)
    return found if found and (top[found] == [] or isinstance(top[found][0], dict) or len(top) == 1) else None
