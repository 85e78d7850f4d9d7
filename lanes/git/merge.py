"""Applies the change between two trees to a third, without a worktree.

If the two sides changed different files, the merge needs no look at their content. It is then done here, by
copying one side's changes into the other's tree, folder by folder. Otherwise `git merge-tree` does it.
"""

import re
from bisect import insort
from typing import NamedTuple

from lanes.git.command import Git, GitError
from lanes.git.objects import Objects, tree_order

# What git adds to the name of a file that is a folder on the other side.
DISPLACED = re.compile(r"~([0-9a-f]{40}|[0-9a-f]{64})$")
_NOBODY = "lanes <lanes@localhost>"


class Merged(NamedTuple):
    tree: str  # with markers in the files that conflict
    conflicts: tuple[str, ...] = ()


class _Overlap(Exception):
    """Both sides changed one file."""


def merge_trees(git: Git, objects: Objects, base: str, ours: str, theirs: str) -> Merged:
    """`git` runs in the worktree whose merge attributes apply."""
    if ours == base:
        return Merged(theirs)
    if theirs in (base, ours):
        return Merged(ours)
    try:
        return Merged(_merge_disjoint(objects, base, ours, theirs) or objects.write(b"tree", b"", like=base))
    except _Overlap:
        pass
    # merge-tree takes no explicit base before git 2.40, so it gets a history that has only this one.
    root = objects.commit(base, (), "base\n", _NOBODY)
    sides = [objects.commit(tree, (root,), "side\n", _NOBODY) for tree in (ours, theirs)]
    args = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
    done = git.run(*args)
    if done.returncode not in (0, 1) or not done.stdout:
        raise GitError(args, done.stderr.decode(errors="replace"), killed=done.returncode < 0)
    tree, *paths = filter(None, done.stdout.decode(errors="replace").split("\0"))
    paths = [DISPLACED.sub("", path) for path in paths]
    if done.returncode and not paths:  # A conflict over where a folder went names no file.
        paths = ["a renamed folder"]
    return Merged(tree, tuple(dict.fromkeys(paths)))


def _merge_disjoint(objects: Objects, base: str | None, ours: str, theirs: str) -> str | None:
    """Raises _Overlap unless the sides changed different files. None stands for the empty tree."""
    our_changes = objects.differing(base, ours)
    entries = list(objects.entries(ours))
    for name, (old, new) in objects.differing(base, theirs).items():
        if name in our_changes:
            own = our_changes[name][1]
            if not (own and new and own.is_tree and new.is_tree and (old is None or old.is_tree)):
                raise _Overlap
            inner = _merge_disjoint(objects, old.oid if old else None, own.oid, new.oid)
            old, new = own, new._replace(oid=inner) if inner else None
        if old:
            entries.remove(old.raw)
        if new:
            insort(entries, new.raw, key=tree_order)
    return objects.write(b"tree", b"".join(entries), like=ours) if entries else None
