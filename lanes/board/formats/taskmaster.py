"""Task Master: `tasks.json`, with or without tags."""

from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from lanes.board import limits
from lanes.board.formats import fields, jsontext
from lanes.board.formats.reading import Document, Entry, Reading, open_document
from lanes.model.errors import LanesError
from lanes.model.tasks import Status

_NAMES = fields.only("id", "title", "body", "status", "priority", "blocked_by", "tags")


def recognises(top: dict[str, Any]) -> bool:
    tasks = top.get("tasks")
    if not isinstance(tasks, list):
        return bool(_tags(top))
    return any(isinstance(task, dict) and task.keys() & {"subtasks", "testStrategy"} for task in tasks)


def read(document: Document) -> Reading:
    top = jsontext.whole(document)
    reading = Reading(document)
    if isinstance(top, dict) and isinstance(top.get("tasks"), list):
        _add(reading, top["tasks"], ("tasks",), "", None)
        return reading
    if not (tags := _tags(top)):
        raise document.error("", "a Task Master file has a list named tasks, at its top or under a tag")
    tag = next(name for name in (_current_tag(document), "master", *tags) if name in tags)
    what = f"Only the tag {tag} was read; `task-master use-tag` switches to one of these"
    for other in tags:
        if other != tag:
            reading.warn(what, other)
    _add(reading, top[tag]["tasks"], (tag, "tasks"), "" if tag == "master" else f"{tag}:", None)
    return reading


def _tags(top: object) -> list[str]:
    pairs = top.items() if isinstance(top, dict) else ()
    return [name for name, value in pairs if isinstance(value, dict) and isinstance(value.get("tasks"), list)]


def _current_tag(document: Document) -> str:
    with suppress(LanesError):
        state = document.path and jsontext.whole(
            open_document(document.path.absolute().parent.parent / "state.json")
        )
        if isinstance(state, dict):
            return str(state.get("currentTag"))
    return "master"


def _add(reading: Reading, tasks: list[Any], path: jsontext.Path, prefix: str, parent: Entry | None) -> None:
    """IDs start again under each tag, so its name is the `prefix` of their keys."""
    if len(path) > limits.NESTING:
        raise reading.document.too_deep()
    reading.document.limit_tasks(len(tasks))
    siblings = {str(task.get("id")).removesuffix(".0") for task in tasks if isinstance(task, dict)}
    for index, task in enumerate(tasks):
        place = f"{parent.place}, subtask {index + 1}" if parent else f"task {index + 1}"
        record = fields.Record.of(reading, place, task, _NAMES)
        subtasks = record.take("subtasks")
        inherited = {"priority": parent.task.priority} if parent and not record.text("priority") else {}
        if not (entry := record.entry(**inherited)):
            continue
        if parent:
            _adopt(entry, parent, siblings)
        entry.key = entry.task.id and prefix + entry.task.id
        if isinstance(task, dict):
            entry.ticks.append(
                partial(jsontext.set_member, reading.document, 0, (*path, index), "status", "done")
            )
        reading.add(entry)
        if subtasks and isinstance(task.get("subtasks"), list):
            _add(reading, task["subtasks"], (*path, index, "subtasks"), prefix, entry)


def _adopt(entry: Entry, parent: Entry, siblings: set[str]) -> None:
    """Under task 5, subtask 2 is 5.2, and a blocker that is a bare number is a sibling."""

    def absolute(name: str) -> str:
        return f"{parent.task.id}.{name}" if name and "." not in name else name

    task = entry.task
    blockers = tuple(
        absolute(name) if name in siblings and name != task.id else name for name in task.blocked_by
    )
    deferred = task.status is Status.TODO and parent.task.status is Status.BACKLOG
    status = Status.BACKLOG if deferred else task.status
    entry.task = replace(task, id=absolute(task.id), blocked_by=blockers, status=status)
    entry.parent = parent.key
