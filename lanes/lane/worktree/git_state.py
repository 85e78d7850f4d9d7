"""git's own state for one worktree: its registration, its HEAD and its index.

An agent may do anything to these: commit, switch branch, stage files, leave a rebase half done, or delete
the `.git` file. None of it is trusted. `save_index` keeps the index before the agent starts, and `restore`
puts everything back, so that the files alone say what the agent did. `rebuild` needs no saved index.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git, GitError, join_paths, split_paths
from lanes.git.coprocess import Coprocess
from lanes.git.locks import ref_lock, remove_if_still
from lanes.lane.worktree.leftovers import own_folder, remove
from lanes.lane.worktree.registration import (
    NO_REFLOG,
    linked_folder,
    owner_of,
    register,
    remove_broken_worktrees,
    write_link,
)
from lanes.model.layout import Layout
from lanes.process.files import write_whole

_SAVED_INDEX = "index.lanes"
# Anything else in a worktree's git dir is a lock, or the state of a merge or rebase left half done.
_LASTING = {
    *("HEAD", "commondir", "gitdir", "locked", "index", _SAVED_INDEX),
    *("config.worktree", "info", "modules", "reftable"),
}
_FILE_MODES = {"100644", "100755"}


class Staged(NamedTuple):
    """What an agent did to the index that the files do not show."""

    added: Sequence[str] = ()  # These may be ignored files that it added by force.
    untracked: Sequence[str] = ()  # It ran `git rm --cached` on these, and they are now ignored.
    modified: Sequence[str] = ()  # It may have run `git add --renormalize` on these.
    executable: Sequence[tuple[str, bool]] = ()  # It may have run `git add --chmod` on these.
    hidden: frozenset[str] = frozenset()  # `git sparse-checkout` removed these, which is no deletion.

    def plus(self, other: "Staged") -> "Staged":
        return Staged(
            (*self.added, *other.added),
            (*self.untracked, *other.untracked),
            (*self.modified, *other.modified),
            (*self.executable, *other.executable),
            self.hidden | other.hidden,
        )


class GitState:
    def __init__(self, layout: Layout, git: Git, notes: Path) -> None:
        self._layout = layout
        self._git = git
        self._top = git.directory
        self._notes = notes
        self._refs = Coprocess(git, *NO_REFLOG, "update-ref", "--no-deref", "--stdin")
        self._link = b""  # The content of the worktree's .git file.
        self._folder: Path | None = None

    @property
    def folder(self) -> Path:
        """The worktree's own git dir, inside the repository's."""
        assert self._folder
        return self._folder

    @property
    def is_attached(self) -> bool:
        return self._folder is not None and self._folder.is_dir() and self._has_link()

    def is_damaged(self) -> bool:
        """Whether git would fail in the worktree."""
        if not self.is_attached or not (self.folder / "index").exists() or any(self.folder.glob("*.lock")):
            return True
        return self._git.run("diff-index", "--cached", "--quiet", "HEAD").returncode not in (0, 1)

    def close(self) -> None:
        self._refs.close()

    def attach(self) -> bool:
        """Finds the worktree as an earlier worker left it. Returns False if there is none."""
        self._folder = None
        with suppress(OSError, ValueError):
            self._link = (self._notes / "link").read_bytes()
            folder = linked_folder(self._top, self._link)
            # git gives a pruned worktree's name to the next one, so the folder may now be another's.
            if (folder / "commondir").exists() and (owner := owner_of(folder)) and self._top.samefile(owner):
                self._folder = folder
        return self._folder is not None

    def forget(self) -> None:
        """From now on `attach` finds no worktree, in this process or any other."""
        self._folder = None
        remove(own_folder(self._notes) / "link")
        remove_broken_worktrees(self._layout, self._top)

    def create(self, head: str) -> None:
        """Registers the worktree anew. It has no index yet."""
        self.close()
        remove(own_folder(self._notes) / "link")
        write_whole(self._notes / "link", register(self._layout, self._top, head, self._notes))
        if self.attach() and self._sparse_patterns.exists():
            shutil.copy(self._sparse_patterns, self._notes / self._sparse_patterns.name)

    def set_ref(self, name: str, commit: str) -> None:
        request = f"start\nupdate {name} {commit}\ncommit\n".encode()
        try:
            self._refs.request(request, lines=2)
        except GitError:
            # Only this worker writes that ref, so a lock that stays was left by a dead worker.
            remove_if_still(ref_lock(self.folder if name == "HEAD" else self._layout.git_dir, name))
            self._refs.request(request, lines=2)

    def delete_ref(self, name: str) -> None:
        with suppress(GitError):  # `git gc` may hold the lock. The ref is then deleted after its next use.
            self._refs.request(f"start\ndelete {name}\ncommit\n".encode(), lines=2)

    def save_index(self) -> None:
        """git replaces the index file and never edits it, so a hard link keeps the present version."""
        saved = self.folder / _SAVED_INDEX
        saved.unlink(missing_ok=True)
        try:
            os.link(self.folder / "index", saved)
        except OSError:
            shutil.copy2(self.folder / "index", saved)

    def restore(self, head: str, tree: str | None = None, own_ref: str | None = None) -> Staged:
        """Brings back the saved index, and puts HEAD at `head`.

        Given the tree of the saved index, it returns what had been staged. `own_ref` keeps a HEAD that moved.
        """
        folder, staged = self.folder, Staged()
        if not self._has_link():
            write_link(self._top, self._link)
        for name in set(os.listdir(folder)) - _LASTING:
            if not name.startswith("sharedindex."):
                remove(folder / name)
        saved, index = folder / _SAVED_INDEX, folder / "index"
        if saved.exists() and not (index.exists() and saved.samefile(index)):
            if tree:
                staged = self._staged(tree)
            saved.replace(index)
            self._restore_sparse_patterns()
        saved.unlink(missing_ok=True)
        if (folder / "HEAD").read_bytes() != f"{head}\n".encode():
            moved_to = self._git.ask("rev-parse", "-q", "--verify", "HEAD^{commit}") if own_ref else None
            if own_ref and moved_to and moved_to != head:
                self.set_ref(own_ref, moved_to)
            self.set_ref("HEAD", head)
        return staged

    def rebuild(self, head: str, tree: str, own_ref: str) -> Staged:
        """As `restore`, but it needs only the files: it makes a new index, and if need be a new git dir."""
        self.close()
        staged = Staged()
        if self.attach():
            with suppress(OSError, GitError):
                write_link(self._top, self._link)
                staged = self._staged(tree)
                self.restore(head, own_ref=own_ref)
                self._new_index(tree)
                return staged
        self.create(head)
        self._new_index(tree)
        return staged

    def _new_index(self, tree: str) -> None:
        remove(self.folder / "index")
        self._git("read-tree", tree)
        self._git.run("update-index", "-q", "--refresh")
        if self._sparse_patterns.exists():  # Or else the files outside it would look deleted.
            self._git.run("sparse-checkout", "reapply")

    def _has_link(self) -> bool:
        with suppress(OSError):
            return not self._top.is_symlink() and (self._top / ".git").read_bytes() == self._link
        return False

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
        fields = split_paths(git.run("diff-index", "--cached", "--no-renames", "-z", tree).stdout)
        changes = [(*head[1:].split(), path) for head, path in zip(fields[::2], fields[1::2], strict=False)]
        gone = [path for *_, kind, path in changes if kind == "D" and os.path.lexists(self._top / path)]
        ignored = b""
        # An index that was lost or emptied says nothing about single files.
        if gone and git.ask("ls-files"):
            ask = ("check-ignore", "--no-index", "-z", "--stdin")
            ignored = git.run(*ask, stdin=join_paths(gone), env={"GIT_LITERAL_PATHSPECS": "0"}).stdout
        flags = split_paths(git.run("ls-files", "-z", "-t").stdout) if self._sparse_patterns.exists() else []
        return Staged(
            added=[path for *_, kind, path in changes if kind == "A"],
            untracked=split_paths(ignored),
            modified=[path for *_, kind, path in changes if kind == "M"],
            executable=[
                (path, new == "100755") for old, new, *_, path in changes if old != new and new in _FILE_MODES
            ],
            hidden=frozenset(line[2:] for line in flags if line[0] == "S"),
        )
