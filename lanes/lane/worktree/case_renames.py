"""Finds renames that only change case, which `git status` does not show under core.ignoreCase."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from lanes.git.command import Git, split_paths
from lanes.git.objects import Entry, Objects
from lanes.lane.worktree.disk import folders_above

_UNTRACKED_BY_EXACT_NAME = ("-c", "core.ignoreCase=false", "ls-files", "-z", "--others", "--exclude-standard")


def find_case_renames(git: Git, untracked: Collection[str] = ()) -> dict[str, str | None]:
    """By its name on the disk, each such file's name in the index, or None if that is still a file too."""
    if not (unseen := set(split_paths(git.raw(*_UNTRACKED_BY_EXACT_NAME))).difference(untracked)):
        return {}
    tracked = split_paths(git.raw("ls-files", "-z"))
    by_lower = {path.lower(): path for path in tracked}
    known = {prefix for path in tracked for prefix in _prefixes(path)}
    renames: dict[str, str | None] = {}
    for new in sorted(unseen):
        if not (old := by_lower.get(new.lower())):
            continue
        if _are_two_files(git.directory / old, git.directory / new):
            renames[new] = None
        # If the index has both Docs/ and docs/, it was the disk that put their files in one folder.
        elif any(a != b and b not in known for a, b in zip(_prefixes(old), _prefixes(new), strict=True)):
            renames[new] = old
    return renames


def undo_case_renames(git: Git) -> None:
    """A checkout cannot rename a folder that still holds ignored files, such as node_modules."""
    for new, old in find_case_renames(git).items():
        if not old:
            continue
        folder = git.directory
        for found, wanted in zip(new.split("/"), old.split("/"), strict=True):
            if found != wanted:
                with suppress(OSError):  # It was renamed for an earlier file.
                    (folder / found).rename(folder / wanted)
            folder /= wanted


def names_of_one_file(top: Path, objects: Objects, tree: str, path: str) -> list[str]:
    """The path, and the tree's other spellings of it that are the same file on a disk that ignores case."""
    folder, slash, _ = path.rpartition("/")
    inner = objects.find(tree, folder) if folder else None
    entries = map(Entry.parse, objects.entries(inner.oid if inner else tree))
    paths = (folder + slash + os.fsdecode(entry.name) for entry in entries)
    twins = [each for each in paths if each != path and each.lower() == path.lower()]
    if not (twins and os.path.lexists(top / path)):
        return [path]
    return [path, *(each for each in twins if not _are_two_files(top / each, top / path))]


def _prefixes(path: str) -> list[str]:
    return [*(folder[:-1] for folder in folders_above(path)), path]


def _are_two_files(one: Path, other: Path) -> bool:
    return os.path.lexists(one) and not os.path.samestat(one.lstat(), other.lstat())
