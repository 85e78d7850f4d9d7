"""git's own state for one worktree: its registration, its HEAD and its index.

An agent may do anything to these: commit, switch branch, stage files, leave a rebase half done, or delete
the `.git` file. None of it is trusted. `save_index` keeps the index before the agent starts, and `restore`
puts everything back, so that the files alone say what the agent did.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git, GitError, join_paths, split_paths
from lanes.git.coprocess import Coprocess
from lanes.lane.worktree.leftovers import remove
from lanes.model.layout import Layout
from lanes.process.files import LockFile, private_dir, write_whole

LOCK_REASON = "in use by lanes"
_SAVED_INDEX = "index.lanes"
# Anything else in a worktree's git dir is a lock, or the state of a merge or rebase left half done.
_LASTING = {
    *("HEAD", "commondir", "gitdir", "locked", "index", _SAVED_INDEX),
    *("config.worktree", "info", "modules", "reftable"),
}
_NO_REFLOG = ("-c", "core.logAllRefUpdates=false")


class Staged(NamedTuple):
    """What an agent did to the index that the files do not show."""

    added: list[str]  # These may be ignored files that it added by force.
    untracked: list[str]  # It ran `git rm --cached` on these, and they are now ignored.
    hidden: frozenset[str] = frozenset()  # `git sparse-checkout` removed these, which is no deletion.


class GitState:
    def __init__(self, layout: Layout, git: Git, notes: Path) -> None:
        self._layout = layout
        self._git = git
        self._top = git.directory
        self._notes = notes
        self._refs = Coprocess(git, *_NO_REFLOG, "update-ref", "--no-deref", "--stdin")
        self._link = b""  # The content of the worktree's .git file.
        self._folder: Path | None = None

    @property
    def folder(self) -> Path:
        """The worktree's own git dir, inside the repository's."""
        assert self._folder
        return self._folder

    @property
    def is_attached(self) -> bool:
        return self._folder is not None and self._folder.is_dir() and self._top.is_dir()

    def close(self) -> None:
        self._refs.close()

    def attach(self) -> bool:
        """Finds the worktree as an earlier worker left it. Returns False if there is none."""
        self._folder = None
        with suppress(OSError):
            self._link = (self._notes / "link").read_bytes()
            folder = self._top / os.fsdecode(self._link.removeprefix(b"gitdir: ").rstrip(b"\n"))
            # git gives a pruned worktree's name to the next one, so the folder may now be another's.
            owner = folder / os.fsdecode((folder / "gitdir").read_bytes().rstrip(b"\n"))
            if (folder / "commondir").exists() and self._top.samefile(os.path.normpath(owner.parent)):
                self._folder = folder
        return self._folder is not None

    def forget(self) -> None:
        """From now on `attach` finds no worktree, in this process or any other."""
        self._folder = None
        (self._notes / "link").unlink(missing_ok=True)

    def create(self, head: str) -> None:
        """Registers a new worktree, which has no files yet."""
        options = ("--force", "--force", "--detach", "--no-checkout", "--lock", "--reason", LOCK_REASON)
        with LockFile(self._layout.worktrees_lock):
            repository = Git(self._layout.git_dir)
            repository(*_NO_REFLOG, "--git-dir=.", "worktree", "add", *options, str(self._top), head)
        write_whole(private_dir(self._notes) / "link", (self._top / ".git").read_bytes())
        if self.attach() and self._sparse_patterns.exists():
            shutil.copy(self._sparse_patterns, self._notes / self._sparse_patterns.name)

    def set_ref(self, name: str, commit: str) -> None:
        request = f"start\nupdate {name} {commit}\ncommit\n".encode()
        try:
            self._refs.request(request, lines=2)
        except GitError:
            # Only this worker writes that ref, so a lock on it was left by a dead worker.
            folder = self.folder if name == "HEAD" else self._layout.git_dir
            (folder / f"{name}.lock").unlink(missing_ok=True)
            self._refs.request(request, lines=2)

    def save_index(self) -> None:
        """git replaces the index file and never edits it, so a hard link keeps the present version."""
        saved = self.folder / _SAVED_INDEX
        saved.unlink(missing_ok=True)
        try:
            os.link(self.folder / "index", saved)
        except OSError:
            shutil.copy2(self.folder / "index", saved)

    def restore(self, head: str, tree: str | None = None) -> tuple[str | None, Staged]:
        """Brings back the saved index, and puts HEAD at `head`.

        Given the tree of the saved index, it returns where HEAD had been moved to, and what had been staged.
        """
        folder, link = self.folder, self._top / ".git"
        if not link.is_file() or link.read_bytes() != self._link:
            remove(link)
            private_dir(self._top)
            link.write_bytes(self._link)
        for name in set(os.listdir(folder)) - _LASTING:
            if not name.startswith("sharedindex."):
                remove(folder / name)
        moved_to, staged = None, Staged([], [])
        saved, index = folder / _SAVED_INDEX, folder / "index"
        if saved.exists() and not (index.exists() and saved.samefile(index)):
            if tree:
                staged = self._staged(tree)
            saved.replace(index)
            self._restore_sparse_patterns()
        saved.unlink(missing_ok=True)
        if (folder / "HEAD").read_bytes() != f"{head}\n".encode():
            moved_to = self._git.ask("rev-parse", "-q", "--verify", "HEAD") if tree else None
            self.set_ref("HEAD", head)
        return None if moved_to == head else moved_to, staged

    @property
    def _sparse_patterns(self) -> Path:
        return self.folder / "info/sparse-checkout"

    def _restore_sparse_patterns(self) -> None:
        if (original := self._notes / self._sparse_patterns.name).exists():
            shutil.copy(original, self._sparse_patterns)
        else:
            self._sparse_patterns.unlink(missing_ok=True)

    def _staged(self, tree: str) -> Staged:
        git = self._git
        listing = ("diff-index", "--cached", "--name-status", "--no-renames", "-z", tree)
        fields = split_paths(git.run(*listing).stdout)
        changes = list(zip(fields[::2], fields[1::2], strict=False))
        gone = [path for kind, path in changes if kind == "D" and os.path.lexists(self._top / path)]
        ignored = b""
        # An index that was lost or emptied says nothing about single files.
        if gone and git.ask("ls-files"):
            ask = ("check-ignore", "--no-index", "-z", "--stdin")
            ignored = git.run(*ask, stdin=join_paths(gone), env={"GIT_LITERAL_PATHSPECS": "0"}).stdout
        flags = split_paths(git.run("ls-files", "-z", "-t").stdout) if self._sparse_patterns.exists() else []
        hidden = frozenset(line[2:] for line in flags if line[0] == "S")
        return Staged([path for kind, path in changes if kind == "A"], split_paths(ignored), hidden)
