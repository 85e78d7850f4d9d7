"""Takes back a move of the target that was cut short, and touches nothing that the user made.

A killed merge leaves git's lock files, and a checkout in which some files are new, some missing and one
perhaps half written. The user may have worked there since, so `git reset --hard` would not be safe. A lock is
removed only if it dates from the move and no living git can own it. Only the paths that the move changes are
looked at. Such a file is deleted if it was written after the move began and holds the old or the new content,
or a part of it that ends on a block boundary. Any other file is the user's. The old version is then checked
out wherever a file is missing. Each step can be repeated, so a rollback may itself be killed.
"""

import os
from contextlib import suppress
from pathlib import Path

from lanes.git.command import Git, GitError, join_paths
from lanes.git.locks import may_be_held, ref_lock, remove_if_stale
from lanes.git.objects import GITLINK_MODE, Change, Entry, Objects

_CLOCK_SLACK = 0.05  # File times come from a coarser clock than ours.
_LONGEST_MOVE = 120.0
_BLOCK = 1024  # A write that is cut short ends on a multiple of this, and a person's edit rarely does.


def clear_locks(git_dir: Path, ref: str, checkout: Path | None, began: float) -> None:
    """Removes the locks of a git that was started at `began`, and is dead."""
    locks = [ref_lock(git_dir, ref)]
    if checkout:
        own_dir = Path(Git(checkout)("rev-parse", "--absolute-git-dir"))
        locks += [ref_lock(own_dir, name) for name in ("HEAD", "ORIG_HEAD", "AUTO_MERGE")]
        locks.append(own_dir / "index.lock")
    for lock in locks:
        with suppress(FileNotFoundError):
            made = lock.stat().st_mtime
            is_from_the_move = began - _CLOCK_SLACK <= made <= began + _LONGEST_MOVE
            if is_from_the_move and not (checkout and may_be_held(made, checkout)):
                remove_if_stale(lock)


def roll_back(
    git: Git, objects: Objects, old: str, new: str, tip: str, *, began: float, keep_fd: int
) -> None:
    """Undoes what a move from `old` to `new` did to the checkout. The user may since have committed `tip`."""
    old_tree = objects.tree_of(old)
    committed = {change.raw_path for change in objects.changes(old_tree, objects.tree_of(tip))}
    sparse = {line[2:] for line in git.raw("ls-files", "-t", "-z").split(b"\0") if line.startswith(b"S ")}
    changes = {
        os.fsdecode(change.raw_path): change
        for change in objects.changes(old_tree, objects.tree_of(new))
        if change.raw_path not in committed and change.raw_path not in sparse
    }
    for name, change in changes.items():
        if _was_written(git, name, change, began):
            (git.directory / name).unlink()
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (git.directory / parent).rmdir()
    added = [name for name in changes if not changes[name].old and not os.path.lexists(git.directory / name)]
    existed = [name for name in changes if changes[name].old and _is_vacant(git.directory, name)]
    for names, *args in (
        (added, "update-index", "--force-remove", "-z", "--stdin"),
        (existed, "checkout", old, "--pathspec-from-file=-", "--pathspec-file-nul"),
    ):
        if names and (done := git.run(*args, stdin=join_paths(names), keep_fd=keep_fd)).returncode:
            raise GitError(args, done.stderr.decode(errors="replace"))


def _is_vacant(top: Path, name: str) -> bool:
    """Whether a file can be written there without replacing anything."""
    parents = (top / parent for parent in Path(name).parents[:-1])
    return not os.path.lexists(top / name) and not any(up.is_symlink() or up.is_file() for up in parents)


def _was_written(git: Git, name: str, change: Change, began: float) -> bool:
    """Whether the file dates from the move or its rollback, and holds only what they were writing."""
    path = git.directory / name
    if not (path.is_symlink() or path.is_file()) or path.lstat().st_mtime < began - _CLOCK_SLACK:
        return False
    found = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
    contents = (_content(git, name, entry) for entry in (change.new, change.old) if entry)
    return any(
        content == found or (content.startswith(found) and len(found) % _BLOCK == 0) for content in contents
    )


def _content(git: Git, name: str, entry: Entry) -> bytes:
    return (
        b"" if entry.mode == GITLINK_MODE else git.raw("cat-file", "--filters", f"--path={name}", entry.oid)
    )
