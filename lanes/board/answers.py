"""Stores each long answer once. Its task, that task's history and its attempt hold only its hash."""

import hashlib
import sqlite3
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from lanes.model.attempts import Attempt, Progress
from lanes.model.tasks import Task

Row = TypeVar("Row", Task, Progress, Attempt)
_LONGEST_INLINE = 2000
_REFERENCE = "\0answer:"
_LOST = "(This answer was lost when the board was damaged.)"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def stored_form(db: sqlite3.Connection, row: Row) -> Row:
    def store(answer: str) -> str:
        if len(answer) <= _LONGEST_INLINE and not answer.startswith(_REFERENCE):
            return answer
        key = digest(data := answer.encode())
        db.execute(
            "INSERT INTO answers VALUES (?, ?) "
            "ON CONFLICT (hash) DO UPDATE SET answer = excluded.answer WHERE answer IS NULL",
            (key, data),
        )
        return _REFERENCE + key

    return _convert(row, store)


def whole(db: sqlite3.Connection, row: Row) -> Row:
    """The row with its answer in place of the hash. Raises ValueError if that answer is damaged."""
    if not (key := key_in(row)):
        return row
    found = db.execute("SELECT CAST(answer AS BLOB) FROM answers WHERE hash = ?", (key,)).fetchone()
    if not found:
        raise ValueError("its answer is missing")
    return _convert(row, lambda _: _LOST if found[0] is None else found[0].decode())


def key_in(row: Row) -> str | None:
    answer = _answer(row)
    return answer.removeprefix(_REFERENCE) if answer and answer.startswith(_REFERENCE) else None


def _answer(row: Row) -> str | None:
    if isinstance(row, Task):
        return row.response
    holder = row.work if isinstance(row, Progress) else row.report
    return holder.response if holder else None


def _convert(row: Row, convert: Callable[[str], str]) -> Row:
    if not (old := _answer(row)) or (new := convert(old)) is old:
        return row
    if isinstance(row, Progress) and row.work:
        return replace(row, work=replace(row.work, response=new))
    if isinstance(row, Attempt) and row.report:
        return replace(row, report=replace(row.report, response=new))
    return replace(row, response=new)
