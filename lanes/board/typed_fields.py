"""Parses the keys of a task's `extra` that steer a run into the task's typed fields.

`extra` is the one source of truth, and the only form that is stored, exported or printed. The typed
fields are derived from it whenever the board hands a task out, and dropped whenever a task is written.
To change one of them, change its key in `extra`.
"""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import asdict, replace

from lanes.model.tasks import OPEN, Kind, Task

_MOST_SECONDS = 1e300  # so that a sum of estimates stays finite


def _seconds(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value <= _MOST_SECONDS else None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _task_id(value: object) -> str | None:
    return str(value) if type(value) is int else _text(value)


# No parser raises, because a stored board may hold any JSON value under these keys and must still open.
_PARSERS: dict[str, Callable[[object], Any]] = {
    "estimate_seconds": _seconds,
    "item": lambda value: value,
    "file_format": _text,
    "strict": bool,
    "reverts": _task_id,
    "reverted_commit": _text,
    "continues": _task_id,
    "follow_up_of": _task_id,
    "part_of": _task_id,
    "merges_commit": _text,
    "forge_issue": lambda value: value if type(value) is int else None,
}
_DEFAULTS = {name: parse(None) for name, parse in _PARSERS.items()}

NAMES = frozenset(_PARSERS)
# The others are written by lanes itself, as by `lanes revert` and `lanes continue`.
USER_KEYS = ("estimate_seconds", "item", "file_format", "strict")


def with_typed_fields(task: Task) -> Task:
    """The task with each typed field set from its key in `extra`, or reset if that key is gone."""
    fields = _DEFAULTS.copy()
    for name, value in task.extra.items():
        if parse := _PARSERS.get(name):
            fields[name] = parse(value)
    # A user's file may have keys with these names, and a board of release 0.1 may hold them.
    if task.source:
        fields["merges_commit"] = fields["part_of"] = None
    if not (task.source or "").startswith("issues:"):
        fields["forge_issue"] = None
    return replace(task, **fields)


def without_typed_fields(task: Task) -> Task:
    """The task as it is stored and exported. Fields at their defaults are left out of its JSON."""
    return replace(task, **_DEFAULTS)


def public_fields(task: Task) -> dict[str, Any]:
    """Every field that `--json` shows, also those at their defaults."""
    fields = asdict(task)
    for name in NAMES:
        del fields[name]
    return fields


def fault(task: Task) -> str | None:
    """Why a task is refused: it asks for a fenced block that no answer could have."""
    language = task.extra.get("file_format")
    if language is None or _text(language) or not task.extra.get("strict"):
        return None
    if task.kind is not Kind.RESPONSE or task.status not in OPEN:
        return None
    return 'file_format must name one language, as in "file_format": "json". Correct it, or remove `strict`'


def warnings(task: Task) -> Iterator[str]:
    """What a run makes of each value that has the wrong type, but does not keep the task from passing."""
    extra = task.extra
    if (seconds := extra.get("estimate_seconds")) is not None and _seconds(seconds) is None:
        yield "These have an estimate_seconds that is ignored, because it is not a number such as 90"
    if (language := extra.get("file_format")) and not _text(language):
        yield 'These have a file_format that is ignored, because it is not one language such as "json"'
    if (strict := extra.get("strict")) and not isinstance(strict, int | float):
        yield "These count as strict, whatever their value says. Write true or false, without quotes"
