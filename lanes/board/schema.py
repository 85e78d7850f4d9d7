"""The board's tables, and the named steps that bring an older board up to date."""

import sqlite3
from contextlib import closing
from pathlib import Path

from lanes.model.errors import LanesError

# Append a step to change the format; never edit one. A board's version is the number of steps it has had.
STEPS: dict[str, tuple[str, ...]] = {
    "create": (
        """CREATE TABLE tasks (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL, source TEXT,
            task BLOB NOT NULL, progress BLOB)""",
        "CREATE INDEX tasks_by_source ON tasks (source) WHERE source IS NOT NULL",
        """CREATE TABLE history (
            seq INTEGER PRIMARY KEY, task_id TEXT NOT NULL, entry BLOB NOT NULL, hash TEXT NOT NULL)""",
        """CREATE TABLE attempts (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, task_id TEXT NOT NULL, run_id TEXT NOT NULL,
            attempt BLOB NOT NULL)""",
        "CREATE INDEX attempts_by_task ON attempts (task_id)",
        "CREATE TABLE passes (key TEXT PRIMARY KEY) WITHOUT ROWID",
        "CREATE TABLE notes (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID",
    ),
    # An answer is NULL if it was damaged, and a restore found no copy of it.
    "answers": ("CREATE TABLE answers (hash TEXT PRIMARY KEY, answer BLOB)",),
}


def is_current(db: sqlite3.Connection, path: Path) -> bool:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(STEPS):
        raise LanesError(f"{path} was written by a newer lanes (board format {version}). Upgrade lanes.")
    return version == len(STEPS)


def faults(db: sqlite3.Connection) -> list[str]:
    """What is wrong with the file's pages, indexes or columns."""
    if broken := [row[0] for row in db.execute("PRAGMA integrity_check") if row[0] != "ok"]:
        return broken
    columns = "SELECT t.name, c.name, c.type, c.pk FROM sqlite_master t, pragma_table_info(t.name) c"
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as new:
        migrate(new)
        missing = set(new.execute(columns)) - set(db.execute(columns))
    return [f"the column {column} of {table} is damaged" for table, column, *_ in sorted(missing)]


def migrate(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("BEGIN IMMEDIATE")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    for statements in list(STEPS.values())[version:]:
        for statement in statements:
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {len(STEPS)}")
    db.execute("COMMIT")
