"""Finds every stored row that is damaged, and fixes a copy of the board with what is left."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from lanes.board import answers, history, schema
from lanes.model.attempts import Attempt, Progress
from lanes.model.tasks import Task
from lanes.model.text import one_line

NoteKinds = Mapping[str, Any]  # The type of each note, by the part of its key before any colon.


class _Fault(NamedTuple):
    text: str
    statement: str  # the SQL that removes it
    key: object  # that statement's parameter


def faults(db: sqlite3.Connection, notes: NoteKinds) -> tuple[int, list[str]]:
    """The number of history entries, and each fault found."""
    if broken := schema.faults(db):
        return 0, broken
    entries, found = history.verify(db)
    return entries, found + [fault.text for fault in _damaged_rows(db, notes)]


def repair(db: sqlite3.Connection, notes: NoteKinds) -> None:
    """Restores the tasks from their history, or the history from the tasks. Drops other damaged rows."""
    db.execute("REINDEX")
    history.repair(db)
    for fault in list(_damaged_rows(db, notes)):
        db.execute(fault.statement, (fault.key,))


def _damaged_rows(db: sqlite3.Connection, notes: NoteKinds) -> Iterator[_Fault]:
    wanted: dict[str, str] = {}  # the task of each long answer

    def read(stored: bytes, kind: Any, task_id: str) -> Any:
        row = _decode(stored, kind)
        if row and (key := answers.key_in(row)):
            wanted[key] = task_id
        return row

    for seq, name, task, progress in _rows(db, "tasks", "seq", "id", "task", "progress"):
        read(task, Task, _text(name))
        if progress and not read(progress, Progress, _text(name)):
            text = f"the progress of task {_text(name)} is damaged"
            yield _Fault(text, "UPDATE tasks SET progress = NULL WHERE seq = ?", seq)
    for seq, *names, stored in _rows(db, "attempts", "seq", "id", "task_id", "run_id", "attempt"):
        attempt = read(stored, Attempt, _text(names[1]))
        if not attempt or names != [name.encode() for name in (attempt.id, attempt.task_id, attempt.run_id)]:
            yield _Fault(f"attempt {_text(names[0])} is damaged", "DELETE FROM attempts WHERE seq = ?", seq)
    for _, key, value in _rows(db, "notes", "0", "key", "value"):
        if _decode(value, notes.get(_text(key).partition(":")[0], Any)) is None:
            text = f"the note {_text(key)} is damaged"
            yield _Fault(text, "DELETE FROM notes WHERE CAST(key AS BLOB) = ?", key)
    for _, key in _rows(db, "passes", "0", "key"):
        if not re.fullmatch(b"[0-9a-f]{32}", key):
            yield _Fault(
                "a remembered verdict is damaged", "DELETE FROM passes WHERE CAST(key AS BLOB) = ?", key
            )
    for is_lost, key, answer in _rows(db, "answers", "answer IS NULL", "hash", "answer"):
        if is_lost or answers.digest(answer).encode() == key:
            wanted.pop(_text(key), None)
    for digest, task_id in wanted.items():
        text = f"an answer of task {task_id} is damaged"
        yield _Fault(text, "INSERT OR REPLACE INTO answers VALUES (?, NULL)", digest)


def _rows(db: sqlite3.Connection, table: str, first: str, *columns: str) -> sqlite3.Cursor:
    """Damage can change a value's type, so all but the first come as bytes."""
    as_bytes = ", ".join(f"CAST(coalesce({column}, '') AS BLOB)" for column in columns)
    return db.execute(f"SELECT {first}, {as_bytes} FROM {table}")


def _decode(stored: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(stored, type=kind)
    except history.UNREADABLE:
        return None


def _text(stored: bytes) -> str:
    return one_line(stored.decode(errors="replace"))
