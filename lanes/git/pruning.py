"""Makes sure that a new commit survives `git gc --prune=now`.

gc first lists what the refs reach, and then deletes every other loose object, however young. So even a commit
that has a ref can lose its objects, to a gc that began before the ref was set. That gc deletes no new pack.
"""

from pathlib import Path

from lanes.git.command import Git
from lanes.git.objects import GITLINK_MODE, Objects


def secure(git_dir: Path, objects: Objects, commit: str, parent: str) -> None:
    """Call this once a ref holds the commit. After a GitError, its objects have to be written again."""
    if (git_dir / "gc.pid").exists():
        pack = ("--git-dir=.", "pack-objects", "-q", "--revs", "--window=0", "objects/pack/pack")
        Git(git_dir)(*pack, stdin=f"{commit}\n^{parent}\n".encode())
    else:
        objects.require(commit)
        _require_tree(objects, objects.tree_of(parent), objects.tree_of(commit))


def _require_tree(objects: Objects, old: str | None, new: str) -> None:
    objects.require(new)
    for before, after in objects.differing(old, new).values():
        if after and after.is_tree:
            _require_tree(objects, before.oid if before and before.is_tree else None, after.oid)
        elif after and after.mode != GITLINK_MODE:
            objects.require(after.oid)
