"""Makes sure that a new commit survives `git gc --prune=now`.

gc first lists what the refs reach, and then deletes every other loose object, however young. So even a commit
that has a ref can lose its objects, to a gc that began before the ref was set. That gc deletes no new pack.
"""

import time
from contextlib import suppress
from math import inf
from pathlib import Path

from lanes.git.command import Git
from lanes.git.objects import GITLINK_MODE, DamagedObject, Objects
from lanes.model.attempts import RECEIVED_REFS

_SOUND = ("--branches", f"--glob={RECEIVED_REFS}")
_JUST_NOW = 2.0
_RECENT = 3600.0  # How long after a gc a commit may still be built on one that it took.


def secure(git_dir: Path, objects: Objects, commit: str, parent: str) -> None:
    """Call this once a ref holds the commit. After a GitError, its objects have to be written again."""
    if not pack_if_collecting(git_dir, commit, parent):
        objects.require(commit)
        _require_tree(objects, objects.tree_of(parent), objects.tree_of(commit))


def pack_if_collecting(git_dir: Path, commit: str, parent: str | None = None) -> bool:
    """If a gc is running, packs what the commit adds to its parent or to the branches, and returns True."""
    if not (git_dir / "gc.pid").exists():
        return False
    if listing := _list_objects(git_dir, commit, (parent,) if parent else _SOUND):
        pack = ("--git-dir=.", "pack-objects", "-q", "--window=0", "objects/pack/pack")
        Git(git_dir)(*pack, stdin=listing)
    return True


def require_history(git_dir: Path, commit: str) -> None:
    """Work on a commit whose parent was pruned would put a broken history under a ref."""
    if _seconds_since_gc(git_dir) < _RECENT:
        _list_objects(git_dir, commit, _SOUND)


def is_collecting(git_dir: Path) -> bool:
    """Whether a gc is running, or has only just ended."""
    return (git_dir / "gc.pid").exists() or _seconds_since_gc(git_dir) < _JUST_NOW


def _seconds_since_gc(git_dir: Path) -> float:
    with suppress(FileNotFoundError):
        return time.time() - (git_dir / "objects/info/packs").stat().st_mtime  # gc writes it.
    return inf


def _list_objects(git_dir: Path, commit: str, since: tuple[str, ...]) -> bytes:
    walk = ("rev-list", "--objects", "--missing=allow-promisor", f"{commit}^0", "--not", *since, "--")
    if (done := Git(git_dir).run("--git-dir=.", *walk)).returncode:
        raise DamagedObject(commit)
    return done.stdout


def _require_tree(objects: Objects, old: str | None, new: str) -> None:
    objects.require(new)
    for before, after in objects.differing(old, new).values():
        if after and after.is_tree:
            _require_tree(objects, before.oid if before and before.is_tree else None, after.oid)
        elif after and after.mode != GITLINK_MODE:
            objects.require(after.oid)
