"""Replaces a damaged or lost board with the best that is left of it, and keeps the damaged file."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from lanes.board import backup, damage, schema
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.process.files import LockFile


class Restored(NamedTuple):
    source: Path | None  # The backup, or the board itself. None if neither could be read.
    mended: list[str]  # The faults that the source had.
    kept: Path | None  # The board as it was. None if it was sound, and is left in place.


class _Copy(NamedTuple):
    source: Path
    draft: Path
    changes: int
    faults: list[str]


def restore(layout: Layout, notes: damage.NoteKinds, wanted: Path | None) -> Restored:
    """Call with the run's lock held. `wanted` is a backup to take, whatever the board holds."""
    with LockFile(layout.open_lock), tempfile.TemporaryDirectory(prefix="restore-", dir=layout.state) as name:
        folder = Path(name)
        sources = [wanted] if wanted else [layout.board, _own_backup(layout)]
        drafts = ((source, folder / str(number)) for number, source in enumerate(sources) if source)
        copies = [copy for source, draft in drafts if (copy := _repaired_copy(source, draft, notes))]
        if wanted and not copies:
            raise LanesError(f"{wanted} is not a board that can be read. Backups are in {layout.backups}.")
        best = max(copies, key=lambda copy: (copy.changes, -len(copy.faults)), default=None)
        if best and best.source == layout.board and not best.faults:
            return Restored(best.source, [], None)
        kept = _move_aside(layout)
        if not best:
            return Restored(None, [], kept)
        os.replace(best.draft, layout.board)
        return Restored(best.source, best.faults, kept)


def _own_backup(layout: Layout) -> Path | None:
    """The newest may be that of an earlier board, which a person deleted."""
    with suppress(sqlite3.Error, UnicodeDecodeError), closing(backup.connect(layout.board)) as db:
        if (own := backup.path_for(layout, db)) and own.exists():
            return own
    return backup.newest(layout)


def _repaired_copy(source: Path, draft: Path, notes: damage.NoteKinds) -> _Copy | None:
    try:
        with closing(backup.connect(source)) as db:
            # Copying fixes some faults by itself.
            faults = schema.faults(db) if schema.is_current(db, source) else []
            backup.copy(db, draft)
        with closing(backup.connect(draft)) as db:
            schema.migrate(db)
            (changes,) = db.execute("SELECT count(*) FROM history").fetchone()
            if faults := damage.faults(db, notes)[1] or faults:
                db.execute("BEGIN")
                damage.repair(db, notes)
                db.execute("COMMIT")
                if damage.faults(db, notes)[1]:
                    return None
    except (sqlite3.Error, UnicodeDecodeError) as error:
        # A full disk or a lock says nothing of the file, and must not cost the board.
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY")):
            raise LanesError(f"Cannot copy {source}: {error}. Nothing was changed.") from error
        return None
    return _Copy(source, draft, changes, faults)


def _move_aside(layout: Layout) -> Path:
    kept = Path(tempfile.mkdtemp(prefix="replaced-", dir=layout.state))
    for file in layout.state.glob(f"{layout.board.name}*"):  # with its write-ahead log
        file.rename(kept / file.name)
    return kept
