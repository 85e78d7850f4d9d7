"""Makes the tree of a small change without the index, which git would read and write whole, twice.

A long-lived `git hash-object` stores each file, and the trees above the files are rewritten in this process.
That saves two git processes a task. In a repository of 5,000 files, it takes 10 to 20% off the CPU time of a
run whose tasks change 4 to 8 files. It takes off about a quarter in the benchmarks of one-file tasks.
Tasks of 5 to 30 files gained nothing on average, so a larger change goes through the index.
"""

import os
import re
import stat
from bisect import insort
from contextlib import suppress

from lanes.git.command import Git
from lanes.git.coprocess import Coprocess
from lanes.git.objects import FILE_MODE, TREE_MODE, Entry, Objects, tree_order
from lanes.lane.worktree.disk import folders_above

_MOST_FILES = 8
_LARGEST = 1 << 20
# No name of these is special to git, on any file system.
_PLAIN_PATH = re.compile(r"\w[\w.+@-]*(/\w[\w.+@-]*)*", re.ASCII)


class _NotPlain(Exception):
    """The change needs what only the index knows."""


class QuickTree:
    def __init__(self, git: Git, objects: Objects) -> None:
        self._top = git.directory
        self._objects = objects
        self._hasher = Coprocess(git, "hash-object", "-w", "--stdin-paths")
        self._attributes: dict[str, tuple[int, int] | None] = {}  # The size and time, by folder.

    def close(self) -> None:
        self._hasher.close()

    def with_files(self, tree: str, paths: list[str]) -> str | None:
        """The tree with these files as they are now, or None if the change needs the index."""
        if 0 < len(paths) <= _MOST_FILES:
            with suppress(_NotPlain):
                return self._put(tree, {os.fsencode(path): self._hash(path) for path in paths}, like=tree)
        return None

    def _hash(self, path: str) -> str:
        if not _PLAIN_PATH.fullmatch(path):
            raise _NotPlain
        found = os.lstat(f"{self._top}/{path}")
        if not stat.S_ISREG(found.st_mode) or found.st_mode & stat.S_IXUSR or found.st_size > _LARGEST:
            raise _NotPlain
        with open(f"{self._top}/{path}", "rb") as file:
            if b"\r\n" in file.read():  # Whether git converts these depends on the version in the index.
                raise _NotPlain
        self._notice_attributes(path)
        return self._hasher.request(f"{path}\n".encode()).decode().strip()

    def _notice_attributes(self, path: str) -> None:
        """git caches each .gitattributes, so it is restarted when one above this path has changed."""
        for folder in ("", *folders_above(path)):
            stamp = None
            with suppress(FileNotFoundError):
                found = os.lstat(f"{self._top}/{folder}.gitattributes")
                stamp = found.st_size, found.st_ctime_ns
            if self._attributes.setdefault(folder, stamp) != stamp:
                self._attributes[folder] = stamp
                self._hasher.close()

    def _put(self, tree: str | None, blobs: dict[bytes, str], *, like: str) -> str:
        entries = list(self._objects.entries(tree))
        for name in {path.partition(b"/")[0] for path in blobs}:
            old = self._objects.entry(tree, name)
            if old:
                same_kind = old.mode == FILE_MODE if name in blobs else old.is_tree
                if not same_kind:
                    raise _NotPlain
                entries.remove(old.raw)
            if name in blobs:
                new = Entry(FILE_MODE, name, blobs[name])
            else:
                inner = {
                    path[len(name) + 1 :]: oid for path, oid in blobs.items() if path.startswith(name + b"/")
                }
                new = Entry(TREE_MODE, name, self._put(old.oid if old else None, inner, like=like))
            insort(entries, new.raw, key=tree_order)
        return self._objects.write(b"tree", b"".join(entries), like=like)
