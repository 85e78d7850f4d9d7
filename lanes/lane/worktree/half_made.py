"""Removes what a killed `git worktree add` leaves, which would fail the user's `git fsck` and `git gc`."""

from contextlib import suppress
from pathlib import Path

from lanes.lane.worktree.git_state import LOCK_REASON
from lanes.lane.worktree.leftovers import remove
from lanes.model.layout import Layout
from lanes.process.files import LockFile


def remove_half_made_worktrees(layout: Layout) -> None:
    with LockFile(layout.worktrees_lock):
        for admin in layout.git_dir.glob("worktrees/*"):
            # git writes the lock first, then a HEAD of zeros, then commondir, and last the real HEAD.
            if _read(admin / "locked") == LOCK_REASON and not (
                _read(admin / "commondir") and _has_head(admin)
            ):
                remove(admin)


def _has_head(admin: Path) -> bool:
    head = _read(admin / "HEAD")
    return not head or bool(head.strip("0"))  # one that an agent removed is for its lane to restore


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""
