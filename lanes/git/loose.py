"""Stores objects as loose files, which saves starting git for each. Unusual settings leave that to git."""

import hashlib
import os
import threading
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lanes.git.command import Git, GitError

# With one of these set, git flushes an object, opens it to a group, or notes a second ID for it.
_LEFT_TO_GIT = r"^(core\.(fsync|fsyncobjectfiles|sharedrepository)|extensions\.compatobjectformat)$"
_TRIES = 5  # `git gc --prune=now` removes empty folders, and files that are still being written.


class LooseObjects:
    def __init__(self, git_dir: Path) -> None:
        self._git = Git(git_dir)
        self._folder = git_dir / "objects"

    def write(self, kind: bytes, content: bytes, *, like: str) -> str:
        data = b"%s %d\0%s" % (kind, len(content), content)
        oid = object_id(data, like=like)
        # A sound file is never replaced, since a power cut could then empty it.
        with suppress(OSError):
            if not self.set_aside_if_damaged(oid):
                os.utime(self._path(oid))
                return oid
        for _ in range(_TRIES - 1):
            with suppress(FileNotFoundError, GitError):
                return self._store(oid, data)
        return self._store(oid, data)

    def has(self, oid: str) -> bool:
        return os.path.exists(self._path(oid))

    def set_aside_if_damaged(self, oid: str) -> bool:
        """git takes any file of the right name for the object, and would never write it again.

        The new name is that of an unfinished object, which git ignores and in time collects.
        """
        path = self._path(oid)
        try:
            with open(path, "rb") as file, suppress(zlib.error):
                if object_id(zlib.decompress(file.read()), like=oid) == oid:
                    return False
            os.replace(path, f"{self._folder}/{oid[:2]}/tmp_obj_damaged_{oid[2:]}")
        except OSError:
            return False
        return True

    @cached_property
    def _is_left_to_git(self) -> bool:
        return self._git.ask("--git-dir=.", "config", "--get-regexp", _LEFT_TO_GIT) is not None

    def _path(self, oid: str) -> str:
        return f"{self._folder}/{oid[:2]}/{oid[2:]}"

    def _store(self, oid: str, data: bytes) -> str:
        if self._is_left_to_git:
            header, _, content = data.partition(b"\0")
            options = ("-w", "--literally", "--stdin", "-t", header.split()[0].decode())
            return self._git("--git-dir=.", "hash-object", *options, stdin=content)
        folder = f"{self._folder}/{oid[:2]}"
        with suppress(FileExistsError):
            os.mkdir(folder)
        draft = f"{folder}/tmp_obj_{os.getpid()}_{threading.get_ident()}_{oid[2:12]}"
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o444), "wb") as file:
                file.write(zlib.compress(data, 1))
            os.replace(draft, self._path(oid))
        except OSError:
            with suppress(OSError):
                os.unlink(draft)
            raise
        return oid


def object_id(data: bytes, *, like: str) -> str:
    return hashlib.new("sha1" if len(like) == 40 else "sha256", data).hexdigest()
