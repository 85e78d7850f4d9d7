"""The board: tasks, their progress and their attempts, in SQLite. Any number of processes may use it."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from lanes.board import answers, backup, control, damage, history, schema
from lanes.board.answers import Row
from lanes.board.disk import require_local_disk
from lanes.board.typed_fields import with_typed_fields, without_typed_fields
from lanes.model.attempts import Attempt, Progress
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.tasks import OPEN, Status, Task
from lanes.model.text import one_line
from lanes.process.child import SANDBOXED
from lanes.process.files import LockFile, shared_lock
from lanes.process.garbage import without_garbage_collection

T = TypeVar("T")
_encode = msgspec.json.encode
_DECODE: dict[type, Callable[[bytes], Any]] = {
    kind: msgspec.json.Decoder(kind).decode for kind in (Task, Progress, Attempt, history.Entry)
}
_NO_PROGRESS = Progress()
_STATUSES = {status.value: status for status in Status}  # A look-up is far quicker than `Status(value)`.
_BACKUP_SECONDS = 300  # between the backups of a run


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
        self._wrote = False
        self._backup: threading.Thread | None = None
        self._backup_at = time.monotonic() + _BACKUP_SECONDS
        try:
            self._db = self._connect()
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            require_local_disk(layout)
            raise self._error("open", error) from error

    def _connect(self) -> sqlite3.Connection:
        path = self.layout.board
        if os.getenv(SANDBOXED) and os.getenv("LANES_LANE_BOARD") == str(self.layout.state):
            return _connect_to_read(path)
        # SQLite does not wait for a lock while it switches a new file to WAL.
        lock = self.layout.open_lock
        if not path.exists():
            require_local_disk(self.layout)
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

    def _error(self, action: str, error: Exception) -> LanesError:
        name = getattr(error, "sqlite_errorname", "")
        # Any other code is about the disk or a lock. SQLITE_ERROR is what a damaged schema gives.
        is_damage = not name or name.startswith(
            ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")
        )
        if is_damage and not isinstance(error, OSError):
            return self._damaged(error)
        return LanesError(f"Cannot {action} the board at {self.layout.board}: {error}")

    def _damaged(self, error: Exception) -> LanesError:
        return LanesError(f"The board at {self.layout.board} is damaged ({error}). {backup.RESTORE_HINT}")

    def _read(self, kind: type[Row], stored: bytes, *, long_answers: bool = True) -> Row:
        try:
            row: Row = _DECODE[kind](stored)
            return answers.whole(self._db, row) if long_answers else row
        except history.UNREADABLE as error:
            raise self._damaged(error) from error

    def _task(self, stored: bytes, *, long_answers: bool = True) -> Task:
        task = self._read(Task, stored, long_answers=long_answers)
        return with_typed_fields(task) if task.extra else task

    def close(self) -> None:
        if self._backup:
            self._backup.join()
        if self._wrote:
            backup.refresh(self.layout)
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise self._error("use", error) from error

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
            raise self._error("write to", error) from error
        finally:
            self._db.rollback()
        if not self._changed:
            return
        self._wrote = True
        if self._by != "run":
            control.send(self.layout, control.Request("wake"))
        elif time.monotonic() > self._backup_at:
            self._backup_at = time.monotonic() + _BACKUP_SECONDS
            self._backup = threading.Thread(target=backup.refresh, args=(self.layout,))
            self._backup.start()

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

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """The reads inside see the board at one moment. It neither waits for a writer nor holds one up."""
        try:
            self._db.execute("SAVEPOINT snapshot")
            try:
                yield
            finally:
                self._db.execute("RELEASE snapshot")
        except sqlite3.Error as error:
            raise self._error("read", error) from error

    def get(self, task_id: str) -> Task | None:
        try:
            row = self._db.execute("SELECT task FROM tasks WHERE id = ?", (task_id,)).fetchone()
        except UnicodeEncodeError:  # bytes from the command line that are not text
            return None
        return self._task(row[0]) if row else None

    def task(self, task_id: str) -> Task:
        if found := self.get(task_id):
            return found
        raise LanesError(f"There is no task {one_line(task_id)}. `lanes task list` shows the board.")

    @without_garbage_collection()
    def tasks(
        self, *, status: Status | None = None, source: str | None = None, long_answers: bool = True
    ) -> list[Task]:
        """Oldest first. What is read without its long answers must not be shown, or stored again."""
        wanted = {name: value for name, value in (("status", status), ("source", source)) if value}
        where = " AND ".join(f"{name} = :{name}" for name in wanted) or "1"
        rows = self._db.execute(f"SELECT task FROM tasks WHERE {where} ORDER BY seq", wanted)
        return [self._task(row[0], long_answers=long_answers) for row in rows]

    def statuses(self) -> dict[str, Status]:
        """By ID, oldest first. It decodes no task, so it is quick on a large board."""
        rows = self._db.execute("SELECT id, status FROM tasks ORDER BY seq")
        try:
            return {task_id: _STATUSES[status] for task_id, status in rows}
        except KeyError as error:
            raise self._damaged(error) from error

    def counts(self) -> dict[Status, int]:
        found = dict(self._db.execute("SELECT status, count(*) FROM tasks GROUP BY status").fetchall())
        return {status: found.get(status, 0) for status in Status}

    def open_ids(self) -> list[str]:
        """The IDs of the queued and running tasks, oldest first."""
        rows = self._db.execute("SELECT id FROM tasks WHERE status IN (?, ?) ORDER BY seq", OPEN)
        return [row[0] for row in rows]

    def open_dependents(self) -> dict[str, list[str]]:
        """By a blocker's ID: the queued and running tasks that name it."""
        found: dict[str, list[str]] = {}
        query = "SELECT id, task FROM tasks WHERE status IN (?, ?) AND instr(task, ?) ORDER BY seq"
        for task_id, stored in self._db.execute(query, (*OPEN, b'"blocked_by"')):
            for blocker in dict.fromkeys(self._read(Task, stored, long_answers=False).blocked_by):
                found.setdefault(blocker, []).append(task_id)
        return found

    def sources(self) -> list[str]:
        return [
            row[0] for row in self._db.execute("SELECT DISTINCT source FROM tasks WHERE source IS NOT NULL")
        ]

    def put(self, task: Task) -> None:
        """Stores a new or changed task with its history entry."""
        with self.transaction():
            row = self._db.execute("SELECT task FROM tasks WHERE id = ?", (task.id,)).fetchone()
            before = self._read(Task, row[0], long_answers=False) if row else None
            after = answers.stored_form(self._db, without_typed_fields(task))
            if before != after:
                history.store(self._db, after)
                history.append(self._db, before, after, self._by)
                self._changed = True

    def progress(self, task_id: str) -> Progress:
        row = self._db.execute("SELECT progress FROM tasks WHERE id = ?", (task_id,)).fetchone()
        return self._read(Progress, row[0]) if row and row[0] else _NO_PROGRESS

    def progress_by_task(self) -> dict[str, Progress]:
        """The progress of the few tasks that have any, without long answers."""
        rows = self._db.execute("SELECT id, progress FROM tasks WHERE progress IS NOT NULL ORDER BY seq")
        return {task_id: self._read(Progress, stored, long_answers=False) for task_id, stored in rows}

    def set_progress(self, task_id: str, progress: Progress) -> None:
        stored = None if progress == _NO_PROGRESS else _encode(answers.stored_form(self._db, progress))
        self._db.execute("UPDATE tasks SET progress = ? WHERE id = ?", (stored, task_id))

    @property
    def revision(self) -> int:
        """Grows with every change to a task."""
        return history.revision(self._db)

    def loss(self) -> str | None:
        """What to tell a person if the board is empty because an earlier one was lost."""
        return None if self.revision else backup.loss(self.layout)

    @without_garbage_collection()
    def entries(self, *, since: int = 0) -> list[tuple[Task, Progress]]:
        """The tasks that changed after a revision, oldest first."""
        where = "WHERE id IN (SELECT task_id FROM history WHERE seq > :since)" if since else ""
        rows = self._db.execute(f"SELECT task, progress FROM tasks {where} ORDER BY seq", {"since": since})
        return [
            (self._task(task), self._read(Progress, progress) if progress else _NO_PROGRESS)
            for task, progress in rows
        ]

    def history_of(self, task_ids: Collection[str]) -> Iterator[history.Entry]:
        """Oldest first."""
        rows = self._db.execute("SELECT task_id, entry FROM history ORDER BY seq") if task_ids else ()
        try:
            yield from (_DECODE[history.Entry](entry) for task_id, entry in rows if task_id in task_ids)
        except history.UNREADABLE as error:
            raise self._damaged(error) from error

    def verify(self, notes: damage.NoteKinds) -> tuple[int, list[str]]:
        """The number of history entries, and each fault found."""
        self._db.execute("BEGIN")
        try:
            return damage.faults(self._db, notes)
        finally:
            self._db.rollback()

    def put_attempt(self, attempt: Attempt) -> None:
        self._db.execute(
            "INSERT INTO attempts (id, task_id, run_id, attempt) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET attempt = excluded.attempt",
            (attempt.id, attempt.task_id, attempt.run_id, _encode(answers.stored_form(self._db, attempt))),
        )

    def attempt(self, attempt_id: str) -> Attempt | None:
        row = self._db.execute("SELECT attempt FROM attempts WHERE id = ?", (attempt_id,)).fetchone()
        return self._read(Attempt, row[0]) if row else None

    def attempts(
        self, task_id: str | None = None, *, last: int = -1, long_answers: bool = True
    ) -> list[Attempt]:
        """Oldest first: those of one task, or of all."""
        where = "" if task_id is None else "WHERE task_id = :task_id"
        query = f"SELECT attempt FROM attempts {where} ORDER BY seq DESC LIMIT :last"
        rows = self._db.execute(query, {"task_id": task_id, "last": last})
        return [self._read(Attempt, row[0], long_answers=long_answers) for row in rows][::-1]

    def attempt_ids(self) -> set[str]:
        return {row[0] for row in self._db.execute("SELECT id FROM attempts")}

    def has_passing_verdict(self, key: str) -> bool:
        """Whether the gate and input that this key stands for are known to have passed."""
        return self._db.execute("SELECT 1 FROM passes WHERE key = ?", (key,)).fetchone() is not None

    def store_passing_verdict(self, key: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO passes VALUES (?)", (key,))

    def note(self, key: str, kind: type[T]) -> T | None:
        """A small value kept beside the tasks, outside their history."""
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        try:
            return msgspec.json.decode(row[0], type=kind) if row else None
        except history.UNREADABLE as error:
            raise self._damaged(error) from error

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


def _connect_to_read(path: Path) -> sqlite3.Connection:
    """Opens the board from a sandbox, where its folder is read-only.

    A reader needs the two side files of WAL, and cannot make them here. If they are missing, nobody is
    writing, so the file is opened as immutable.
    """
    if not path.exists():
        raise LanesError("There is no board in this sandbox. On a Ray cluster, it stays with the run.")
    mode = "mode=ro" if os.path.exists(f"{path}-shm") else "immutable=1"
    db = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, timeout=300, isolation_level=None)
    schema.is_current(db, path)
    return db
