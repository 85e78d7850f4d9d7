"""The board: tasks, their progress and their attempts, in SQLite. Any number of processes may use it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

import msgspec

from lanes.board import control, history, schema
from lanes.board.typed_fields import with_typed_fields, without_typed_fields
from lanes.model.attempts import Attempt, Progress
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.tasks import Status, Task
from lanes.model.text import one_line
from lanes.process.files import LockFile, shared_lock
from lanes.process.garbage import without_garbage_collection

T = TypeVar("T")
_encode = msgspec.json.encode
_decode_task = msgspec.json.Decoder(Task).decode
_progress = msgspec.json.Decoder(Progress).decode
_attempt = msgspec.json.Decoder(Attempt).decode
_NO_PROGRESS = Progress()


def _task(stored: bytes) -> Task:
    try:
        task = _decode_task(stored)
    except msgspec.DecodeError as error:
        raise LanesError(f"The board is damaged ({error}). `lanes task verify` says where.") from error
    return with_typed_fields(task) if task.extra else task


class Landing(msgspec.Struct, frozen=True):
    """A move of the target that has begun. It is stored first, so that a run can recover from a crash."""

    target: str
    old: str
    new: str
    task_ids: tuple[str, ...]


class Board:
    def __init__(self, layout: Layout, *, by: str = "user") -> None:
        """`by` is the author in the history. A change by anyone but the run wakes the run."""
        self.layout = layout
        self._by = by
        self._changed = False
        try:
            self._db = self._connect()
        except (OSError, sqlite3.Error) as error:
            fix = ""
            if type(error) is sqlite3.DatabaseError:  # its subclasses mean other faults, such as a lock
                fix = ". It is damaged. Move it aside, and import your board file or an export again."
            raise LanesError(f"Cannot open the board at {layout.board}: {error}{fix}") from error

    def _connect(self) -> sqlite3.Connection:
        path = self.layout.board
        # SQLite does not wait for a lock while it switches a new file to WAL.
        lock = self.layout.state / "open.lock"
        with shared_lock(lock):
            if not path.exists():
                os.close(os.open(path, os.O_CREAT, 0o600))
            db = sqlite3.connect(path, timeout=300, isolation_level=None)
            current = schema.is_current(db, path)
        if not current:
            with LockFile(lock):
                if not schema.is_current(db, path):
                    schema.migrate(db)
        # A commit survives any kill. A power cut may lose the last ones, and git's trailers restore those.
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA cache_size = -65536")  # in KiB, and only as needed: a large import stays in memory
        return db

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise LanesError(f"Cannot use the board at {self.layout.board}: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits all of the writes inside or none, and keeps other writers out. It may be nested."""
        if self._db.in_transaction:
            yield
            return
        self._changed = False
        try:
            self._db.execute("BEGIN IMMEDIATE")
            yield
            self._db.execute("COMMIT")
        except sqlite3.Error as error:
            raise LanesError(f"Cannot write to the board at {self.layout.board}: {error}") from error
        finally:
            self._db.rollback()
        if self._changed and self._by != "run":
            control.send(self.layout, control.Request("wake"))

    @contextmanager
    def rolled_back(self) -> Iterator[None]:
        """A transaction that is always rolled back."""
        with self.transaction():
            self._db.execute("SAVEPOINT discarded")
            changed = self._changed
            try:
                yield
            finally:
                self._db.execute("ROLLBACK TO discarded")
                self._changed = changed

    def get(self, task_id: str) -> Task | None:
        try:
            row = self._db.execute("SELECT task FROM tasks WHERE id = ?", (task_id,)).fetchone()
        except UnicodeEncodeError:  # bytes from the command line that are not text
            return None
        return _task(row[0]) if row else None

    def task(self, task_id: str) -> Task:
        if found := self.get(task_id):
            return found
        raise LanesError(f"There is no task {one_line(task_id)}. `lanes task list` shows the board.")

    def tasks(self, *, status: Status | None = None, source: str | None = None) -> list[Task]:
        """Oldest first."""
        wanted = {name: value for name, value in (("status", status), ("source", source)) if value}
        where = " AND ".join(f"{name} = :{name}" for name in wanted) or "1"
        rows = self._db.execute(f"SELECT task FROM tasks WHERE {where} ORDER BY seq", wanted)
        return [_task(row[0]) for row in rows]

    def put(self, task: Task) -> Task | None:
        """Stores a new or changed task with its history entry, and returns what it replaced."""
        with self.transaction():
            old = self.get(task.id)
            before, after = old and without_typed_fields(old), without_typed_fields(task)
            if before != after:
                self._db.execute(
                    "INSERT INTO tasks (id, status, source, task) VALUES (?, ?, ?, ?) ON CONFLICT (id) "
                    "DO UPDATE SET status = excluded.status, source = excluded.source, task = excluded.task",
                    (task.id, task.status.value, task.source, _encode(after)),
                )
                history.append(self._db, before, after, self._by)
                self._changed = True
            return old

    def progress(self, task_id: str) -> Progress:
        row = self._db.execute("SELECT progress FROM tasks WHERE id = ?", (task_id,)).fetchone()
        return _progress(row[0]) if row and row[0] else _NO_PROGRESS

    def set_progress(self, task_id: str, progress: Progress) -> None:
        stored = None if progress == _NO_PROGRESS else _encode(progress)
        self._db.execute("UPDATE tasks SET progress = ? WHERE id = ?", (stored, task_id))

    @property
    def revision(self) -> int:
        """Grows with every change to a task."""
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM history").fetchone()[0])

    @without_garbage_collection()
    def entries(self, *, since: int = 0) -> list[tuple[Task, Progress]]:
        """The tasks that changed after a revision, oldest first."""
        where = "WHERE id IN (SELECT task_id FROM history WHERE seq > :since)" if since else ""
        rows = self._db.execute(f"SELECT task, progress FROM tasks {where} ORDER BY seq", {"since": since})
        return [(_task(task), _progress(progress) if progress else _NO_PROGRESS) for task, progress in rows]

    def verify(self) -> tuple[int, list[str]]:
        """The number of history entries, and each fault found."""
        self._db.execute("BEGIN")
        try:
            damage = [row[0] for row in self._db.execute("PRAGMA quick_check") if row[0] != "ok"]
            return (0, damage) if damage else history.verify(self._db)
        finally:
            self._db.rollback()

    def put_attempt(self, attempt: Attempt) -> None:
        self._db.execute(
            "INSERT INTO attempts (id, task_id, run_id, attempt) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET attempt = excluded.attempt",
            (attempt.id, attempt.task_id, attempt.run_id, _encode(attempt)),
        )

    def attempt(self, attempt_id: str) -> Attempt | None:
        row = self._db.execute("SELECT attempt FROM attempts WHERE id = ?", (attempt_id,)).fetchone()
        return _attempt(row[0]) if row else None

    def attempts(self, task_id: str | None = None, *, last: int = -1) -> list[Attempt]:
        """Oldest first: those of one task, or of all."""
        where = "" if task_id is None else "WHERE task_id = :task_id"
        query = f"SELECT attempt FROM attempts {where} ORDER BY seq DESC LIMIT :last"
        return [_attempt(row[0]) for row in self._db.execute(query, {"task_id": task_id, "last": last})][::-1]

    def has_passing_verdict(self, key: str) -> bool:
        """Whether the gate and input that this key stands for are known to have passed."""
        return self._db.execute("SELECT 1 FROM passes WHERE key = ?", (key,)).fetchone() is not None

    def store_passing_verdict(self, key: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO passes VALUES (?)", (key,))

    def note(self, key: str, kind: type[T]) -> T | None:
        """A small value kept beside the tasks, outside their history."""
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return msgspec.json.decode(row[0], type=kind) if row else None

    def set_note(self, key: str, value: object | None) -> None:
        if value is None:
            self._db.execute("DELETE FROM notes WHERE key = ?", (key,))
        else:
            self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (key, _encode(value)))

    @property
    def landing(self) -> Landing | None:
        return self.note("landing", Landing)

    @landing.setter
    def landing(self, landing: Landing | None) -> None:
        self.set_note("landing", landing)
