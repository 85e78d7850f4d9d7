"""Removes the lock files that a killed git leaves, and spares those of a git that still runs."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lanes.git.command import is_own_call

if TYPE_CHECKING:
    import psutil

_STALE_AFTER = 1.0
_START_SLACK = 2.0  # The start times of processes are coarser than those of files.
_LONGEST_LEAD = 120.0  # from the start of a git until it takes its lock


def ref_lock(git_dir: Path, ref: str) -> Path:
    """With reftable, one lock guards all the refs of a git dir."""
    tables = git_dir / "reftable"
    return tables / "tables.list.lock" if tables.is_dir() else git_dir / f"{ref}.lock"


def remove_if_stale(lock: Path, draft: Path | None = None) -> None:
    """Removes one of git's locks and its draft, unless it is released or touched within its first second."""
    with suppress(FileNotFoundError):
        made = lock.stat().st_mtime
        time.sleep(max(0.0, min(_STALE_AFTER, made + _STALE_AFTER - time.time())))
        if lock.stat().st_mtime == made:
            if draft:
                draft.unlink(missing_ok=True)
            lock.unlink()


def clear_ref_lock(git_dir: Path, ref: str) -> None:
    """git refuses to write a ref for as long as the lock of a git that was killed stays on it."""
    remove_if_stale(ref_lock(git_dir, ref))


def clear_deletion_lock(git_dir: Path) -> None:
    """git takes this lock to delete any ref. While a dead git's stays, the user cannot delete a branch."""
    lock = git_dir / "packed-refs.lock"
    with suppress(FileNotFoundError):
        if not may_be_held(lock.stat().st_mtime):
            remove_if_stale(lock, git_dir / "packed-refs.new")


def may_be_held(made: float, checkout: Path | None = None) -> bool:
    """Whether a git of the user's may own a lock that was made at that time.

    `git commit -a` holds a lock, untouched and not even open, for as long as the user's editor is up.
    """

    def may_own_it(git: "psutil.Process") -> bool:
        has_started_in_time = made - _LONGEST_LEAD < git.create_time() < made + _START_SLACK
        return has_started_in_time and git.ppid() != os.getpid() and not is_own_call(git.cmdline())

    return is_git_running(may_own_it, checkout)


def is_git_running(matches: Callable[["psutil.Process"], bool], checkout: Path | None) -> bool:
    """Whether any living git matches. Given a checkout, only a git that runs in it counts."""
    import psutil  # It is slow to load.

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if (
                process.name() == "git"
                and process.status() != psutil.STATUS_ZOMBIE
                and matches(process)
                and (not checkout or checkout.samefile(process.cwd()))
            ):
                return True
    return False
