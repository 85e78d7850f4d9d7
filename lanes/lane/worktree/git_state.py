"""git's own state for one worktree: its registration, its HEAD and its index.

Only lanes' own git uses these. Any other program gets copies, in the lane's private repository, and may do
anything to those: commit, switch branch, stage files, leave a rebase half done, or delete the `.git` file.
The files alone say what an agent did. `take_back` reads from the copies the little that files cannot show.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git, GitError, join_paths, split_paths
from lanes.git.coprocess import Coprocess
from lanes.git.locks import clear_deletion_lock, clear_ref_lock
from lanes.git.pruning import pack_if_collecting
from lanes.lane.worktree.disk import own_folder, remove
from lanes.lane.worktree.private.files import read_file
from lanes.lane.worktree.private.repository import PrivateRepository
from lanes.lane.worktree.registration import (
    NO_REFLOG,
    linked_folder,
    owner_of,
    register,
    remove_broken_worktrees,
    write_link,
)
from lanes.model.attempts import HEAD_REFS
from lanes.model.layout import Layout
from lanes.process.files import lies_inside, write_whole

_SAVED_INDEX = "index.lanes"  # Release 0.1 let the agent use this git dir, and kept its own index here.
# Anything else in a worktree's git dir is a lock, or the state of a merge or rebase left half done.
_LASTING = {
    *("HEAD", "commondir", "gitdir", "locked", "index", _SAVED_INDEX),
    *("config.worktree", "info", "modules", "reftable"),
}
_FILE_MODES = {"100644", "100755"}


class Staged(NamedTuple):
    """What an agent did in git that the files do not show."""

    added: Sequence[str] = ()  # These may be ignored files that it added by force.
    untracked: Sequence[str] = ()  # It ran `git rm --cached` on these, and they are now ignored.
    modified: Sequence[str] = ()  # It may have run `git add --renormalize` on these.
    executable: Sequence[tuple[str, bool]] = ()  # It may have run `git add --chmod` on these.
    hidden: frozenset[str] = frozenset()  # `git sparse-checkout` removed these, which is no deletion.
    commits: Sequence[tuple[str, str]] = ()  # Its own, each with the ref that now keeps it.

    def plus(self, other: "Staged") -> "Staged":
        return Staged(
            (*self.added, *other.added),
            (*self.untracked, *other.untracked),
            (*self.modified, *other.modified),
            (*self.executable, *other.executable),
            self.hidden | other.hidden,
            (*self.commits, *other.commits),
        )


class GitState:
    def __init__(self, layout: Layout, git: Git, notes: Path, private: PrivateRepository) -> None:
        self._layout = layout
        self._git = git
        self._top = git.directory
        self._notes = notes
        self._refs = Coprocess(git, *NO_REFLOG, "update-ref", "--no-deref", "--stdin")
        self._private = private
        self._link = b""  # What a .git file would say to name this git dir.
        self._folder: Path | None = None
        self._head = ""
        git.aim_at(notes / "not-registered", self._top)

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
        if self._private.is_damaged():
            return True
        return self._git.run("diff-index", "--cached", "--quiet", "HEAD").returncode not in (0, 1)

    def close(self) -> None:
        self._refs.close()
        self._private.close()

    def attach(self) -> bool:
        """Finds the worktree as an earlier worker left it. Returns False if there is none."""
        self._folder = None
        with suppress(OSError, ValueError):
            self._link = (self._notes / "link").read_bytes()
            folder = linked_folder(self._top, self._link)
            # git gives a pruned worktree's name to the next one, so the folder may now be another's.
            if (folder / "commondir").exists() and (owner := owner_of(folder)) and self._top.samefile(owner):
                self._folder = folder
                self._git.aim_at(folder, self._top)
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
        write_link(self._top, self._private.link)
        self.attach()
        self._head = head

    def set_ref(self, name: str, commit: str) -> None:
        request = f"start\nupdate {name} {commit}\ncommit\n".encode()
        try:
            self._refs.request(request, lines=2)
        except GitError:
            # Only this worker writes that ref, so a lock that stays was left by a dead worker.
            clear_ref_lock(self.folder if name == "HEAD" else self._layout.git_dir, name)
            self._refs.request(request, lines=2)
        if name == "HEAD":
            self._head = commit

    def delete_ref(self, name: str) -> None:
        try:
            self._refs.request(f"start\ndelete {name}\ncommit\n".encode(), lines=2)
        except GitError:  # `git gc` may hold the lock. The ref is deleted after its next use.
            clear_deletion_lock(self._layout.git_dir)

    def lend(self) -> None:
        """Gives the private repository this HEAD and this index."""
        self._private.renew(self._head, self.folder)

    def take_back(self, head: str, tree: str, attempt_id: str) -> Staged:
        """`tree` is what the index held when it was lent."""
        staged, commits = Staged(), []
        if self._top_link() == self._link:  # The agent worked with this very git dir, as in release 0.1.
            staged = self._staged(tree, self.folder / "index")
            moved_to = self._git.resolve("HEAD^{commit}")
            if moved_to and moved_to != head:
                self.set_ref(HEAD_REFS + attempt_id, moved_to)
        if self._private.has_new_index:
            staged = staged.plus(self._staged(tree, self._private.index))
        for ref, commit in self._private.save_commits(head, self.folder, attempt_id):
            self.set_ref(ref, commit)
            pack_if_collecting(self._layout.git_dir, commit, head)
            commits.append((ref, commit))
        self.restore(head)
        return staged._replace(commits=commits)

    def restore(self, head: str) -> None:
        """Clears what a git that was killed has left, and puts HEAD at `head`."""
        folder = self.folder
        if self._top_link() != self._private.link:
            write_link(self._top, self._private.link)
        for name in set(os.listdir(folder)) - _LASTING:
            if not name.startswith("sharedindex."):
                remove(folder / name)
        if (saved := folder / _SAVED_INDEX).exists():
            saved.replace(folder / "index")
            saved.unlink(missing_ok=True)  # A rename leaves both names, if they are links to one file.
        if (folder / "HEAD").read_bytes() != f"{head}\n".encode():
            self.set_ref("HEAD", head)
        self._head = head

    def rebuild(self, head: str, tree: str, attempt_id: str) -> Staged:
        """As `take_back`, but it needs only the files: it makes a new index, and if need be a new git dir."""
        self.close()
        staged = Staged()
        if self.attach():
            with suppress(OSError, GitError):
                staged = self.take_back(head, tree, attempt_id)
                self._new_index(tree)
                return staged
        self.create(head)
        staged = staged.plus(self.take_back(head, tree, attempt_id))
        self._new_index(tree)
        return staged

    def _new_index(self, tree: str) -> None:
        remove(self.folder / "index")
        self._git("read-tree", tree)
        self._git.run("update-index", "-q", "--refresh")
        if self._is_sparse:  # Or else the files outside it would look deleted.
            self._git.run("sparse-checkout", "reapply")

    def _has_link(self) -> bool:
        return not self._top.is_symlink() and self._top_link() in (self._private.link, self._link)

    def _top_link(self) -> bytes | None:
        file = read_file(self._top / ".git")
        return file.content if file and not file.is_link else None

    @property
    def _is_sparse(self) -> bool:
        return (self.folder / "info/sparse-checkout").exists()

    def _staged(self, tree: str, index: Path) -> Staged:
        def git(*args: str) -> list[str]:
            return split_paths(self._git.run(*args, env={"GIT_INDEX_FILE": str(index)}).stdout)

        fields = git("diff-index", "--cached", "--no-renames", "-z", tree)
        changes = [(*head[1:].split(), path) for head, path in zip(fields[::2], fields[1::2], strict=False)]
        # An index can name any path, and lanes reads the files with the user's rights.
        changes = [change for change in changes if lies_inside(self._top / change[-1], self._top)]
        gone = [path for *_, kind, path in changes if kind == "D" and os.path.lexists(self._top / path)]
        ignored = b""
        # An index that was lost or emptied says nothing about single files.
        if gone and git("ls-files", "-z"):
            ask = ("check-ignore", "--no-index", "-z", "--stdin")
            ignored = self._git.run(*ask, stdin=join_paths(gone), env={"GIT_LITERAL_PATHSPECS": "0"}).stdout
        flags = git("ls-files", "-z", "-t") if self._is_sparse or self._private.is_sparse else []
        return Staged(
            added=[path for *_, kind, path in changes if kind == "A"],
            untracked=split_paths(ignored),
            modified=[path for *_, kind, path in changes if kind == "M"],
            executable=[
                (path, new == "100755") for old, new, *_, path in changes if old != new and new in _FILE_MODES
            ],
            hidden=frozenset(line[2:] for line in flags if line[0] == "S"),
        )
