"""Reads the keys of a task's `extra` that mean something to lanes into its typed fields."""

from contextlib import suppress
from typing import Annotated

import msgspec

from lanes.model.tasks import Task

_TYPES = {
    "estimate_seconds": Annotated[float, msgspec.Meta(ge=0, le=1e300)],
    "item": str,
    "file_format": str,
    "strict": bool,
    "reverts": str,
    "reverted_commit": str,
    "continues": str,
}


def with_typed_fields(task: Task) -> Task:
    found = {}
    for name in _TYPES.keys() & task.extra.keys():
        with suppress(msgspec.ValidationError):
            found[name] = msgspec.convert(task.extra[name], _TYPES[name])
    return msgspec.structs.replace(task, **found) if found else task
