"""A worktree that is reused from job to job: it checks out a tree, and turns changed files into a tree.

A reset does as little as it safely can, since scanning or rewriting a large tree is most of a task's cost.
This class remembers which tree the index holds, and whether any other program has run in the worktree since.
If none has, `check_out` writes only the files in which the old and the new tree differ. If one has, it first
restores git's state, scans once, removes stray files, and resets the tracked files if any changed. If it
knows nothing, as in a new worker, it resets everything. `snapshot` needs a scan anyway, and cleans up with
that same scan, so a task usually costs one.
"""

import os
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git, join_paths
from lanes.git.objects import Entry, Objects
from lanes.lane.worktree.git_state import GitState
from lanes.lane.worktree.leftovers import Leftovers, remove, remove_with_empty_parents
from lanes.lane.worktree.quick_tree import QuickTree
from lanes.lane.worktree.scan import Scanner
from lanes.model.layout import Layout
from lanes.process.files import private_dir


class Snapshot(NamedTuple):
    tree: str
    refused: list[str]  # The files that cannot be committed, each with the reason.
    own_head: str | None  # Where the agent had moved HEAD.


class Worktree:
    def __init__(self, layout: Layout, path: Path, leftovers: Leftovers, objects: Objects) -> None:
        self.path = path
        self.notes = private_dir(path.parent / "notes" / path.name)  # For lanes' own files about it.
        self.git = Git(path)
        self.leftovers = leftovers
        self.git_state = GitState(layout, self.git, self.notes)
        self.scanner = Scanner(self.git, leftovers)
        self._objects = objects
        self._quick = QuickTree(self.git, objects)
        self._head: str | None = None
        self._tree: str | None = None  # What the index holds, if that is known.
        self._unstaged: tuple[str, list[str]] | None = None  # QuickTree's tree, and the files it put in.
        self._dirty = False  # Whether another program may have changed the files.

    def close(self) -> None:
        self.git_state.close()
        self._quick.close()
        self._unstaged = None

    def attach(self) -> bool:
        """Finds the worktree as an earlier worker left it. Returns False if there is none."""
        return self.git_state.attach()

    def check_out(self, head: str, tree: str) -> None:
        """Makes the files and the index equal `tree`, with HEAD at `head`."""
        self._drop_unstaged(tree)
        if not (self.git_state.is_attached or self.attach()):
            self._create(head)
            self._reset(tree)
        elif self._tree is None:
            self.git_state.restore(head)
            self._reset(tree)
            self.scanner.clean(self.scanner.scan())
        elif self._dirty:
            self.git_state.restore(head)
            scan = self.scanner.scan()
            self.scanner.clean(scan)
            if scan.modified or scan.deleted:
                self._reset(tree)
        elif head != self._head:
            self.git_state.set_ref("HEAD", head)
        self._head = head
        if tree != self._tree and self.git.run("read-tree", "-m", "-u", tree).returncode:
            self._reset(tree)
        self._tree, self._dirty = tree, False

    def protect_index(self) -> None:
        """Call this before any other program runs in the worktree."""
        self._stage()
        self._dirty = True
        self.git_state.save_index()

    def snapshot(
        self,
        head: str,
        tree: str,
        *,
        largest: int,
        leave_out: tuple[str, ...],
        aside: str,
        tracked_only: bool = False,
    ) -> Snapshot:
        """Makes a tree of the files, whatever became of HEAD and the index since `protect_index`.

        `tree` is what the index held then. Files that cannot be committed are kept in `self.aside(aside)`.
        """
        self._tree = None
        self._require_folder(tree)
        own_head, staged = self.git_state.restore(head, tree)
        for path in staged.untracked:
            remove_with_empty_parents(self.path, path)
        scan = self.scanner.scan()
        new = self._work_among(staged.added if tracked_only else [*scan.untracked, *staged.added], tree)
        faults = {path: self._fault(path, largest) for path in (*scan.modified, *new)}
        added = [path for path, fault in faults.items() if not fault and path not in leave_out]
        deleted = [path for path in scan.deleted if path not in leave_out and path not in staged.hidden]
        takes_all = len(added) == len(faults) and len(deleted) == len(scan.deleted)
        # A worker that salvages an attempt cannot tell whether the index still holds `tree`.
        index_is_known = head == self._head
        if takes_all and not deleted and index_is_known and (quick := self._quick.with_files(tree, added)):
            self.scanner.clean(scan, sparing=set(added))
            self._tree, self._unstaged, self._dirty = tree, (quick, added), False
            return Snapshot(quick, [], own_head)
        if deleted:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(deleted))
        if added:
            self.git("update-index", "--add", "--replace", "-z", "--stdin", stdin=join_paths(added))
        if added or deleted or not index_is_known:
            tree = self.git("write-tree")
        refused = {path: fault for path, fault in faults.items() if fault}
        for path in refused:
            self._keep(path, self.aside(aside), tracked=path in scan.modified)
        # Checks must not pass on the strength of a file that will not land.
        self.scanner.clean(scan, sparing=set(added))
        self._head, self._tree, self._dirty = head, tree, not takes_all
        return Snapshot(tree, [f"{path} {fault}" for path, fault in refused.items()], own_head)

    def note_check_output(self) -> None:
        """Call this after the checks have run on the unchanged target."""
        self.leftovers.note_check_output(self.scanner.scan().untracked)

    def discard(self) -> None:
        """Has the next `check_out` delete the files and make a new worktree."""
        self.close()
        self.git_state.forget()
        self._tree = None

    def set_aside(self, suffix: str) -> Path:
        """Moves all the files to a folder that is returned. The next `check_out` makes a new worktree."""
        self.close()
        kept = self.aside(suffix)
        while kept.exists():
            kept /= "rest"
        self.path.rename(kept)
        self.discard()
        return kept

    def aside(self, suffix: str) -> Path:
        """The folder beside the worktree that keeps files which cannot be committed."""
        return self.path.with_name(f"{self.path.name}-{suffix}")

    def _create(self, head: str) -> None:
        self.close()
        remove(self.notes)
        remove(self.path)
        self.git_state.create(head)
        self.leftovers.remember(())

    def _reset(self, tree: str) -> None:
        self._tree = None
        self.git("read-tree", "--reset", "-u", tree)
        self._tree = tree

    def _stage(self) -> None:
        """Brings the index up to date with QuickTree's tree."""
        if self._unstaged:
            tree, paths = self._unstaged
            self._unstaged = self._tree = None
            self.git("update-index", "--add", "-z", "--stdin", stdin=join_paths(paths))
            self._tree = tree

    def _drop_unstaged(self, next_tree: str) -> None:
        """Gets QuickTree's files out of the way of a checkout, if possible without writing the index.

        They can just be deleted, since the checkout writes every file that differs between the index and
        `next_tree`. It would not bring back one that is the same in both, and then they are staged instead.
        """
        if self._unstaged and self._tree and self.path.is_dir():
            paths, find = self._unstaged[1], self._objects.find
            if any((old := find(self._tree, path)) and old == find(next_tree, path) for path in paths):
                self._stage()
            else:
                for path in paths:
                    remove_with_empty_parents(self.path, path)
        self._unstaged = None

    def _require_folder(self, tree: str) -> None:
        """A worktree that somebody deleted must not be taken for a task that deletes every file."""
        if (self.path / ".git").is_file():
            return
        names = [os.fsdecode(Entry.parse(raw).name) for raw in self._objects.entries(tree)]
        missing = [name for name in names if not os.path.lexists(self.path / name)]
        if len(missing) > len(names) / 2:
            private_dir(self.path)
            raise FileNotFoundError("the lane's folder was deleted while it was in use")

    def _work_among(self, new: list[str], tree: str) -> list[str]:
        is_tracked = cache(lambda folder: bool(self.git("ls-tree", tree, "--", folder)))
        work = self.leftovers.work_among(dict.fromkeys(new), is_tracked)
        return [path for path in work if os.path.lexists(self.path / path)]

    def _fault(self, path: str, largest: int) -> str | None:
        """Why this file cannot be committed."""
        full = self.path / path
        if full.is_dir() and not full.is_symlink():
            return "is a submodule, or a git repository of its own"
        size = full.lstat().st_size
        if size > largest and not self.git("check-attr", "filter", "--", path).endswith(": lfs"):
            return f"has {size >> 20} MB, over the max_file_mb of {largest >> 20}"
        return None

    def _keep(self, path: str, folder: Path, *, tracked: bool) -> None:
        source, kept = self.path / path, folder / path
        if os.path.lexists(source):  # git may list a repository twice, as staged and as untracked.
            remove(kept)
            private_dir(kept.parent)
            if tracked and source.is_dir():  # It is a submodule, which the lane still needs.
                shutil.copytree(source, kept, symlinks=True)
            else:
                source.rename(kept)
