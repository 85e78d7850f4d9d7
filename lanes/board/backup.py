"""Keeps one rolling copy of the board, at a cost in proportion to what has changed.

A copy is named after its board's first change. So a board that is started afresh never replaces the copy of
the one that was lost.
"""

import os
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from lanes.board import history, naming, schema
from lanes.model.layout import Layout
from lanes.process.files import private_dir

RESTORE = "lanes task restore"
RESTORE_HINT = f"To bring back what can be saved, and keep the damaged file: {RESTORE}"
# A copy is due after one change for each this many bytes, so a large board is copied less often.
_BYTES_A_CHANGE = 100_000
_GROWTH = 1.25  # A few long answers are worth a copy too.
_ABANDONED_SECONDS = 3600


def path_for(layout: Layout, db: sqlite3.Connection) -> Path | None:
    """Where this board's backup belongs. None for a board that has never held a task."""
    first = db.execute("SELECT hex(hash) FROM history ORDER BY seq LIMIT 1").fetchone()
    return layout.backups / f"board-{naming.digest(first[0])}.sqlite3" if first else None


def newest(layout: Layout) -> Path | None:
    return max(layout.backups.glob("board-*.sqlite3"), key=os.path.getmtime, default=None)


def connect(path: Path) -> sqlite3.Connection:
    """Opens a database that exists. Unlike `sqlite3.connect`, it never creates one."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, isolation_level=None)


def copy(db: sqlite3.Connection, path: Path) -> None:
    os.close(os.open(path, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
    db.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(path),))


def refresh(layout: Layout) -> None:
    """Renews the backup if that is due. A full disk or a damaged board leaves it as it is, silently."""
    with suppress(OSError, sqlite3.Error, UnicodeDecodeError), closing(connect(layout.board)) as db:
        if not (path := path_for(layout, db)) or not _is_due(db, path):
            return
        for abandoned in private_dir(layout.backups).glob("draft-*"):
            if abandoned.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                abandoned.unlink()
        draft = layout.backups / f"draft-{os.getpid()}-{threading.get_ident()}"
        try:
            db.execute("PRAGMA synchronous = OFF")
            copy(db, draft)
            with closing(connect(draft)) as copied:
                is_sound = not schema.faults(copied)
            if is_sound:
                os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)


def _is_due(db: sqlite3.Connection, path: Path) -> bool:
    try:
        with closing(connect(path)) as last:
            # A board that is behind its copy was put back by a person, and goes on from there.
            changes, last_size = abs(history.revision(db) - history.revision(last)), _size(last)
    except (sqlite3.Error, UnicodeDecodeError):
        return True
    return _size(db) <= changes * _BYTES_A_CHANGE or _size(db) > last_size * _GROWTH


def _size(db: sqlite3.Connection) -> int:
    query = "SELECT (page_count - freelist_count) * page_size FROM "
    return int(db.execute(query + "pragma_page_count, pragma_freelist_count, pragma_page_size").fetchone()[0])


def loss(layout: Layout) -> str | None:
    """What to say of an empty board, if there are signs that it once held tasks."""
    lead = f"The board at {layout.board} is empty, but it held tasks before. Importing a file starts afresh."
    if last := newest(layout):
        return f"{lead} To bring them back: {RESTORE} {last.name}"
    if any(layout.records.glob("runs/*/logs/*.prompt.md")):
        return f"{lead} There is no backup, but what has landed is not done twice."
    return None
