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
from typing import Any

import msgspec

from lanes.model.tasks import Task

_FIELDS = Task.__struct_fields__


class Entry(msgspec.Struct, frozen=True):
    at: float
    by: str
    task_id: str
    changes: dict[str, Any]


def _link(previous: str, entry: bytes) -> str:
    return hashlib.sha256(previous.encode() + entry).hexdigest()


def append(db: sqlite3.Connection, old: Task | None, new: Task, by: str) -> None:
    """Call inside the transaction that stores `new`."""
    if old is None:
        changes = msgspec.to_builtins(new)
    else:
        pairs = zip(_FIELDS, msgspec.structs.astuple(old), msgspec.structs.astuple(new), strict=True)
        changes = {field: after for field, before, after in pairs if before != after}
    entry = msgspec.json.encode(Entry(round(time.time(), 3), by, new.id, changes))
    last = db.execute("SELECT hash FROM history ORDER BY seq DESC LIMIT 1").fetchone()
    link = _link(last[0] if last else "", entry)
    db.execute("INSERT INTO history (task_id, entry, hash) VALUES (?, ?, ?)", (new.id, entry, link))


def verify(db: sqlite3.Connection) -> tuple[int, list[str]]:
    """Replays the history against the tasks. Returns the number of entries, and each fault found."""
    replayed: dict[str, dict[str, Any]] = {}
    previous, count = "", 0
    rows = db.execute("SELECT seq, task_id, CAST(entry AS BLOB), hash FROM history ORDER BY seq")
    for count, (seq, task_id, entry, link) in enumerate(rows, 1):
        if seq != count:
            return count, [f"history entry {count} was removed"]
        read = msgspec.json.decode(entry, type=Entry) if _link(previous, entry) == link else None
        if read is None or read.task_id != task_id:
            return count, [f"history entry {seq} (task {task_id}) was edited"]
        replayed.setdefault(task_id, {}).update(read.changes)
        previous = link
    faults = []
    for task_id, status, stored in db.execute("SELECT id, status, task FROM tasks ORDER BY seq"):
        if not _agrees(replayed.pop(task_id, {}), status, stored):
            faults.append(f"task {task_id} differs from its history")
    return count, faults + [f"task {task_id} is in the history, but not on the board" for task_id in replayed]


def _agrees(replayed: dict[str, Any], status: str, stored: bytes) -> bool:
    try:
        task = msgspec.json.decode(stored, type=Task)
        return task == msgspec.convert(replayed, Task) and task.status == status
    except msgspec.DecodeError:
        return False
