"""What every task on the board must satisfy, wherever it came from."""

import msgspec

from lanes.board import limits, typed_fields
from lanes.model.tasks import Task


def fault(task: Task) -> str | None:
    if not task.label.strip():
        return "a task needs a title or a body"
    if len(task.id) > limits.ID_CHARACTERS:
        return f"its ID is longer than the limit of {limits.ID_CHARACTERS} characters"
    lists = (*task.blocked_by, *task.checks, *task.scope, *task.locks, *task.tags)
    if not all(map(str.strip, lists)):
        return "a blocker, check, scope, lock or tag is empty"
    if "\0" in "".join((task.id, task.label, task.agent or "", task.model or "", *lists)):
        return "it holds a NUL character"
    if task.extra and too_deep(task.extra):
        return f"it is nested deeper than the limit of {limits.NESTING} levels"
    try:
        msgspec.json.encode(task)
    except UnicodeEncodeError:
        return "it holds text that is not valid UTF-8"
    return None


def new_fault(task: Task, old: Task | None) -> str | None:
    """A fault that a stored task may already have. Only a change that brings it in is refused."""
    if old and old.extra == task.extra and old.kind is task.kind:
        return None
    return typed_fields.fault(task)


def too_deep(value: object) -> bool:
    """Whether lists and dicts are nested beyond the limit. It goes level by level, without recursion."""
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        ]
        if not nested:
            return False
        level = [inner for each in nested for inner in each]
    return True
