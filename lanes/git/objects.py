"""Reads and writes trees and commits with no process spawned for each, since a task needs dozens."""

import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git, GitError
from lanes.git.coprocess import Coprocess
from lanes.git.loose import LooseObjects

TREE_MODE = b"40000"
FILE_MODE = b"100644"
EXECUTABLE_MODE = b"100755"
SYMLINK_MODE = b"120000"
GITLINK_MODE = b"160000"
_MOST_RECENT = 32
_ENTRY = {size: re.compile(rb"[0-7]+ [^\0]+\0.{%d}" % (size // 2), re.DOTALL) for size in (40, 64)}


class DamagedObject(GitError):
    """An object is missing, or its file is corrupt. Writing it again fixes it."""

    def __init__(self, oid: str) -> None:
        super().__init__(["cat-file"], f"object {oid} is missing or corrupt")
        self.oid = oid


class Entry(NamedTuple):
    mode: bytes
    name: bytes
    oid: str

    @classmethod
    def parse(cls, raw: bytes) -> "Entry":
        mode, _, rest = raw.partition(b" ")
        name, _, oid = rest.partition(b"\0")
        return cls(mode, name, oid.hex())

    @property
    def raw(self) -> bytes:
        return b"%s %s\0%s" % (self.mode, self.name, bytes.fromhex(self.oid))

    @property
    def is_tree(self) -> bool:
        return self.mode.lstrip(b"0") == TREE_MODE


def tree_order(raw: bytes) -> bytes:
    """What git sorts a tree's entries by."""
    mode, _, rest = raw.partition(b" ")
    name = rest.partition(b"\0")[0]
    return name + b"/" if mode.lstrip(b"0") == TREE_MODE else name


class Change(NamedTuple):
    raw_path: bytes
    old: Entry | None
    new: Entry | None

    @property
    def path(self) -> str:
        """Use it only to match and to show, since it mangles a name that is not UTF-8."""
        return self.raw_path.decode(errors="replace")


class Objects:
    def __init__(self, git_dir: Path) -> None:
        self._loose = LooseObjects(git_dir)
        self._reader = Coprocess(Git(git_dir), "--git-dir=.", "cat-file", "--batch")
        self._resolver = Coprocess(
            Git(git_dir), "--git-dir=.", "cat-file", "--batch-check=%(objectname) found"
        )
        self._recent: dict[str, bytes] = {}  # What was just written is usually read next.
        self.tree_of = lru_cache(256)(self._tree_of)
        self.entries = lru_cache(16)(self._entries)
        self.differing = lru_cache(16)(self._differing)

    def close(self) -> None:
        self._reader.close()
        self._resolver.close()

    def resolve(self, ref: str) -> str | None:
        oid, _, answer = self._resolver.request(os.fsencode(ref) + b"\n").partition(b" ")
        return oid.decode() if answer == b"found\n" else None

    def require(self, oid: str) -> None:
        """Raises DamagedObject unless the repository has it now, whatever this class remembers."""
        if not self._loose.has(oid):
            self._recent.pop(oid, None)
            self.read(oid)

    def content_of(self, entry: Entry | None) -> bytes:
        """A folder, a submodule and a missing file have none."""
        if not entry or entry.is_tree or entry.mode == GITLINK_MODE:
            return b""
        return self.read(entry.oid)

    def read(self, name: str) -> bytes:
        if recent := self._recent.get(name):
            return recent
        for _ in range(2):  # There may be a sound copy in a pack, or `git gc` may just have moved it.
            try:
                if (data := self._reader.request_object(name)) is not None:
                    return data
            except GitError as error:
                if error.killed or name not in error.stderr:
                    raise
            self._loose.set_aside_if_damaged(name)
        raise DamagedObject(name)

    def _tree_of(self, commit: str) -> str:
        return self.read(commit)[5 : 5 + len(commit)].decode()

    def _entries(self, tree: str | None) -> list[bytes]:
        """They are left unparsed, since few of them ever differ."""
        return _ENTRY[len(tree)].findall(self.read(tree)) if tree else []

    def entry(self, tree: str | None, name: bytes) -> Entry | None:
        entries = self.entries(tree)
        for key in (name, name + b"/"):
            at = bisect_left(entries, key, key=tree_order)
            if at < len(entries) and tree_order(entries[at]) == key:
                return Entry.parse(entries[at])
        return None

    def find(self, tree: str, path: str) -> Entry | None:
        found: Entry | None = Entry(TREE_MODE, b"", tree)
        for name in os.fsencode(path).split(b"/"):
            found = self.entry(found.oid, name) if found and found.is_tree else None
        return found

    def _differing(self, old: str | None, new: str | None) -> dict[bytes, tuple[Entry | None, Entry | None]]:
        """By name, the entries in which two trees differ at their top level."""
        before, after = set(self.entries(old)), set(self.entries(new))
        removed = {entry.name: entry for entry in map(Entry.parse, before - after)}
        added = {entry.name: entry for entry in map(Entry.parse, after - before)}
        return {name: (removed.get(name), added.get(name)) for name in sorted(removed.keys() | added.keys())}

    def changes(self, old: str | None, new: str | None, folder: bytes = b"") -> Iterator[Change]:
        """Every file in which two trees differ. A rename is a deletion and an addition."""
        for name, pair in self.differing(old, new).items():
            old_file, new_file = (entry if entry and not entry.is_tree else None for entry in pair)
            old_tree, new_tree = (entry.oid if entry and entry.is_tree else None for entry in pair)
            if old_file or new_file:
                yield Change(folder + name, old_file, new_file)
            if old_tree or new_tree:
                yield from self.changes(old_tree, new_tree, folder + name + b"/")

    def commit(
        self, tree: str, parents: tuple[str, ...], message: str, author: str, committer: str = ""
    ) -> str:
        moment = f"{int(time.time())} {time.strftime('%z')}"
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        lines += [f"author {author} {moment}", f"committer {committer or author} {moment}", "", message]
        return self.write(b"commit", "\n".join(lines).encode(errors="replace"), like=tree)

    def write(self, kind: bytes, content: bytes, *, like: str) -> str:
        """Stores a loose object. `like` is any ID of the repository: its length tells SHA-1 from SHA-256."""
        oid = self._loose.write(kind, content, like=like)
        if len(self._recent) >= _MOST_RECENT:
            self._recent = {}
        self._recent[oid] = content
        return oid
