"""The lock files that a killed git leaves."""

import time
from contextlib import suppress
from pathlib import Path

_SETTLE = 1.0


def ref_lock(git_dir: Path, ref: str) -> Path:
    """With reftable, one lock guards all the refs of a git dir."""
    tables = git_dir / "reftable"
    return tables / "tables.list.lock" if tables.is_dir() else git_dir / f"{ref}.lock"


def remove_if_still(lock: Path) -> None:
    """Removes one of git's locks, unless it is released or touched within its first second."""
    with suppress(FileNotFoundError):
        made = lock.stat().st_mtime
        time.sleep(max(0.0, min(_SETTLE, made + _SETTLE - time.time())))
        if lock.stat().st_mtime == made:
            lock.unlink()
