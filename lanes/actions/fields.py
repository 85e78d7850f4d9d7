"""The fields of a task that a person may set, and how their values are checked."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import msgspec

from lanes.model.errors import UsageError
from lanes.model.globs import matcher
from lanes.model.tasks import Kind, Size, Status, Task

LISTS = ("blocked_by", "checks", "scope", "locks", "tags")


class TaskFields(TypedDict, total=False):
    title: str
    body: str
    status: Status
    blocked_by: Sequence[str]
    checks: Sequence[str]
    scope: Sequence[str]
    locks: Sequence[str]
    tags: Sequence[str]
    priority: int
    size: Size | None
    agent: str | None
    model: str | None
    kind: Kind
    note: str | None
    allow_test_changes: bool


def read_fields(given: Mapping[str, object]) -> dict[str, Any]:
    """The values in a task's own types. Lists lose their repeats and empty entries."""
    names = TaskFields.__annotations__
    if unknown := [name for name in given if name not in names]:
        raise UsageError(f"`{unknown[0]}` is not a field that can be set. These are: {', '.join(names)}.")
    try:
        task = msgspec.convert({"id": "", **given}, Task)
    except msgspec.ValidationError as error:
        raise UsageError(f"A task cannot have that value: {str(error).replace('`$.', '`')}.") from None
    fields = {name: getattr(task, name) for name in given}
    for name in fields.keys() & LISTS:
        fields[name] = tuple(dict.fromkeys(filter(None, fields[name])))
    for name in fields.keys() & ("agent", "model", "note"):
        fields[name] = fields[name] or None
    matcher(fields.get("scope", ()))  # This raises for a pattern that cannot be read.
    return fields
