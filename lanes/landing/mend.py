"""Takes back a move of the target that was cut short, and touches nothing that the user made."""

import os
import time
from contextlib import suppress
from pathlib import Path

from lanes.git.command import Git, join_paths
from lanes.git.objects import GITLINK_MODE, Change, Objects
from lanes.model.layout import Layout

_CLOCK_SLACK = 0.05  # file times come from a coarser clock
_LONGEST_MOVE = 120.0
_SETTLE = 1.0


def mend(
    layout: Layout,
    objects: Objects,
    ref: str,
    checkout: Path | None,
    began: float,
    undo: tuple[str, str] | None,
    *,
    killed: bool,
) -> None:
    """`undo` is the old and the new commit, if the target is still at the old one."""
    locks = [layout.git_dir / f"{ref}.lock"]
    if checkout:
        own_dir = Path(Git(checkout)("rev-parse", "--absolute-git-dir"))
        locks += [own_dir / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD", "AUTO_MERGE")]
    for lock in locks if killed else ():
        _remove_if_ours(lock, began)
    if checkout and undo:
        _roll_back(Git(checkout), objects, began, *undo)


def _remove_if_ours(lock: Path, began: float) -> None:
    """A lock that was made during the move, and that nobody has touched since, is the dead git's."""
    with suppress(FileNotFoundError):
        made = lock.stat().st_mtime
        if began - _CLOCK_SLACK <= made <= began + _LONGEST_MOVE:
            time.sleep(max(0.0, min(_SETTLE, made + _SETTLE - time.time())))
            if lock.stat().st_mtime == made:
                lock.unlink()


def _roll_back(git: Git, objects: Objects, began: float, old: str, new: str) -> None:
    changes = objects.changes(objects.tree_of(old), objects.tree_of(new))
    ours = [change for change in changes if _is_ours(git, change, began)]
    for change in ours:
        (git.directory / os.fsdecode(change.raw_path)).unlink(missing_ok=True)
    if added := [os.fsdecode(change.raw_path) for change in ours if not change.old]:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(added))
    if existed := [os.fsdecode(change.raw_path) for change in ours if change.old]:
        git("checkout", old, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=join_paths(existed))


def _is_ours(git: Git, change: Change, began: float) -> bool:
    """Whether the file is gone, or was written during the move and holds the start of its new content."""
    name = os.fsdecode(change.raw_path)
    path = git.directory / name
    if not os.path.lexists(path):
        return not path.parent.is_file()
    if not change.new or change.new.mode == GITLINK_MODE or path.lstat().st_mtime < began - _CLOCK_SLACK:
        return False
    content = git.raw("cat-file", "--filters", f"--path={name}", change.new.oid)
    if path.is_symlink():
        return content == os.fsencode(path.readlink())
    return path.is_file() and content.startswith(path.read_bytes())
