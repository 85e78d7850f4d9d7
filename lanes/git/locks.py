"""The lock files that a killed git leaves."""

import os
import time
from contextlib import suppress
from pathlib import Path

from lanes.git.command import is_own_call

_SETTLE = 1.0
_START_SLACK = 2.0  # The start times of processes are coarser than those of files.
_LONGEST_LEAD = 120.0  # from the start of a git until it takes its lock


def ref_lock(git_dir: Path, ref: str) -> Path:
    """With reftable, one lock guards all the refs of a git dir."""
    tables = git_dir / "reftable"
    return tables / "tables.list.lock" if tables.is_dir() else git_dir / f"{ref}.lock"


def remove_if_still(lock: Path, draft: Path | None = None) -> None:
    """Removes one of git's locks and its draft, unless it is released or touched within its first second."""
    with suppress(FileNotFoundError):
        made = lock.stat().st_mtime
        time.sleep(max(0.0, min(_SETTLE, made + _SETTLE - time.time())))
        if lock.stat().st_mtime == made:
            if draft:
                draft.unlink(missing_ok=True)
            lock.unlink()


def clear_deletion_lock(git_dir: Path) -> None:
    """git takes this lock to delete any ref. While a dead git's stays, the user cannot delete a branch."""
    lock = git_dir / "packed-refs.lock"
    with suppress(FileNotFoundError):
        if not may_be_held(lock.stat().st_mtime):
            remove_if_still(lock, git_dir / "packed-refs.new")


def may_be_held(made: float, checkout: Path | None = None) -> bool:
    """Whether a git of the user's may own a lock of that age. Given a checkout, only a git in it counts.

    `git commit -a` holds a lock, untouched and not even open, for as long as the user's editor is up.
    """
    import psutil  # It is slow to load.

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if (
                process.name() == "git"
                and made - _LONGEST_LEAD < process.create_time() < made + _START_SLACK
                and process.status() != psutil.STATUS_ZOMBIE
                and not (process.ppid() == os.getpid() or is_own_call(process.cmdline()))
                and (not checkout or checkout.samefile(process.cwd()))
            ):
                return True
    return False
