"""The hash chain of every change to a task, and its verification.

Each change appends an entry with the fields that changed, or with the whole task if it is new. An entry's
hash is the SHA-256 of the previous entry's hash and its own bytes, so editing or removing one breaks the
chain at that point. Verification recomputes the chain, applies each task's entries in order, and compares
the result with the stored task. That also finds a task that was changed without an entry. The chain has no
secret key: it detects damage and manual edits, but not someone who recomputes it.
"""

import hashlib
import sqlite3
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from lanes.model.tasks import Task

# What decoding a damaged row raises: its text may not be UTF-8, and its value may be no text at all.
UNREADABLE = (msgspec.DecodeError, ValueError, TypeError)
_FIELDS = Task.__struct_fields__


class Entry(msgspec.Struct, frozen=True):
    at: float
    by: str
    task_id: str
    changes: dict[str, Any]


def _link(previous: bytes, entry: bytes) -> str:
    return hashlib.sha256(previous + entry).hexdigest()


def store(db: sqlite3.Connection, task: Task) -> None:
    db.execute(
        "INSERT INTO tasks (id, status, source, task) VALUES (?, ?, ?, ?) ON CONFLICT (id) "
        "DO UPDATE SET status = excluded.status, source = excluded.source, task = excluded.task",
        (task.id, task.status.value, task.source, msgspec.json.encode(task)),
    )


def append(db: sqlite3.Connection, old: Task | None, new: Task, by: str) -> None:
    """Call inside the transaction that stores `new`."""
    if old is None:
        changes = msgspec.to_builtins(new)
    else:
        pairs = zip(_FIELDS, msgspec.structs.astuple(old), msgspec.structs.astuple(new), strict=True)
        changes = {field: after for field, before, after in pairs if before != after}
    entry = msgspec.json.encode(Entry(round(time.time(), 3), by, new.id, changes))
    last = db.execute("SELECT CAST(hash AS BLOB) FROM history ORDER BY seq DESC LIMIT 1").fetchone()
    link = _link(last[0] or b"" if last else b"", entry)
    db.execute("INSERT INTO history (task_id, entry, hash) VALUES (?, ?, ?)", (new.id, entry, link))


def revision(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(seq), 0) FROM history").fetchone()[0])


def verify(db: sqlite3.Connection) -> tuple[int, list[str]]:
    """Replays the history against the tasks. Returns the number of entries, and each fault found."""
    count, replayed, fault = _replay(db)
    if fault:
        return count, [fault]
    faults = []
    for _, task_id, task in _stored_tasks(db):
        if replayed.pop(task_id, None) != task or not task:
            faults.append(f"task {task_id} differs from its history")
    return count, faults + [f"task {task_id} is in the history, but not on the board" for task_id in replayed]


def repair(db: sqlite3.Connection) -> None:
    """Sets the tasks to what the history says. If that is broken, it starts again from the tasks."""
    _, replayed, fault = _replay(db)
    rows = list(_stored_tasks(db))
    if fault:
        # What the history says up to its break serves for a task that is damaged too.
        tasks = {task_id: task or replayed.get(task_id) for _, task_id, task in rows}
        replayed = {task_id: task for task_id, task in tasks.items() if task}
        db.execute("DELETE FROM history")
        for task in replayed.values():
            append(db, None, task, "restore")
    for seq, task_id, stored in rows:
        if task_id not in replayed:
            db.execute("DELETE FROM tasks WHERE seq = ?", (seq,))
        elif stored == replayed[task_id]:
            del replayed[task_id]
    for task in replayed.values():
        store(db, task)


def _replay(db: sqlite3.Connection) -> tuple[int, dict[str, Task], str | None]:
    """The number of entries, the tasks as they leave them, and the fault at which the replay stopped."""
    fields: dict[str, dict[str, Any]] = {}
    previous, count, fault = b"", 0, None
    columns = "CAST(task_id AS BLOB), CAST(coalesce(entry, '') AS BLOB), CAST(hash AS BLOB)"
    for count, (seq, task_id, entry, link) in enumerate(
        db.execute(f"SELECT seq, {columns} FROM history ORDER BY seq"), 1
    ):
        read = msgspec.json.decode(entry, type=Entry) if _link(previous, entry).encode() == link else None
        if seq != count:
            fault = f"history entry {count} was removed"
            break
        if read is None or read.task_id.encode() != task_id:
            fault = f"history entry {seq} (task {(task_id or b'').decode(errors='replace')}) was edited"
            break
        fields.setdefault(read.task_id, {}).update(read.changes)
        previous = link
    # A change to a row that was damaged, but could be read, may stand under an ID that no task has.
    tasks = {task_id: msgspec.convert(each, Task) for task_id, each in fields.items() if "id" in each}
    return count, tasks, fault


def _stored_tasks(db: sqlite3.Connection) -> Iterator[tuple[int, str, Task | None]]:
    """Each row's number, its ID and its task. That is None unless it can be read, and matches its columns."""
    columns = ", ".join(f"CAST(coalesce({name}, '') AS BLOB)" for name in ("id", "status", "source", "task"))
    for seq, *names, stored in db.execute(f"SELECT seq, {columns} FROM tasks ORDER BY seq"):
        task_id, status, source = (name.decode(errors="replace") for name in names)
        try:
            task = msgspec.json.decode(stored, type=Task)
        except UNREADABLE:
            yield seq, task_id, None
        else:
            agrees = (task.id, task.status, task.source or "") == (task_id, status, source)
            yield seq, task_id, task if agrees else None
