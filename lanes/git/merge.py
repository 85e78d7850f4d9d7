"""Applies the change between two trees to a third, without a worktree.

If the two sides changed different files, the merge needs no look at their content. It is then done here, by
copying one side's changes into the other's tree, folder by folder. Otherwise `git merge-tree` does it.
"""

import os
import re
from bisect import insort
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from lanes.git.additions import KeepBoth, is_growing, keep_both_blocks
from lanes.git.command import Git, GitError
from lanes.git.objects import EXECUTABLE_MODE, Entry, Objects, tree_order

# What git adds to the name of a file that is a folder on the other side.
DISPLACED = re.compile(r"~([0-9a-f]{40}|[0-9a-f]{64})$")
_NOBODY = "lanes <lanes@localhost>"
_NOT_OF_CONTENT = re.compile(rb"\0CONFLICT \((?!contents?\)|add/add\))")


class Merged(NamedTuple):
    tree: str  # with markers in the files that conflict
    conflicts: tuple[str, ...] = ()
    kept_both: tuple[str, ...] = ()  # Both sides added lines at one place in these, which would conflict.


class _Outcome(NamedTuple):
    tree: str
    modes: dict[bytes, list[bytes]]  # for each file that conflicts: its mode in each tree that has it
    is_clean: bool
    only_content: bool  # No conflict is over a name, a deletion or a file's kind.


class _Overlap(Exception):
    """Both sides changed one file."""


def merge_trees(
    git: Git, objects: Objects, base: str, ours: str, theirs: str, keep_both: KeepBoth | None = None
) -> Merged:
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
    keep_both = keep_both if keep_both and keep_both.settings.keep_both else None
    outcome = _merge_tree(git, sides, *(("-c", "merge.conflictStyle=diff3") if keep_both else ()))
    resolved = dict(_resolve_additions(git, objects, outcome, sides, keep_both)) if keep_both else {}
    if keep_both and resolved.keys() != outcome.modes.keys():
        outcome = _merge_tree(git, sides)  # An agent gets the markers in the user's own style.
    tree = outcome.tree
    for raw_path, blob in resolved.items():
        tree = with_blob(objects, tree, raw_path, blob)
    left = [
        DISPLACED.sub("", path.decode(errors="replace")) for path in outcome.modes if path not in resolved
    ]
    if not (outcome.is_clean or outcome.modes):  # A conflict over where a folder went names no file.
        left = ["a renamed folder"]
    return Merged(tree, tuple(dict.fromkeys(left)), tuple(path.decode(errors="replace") for path in resolved))


def _merge_tree(git: Git, sides: list[str], *options: str) -> _Outcome:
    args = (*options, "merge-tree", "--write-tree", "-z", *sides)
    done = git.run(*args)
    if done.returncode not in (0, 1) or not done.stdout:
        raise GitError(args, done.stderr.decode(errors="replace"))
    listing, _, messages = done.stdout.partition(b"\0\0")
    tree, *files = filter(None, listing.split(b"\0"))
    modes: dict[bytes, list[bytes]] = {}
    for details, _, path in (file.partition(b"\t") for file in files):
        modes.setdefault(path, []).append(details.split()[0])
    return _Outcome(tree.decode(), modes, not done.returncode, not _NOT_OF_CONTENT.search(messages))


def _resolve_additions(
    git: Git, objects: Objects, outcome: _Outcome, sides: list[str], keep_both: KeepBoth
) -> Iterator[tuple[bytes, str]]:
    """Yields each file in which both sides can be kept, with its new blob."""
    if not outcome.only_content:
        return
    for raw_path, modes in outcome.modes.items():
        path, is_new = os.fsdecode(raw_path), len(modes) < 3
        if keep_both.allows(path, executable=EXECUTABLE_MODE in modes) and (not is_new or is_growing(path)):
            marked = objects.content_of(objects.find(outcome.tree, path))
            unlanded = partial(_never_landed, git, objects, keep_both.commits, path)
            content = keep_both_blocks(
                marked,
                sides[0],
                sides[1],
                is_new=is_new,
                has_failed=keep_both.has_failed,
                never_landed=unlanded,
            )
            if content is not None:
                yield raw_path, objects.write(b"blob", content, like=outcome.tree)


def _never_landed(
    git: Git, objects: Objects, commits: tuple[str, str] | None, path: str, text: bytes
) -> bool:
    """Whether the file had none of these lines when the work's base left the target."""
    if not (commits and (fork := git.ask("merge-base", *commits))):
        return False
    landed = objects.content_of(objects.find(objects.tree_of(fork), path)).splitlines()
    lines = set(filter(bytes.strip, text.splitlines()))
    return bool(lines) and lines.isdisjoint(landed)


def with_blob(objects: Objects, tree: str, path: bytes, blob: str) -> str:
    """The tree must have a file at that path."""
    name, _, rest = path.partition(b"/")
    old = objects.entry(tree, name)
    assert old
    new = Entry(old.mode, name, with_blob(objects, old.oid, rest, blob) if rest else blob)
    entries = list(objects.entries(tree))
    entries[entries.index(old.raw)] = new.raw
    return objects.write(b"tree", b"".join(entries), like=tree)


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
