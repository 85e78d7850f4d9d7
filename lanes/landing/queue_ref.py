"""Keeps the merge queue's commits from `git gc --prune=now`, in the reflog of one ref."""

from contextlib import suppress
from pathlib import Path

from lanes.git.command import Git, GitError
from lanes.git.coprocess import Coprocess
from lanes.git.locks import clear_deletion_lock, clear_ref_lock
from lanes.git.objects import Objects
from lanes.git.pruning import secure

_REF = "refs/lanes/queue"


class QueueRef:
    def __init__(self, git_dir: Path, objects: Objects) -> None:
        self._git_dir = git_dir
        self._objects = objects
        self._refs = Coprocess(Git(git_dir), "--git-dir=.", "update-ref", "--create-reflog", "--stdin")
        self._is_used = False

    def keep(self, commit: str, parent: str) -> None:
        """After a GitError, the commit has to be made again."""
        self._is_used = True
        try:
            self._send(f"update {_REF} {commit}")
            secure(self._git_dir, self._objects, commit, parent)
        except GitError:
            self.clear()
            raise

    def clear(self) -> None:
        """A reflog that names a lost object makes the user's own `git gc` and `git fsck` fail."""
        clear_deletion_lock(self._git_dir)
        with suppress(GitError):  # `git gc` may hold the lock. The next run then deletes it.
            self._send(f"delete {_REF}")

    def close(self) -> None:
        if self._is_used:
            self.clear()
        self._refs.close()

    def _send(self, command: str) -> None:
        request = f"start\n{command}\ncommit\n".encode()
        try:
            self._refs.request(request, lines=2)
        except GitError:
            clear_ref_lock(self._git_dir, _REF)
            self._refs.request(request, lines=2)
