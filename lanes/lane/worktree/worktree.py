"""A worktree that is reused from job to job: it checks out a tree, and turns changed files into a tree.

A reset does as little as it safely can, since scanning or rewriting a large tree is most of a task's cost.
This class remembers which tree the index holds, and whether any other program has run in the worktree since.
If none has, `check_out` writes only the files in which the old and the new tree differ. If one has, it first
restores git's state, scans once, removes stray files, and resets the tracked files if any changed. If it
knows nothing, as in a new worker, it resets everything. `snapshot` needs a scan anyway, and cleans up with
that same scan, so a task usually costs one.
"""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git, GitError, join_paths
from lanes.git.objects import DamagedObject, Entry, Objects
from lanes.git.pruning import pack_if_collecting, require_history
from lanes.lane.worktree.case_renames import undo_case_renames
from lanes.lane.worktree.disk import open_up, own_folder, remove, remove_with_empty_parents
from lanes.lane.worktree.edits import EditFinder, Edits
from lanes.lane.worktree.git_state import GitState, Staged
from lanes.lane.worktree.ignored_source import IgnoredSource, added_text, find_ignored_source
from lanes.lane.worktree.kept_files import bring_back, keep
from lanes.lane.worktree.leftovers import Leftovers
from lanes.lane.worktree.private.repository import PrivateRepository
from lanes.lane.worktree.quick_tree import QuickTree
from lanes.lane.worktree.scan import Scan, Scanner
from lanes.model.errors import LanesError
from lanes.model.layout import Layout


class FolderLost(LanesError):
    """The worktree was deleted or replaced, so its files do not show what the agent did."""


class Snapshot(NamedTuple):
    tree: str
    refused: list[str]  # The files that cannot be committed, each with the reason.
    ignored: list[str]  # New source that an ignore rule hides.
    maybe_generated: tuple[str, ...] = ()  # Those of the ignored files that may not be source after all.
    commits: tuple[tuple[str, str], ...] = ()  # The agent's own, each with the ref that keeps it.
    board_edits: tuple[str, ...] = ()  # What to say of edits that were taken out of the tree.


class Worktree:
    def __init__(
        self,
        layout: Layout,
        path: Path,
        leftovers: Leftovers,
        objects: Objects,
        target: str | None,
        withheld: bytes | None,
    ) -> None:
        self.path = path
        self.notes = own_folder(own_folder(path.parent / "notes") / path.name)  # For lanes' files about it.
        self.git = Git(path, settings=["core.splitIndex=false"])  # One file is all that the lane is lent.
        self.private = PrivateRepository(layout, path, self.notes, objects, target, withheld)
        self.leftovers = leftovers
        self.git_state = GitState(layout, self.git, self.notes, self.private)
        self.scanner = Scanner(self.git, leftovers)
        self._git_dir = layout.git_dir
        self._objects = objects
        self._edits = EditFinder(self.git, objects)
        self._quick = QuickTree(self.git, objects)
        self._head: str | None = None
        self._tree: str | None = None  # What the index holds, if that is known.
        self._unstaged: tuple[str, list[str]] | None = None  # QuickTree's tree, and the files it put in.
        self._staged = Staged()  # A second try at a snapshot no longer finds the agent's index.
        self._dirty = False  # Whether another program may have changed the files.

    @property
    def head(self) -> str:
        assert self._head
        return self._head

    def close(self) -> None:
        self.git_state.close()
        self._quick.close()
        self._unstaged = None

    def distrust(self) -> None:
        """Has the next `snapshot` rely on nothing but the files."""
        self.close()
        self._head = self._tree = None

    def check_out(self, head: str, tree: str) -> None:
        """Makes the files and the index equal `tree`, with HEAD at `head`."""
        if head != self._head:
            require_history(self._git_dir, head)
        is_there = self.git_state.is_attached or (self.git_state.attach() and self.git_state.is_attached)
        if is_there:
            self._drop_unstaged(tree)
        may_be_renamed = is_there and (self._dirty or tree != self._tree)
        if not is_there:
            self._create(head, tree)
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
        if head != self._head:
            self._secure(head)
        self._head = head
        if tree != self._tree and self.git.run("read-tree", "-m", "-u", tree).returncode:
            self._reset(tree)
        if may_be_renamed and self._edits.ignores_case:
            undo_case_renames(self.git)
        self._tree, self._dirty = tree, False

    def hand_over(self) -> None:
        """Call this before any other program runs in the worktree."""
        self._stage()
        self._dirty, self._staged = True, Staged()
        self.git_state.lend()

    def take_files(self, commit: str, paths: tuple[str, ...]) -> None:
        """Checks out these files of a commit right after `hand_over`, so that they count as changes."""
        for path in paths:
            self.git.run("checkout", commit, "--", path, env={"GIT_INDEX_FILE": str(self.private.index)})

    def snapshot(
        self,
        head: str,
        tree: str,
        *,
        largest: int,
        attempt_id: str,
        tracked_only: bool = False,
    ) -> Snapshot:
        """Makes a tree of the files, whatever became of HEAD and the index since `hand_over`.

        `tree` is what the index held then. Files that cannot be committed are kept in `aside(attempt_id)`,
        and ignored source in `ignored_folder(attempt_id)`.
        """
        self._tree = None
        self._require_folder(head)
        rules = self.private.own_ignore_rules()
        if head == self._head:
            staged = self.git_state.take_back(head, tree, attempt_id)
        else:  # Another worker began this attempt, or an earlier try failed.
            tree, staged = self._rebuild(head, tree, attempt_id)
            staged = self._staged.plus(staged)
        self._staged = staged
        for path in staged.untracked:
            remove_with_empty_parents(self.path, path)
        scan = self.scanner.also_ignoring(self.scanner.scan(), rules)
        new = self._work_among([*(() if tracked_only else scan.untracked), *staged.added], tree)
        edits = self._edits.find(tree, scan, staged, new, largest)
        faults = {path: self._fault(path, largest) for path in (*edits.modified, *edits.renamed, *new)}
        added = [path for path, fault in faults.items() if not fault]
        deleted = [path for path in edits.deleted if path not in staged.hidden]
        takes_all = len(added) == len(faults) and len(deleted) == len(edits.deleted)
        is_plain = takes_all and not (deleted or edits.renamed or edits.renormalized or edits.executable)
        quick = self._quick.with_files(tree, added) if is_plain else None
        made = quick or self._through_index(tree, added, deleted, edits)
        refused = {path: fault for path, fault in faults.items() if fault}
        for path in refused:
            keep(self.path, path, self.aside(attempt_id), tracked=path in scan.modified)
        ignored, doubtful = IgnoredSource() if tracked_only else self._ignored_source(scan, head, made)
        for path in ignored:
            keep(self.path, path, self.ignored_folder(attempt_id))
        # Checks must not pass on the strength of a file that will not land.
        self.scanner.clean(scan, sparing=set(added))
        self._head, self._tree, self._dirty = head, tree if quick else made, not takes_all
        self._unstaged = (quick, added) if quick else None
        shown = [os.fsencode(path).decode(errors="replace") for path in ignored]
        reasons = [f"{path} {fault}" for path, fault in refused.items()]
        return Snapshot(made, reasons, shown, doubtful, tuple(staged.commits))

    def restore(self, tree: str, paths: list[str]) -> str:
        """After `snapshot`, puts these files back as `tree` has them, and returns the new tree."""
        self._stage()
        self._tree = None
        options = ("--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
        self.git("restore", f"--source={tree}", *options, stdin=join_paths(paths))
        self._tree = self.git("write-tree")
        return self._tree

    def note_check_output(self) -> None:
        """Call this after the checks have run on the unchanged target."""
        scan = self.scanner.scan()
        self.leftovers.note_check_output(scan.untracked, scan.ignored)

    def discard(self) -> None:
        """Has the next `check_out` delete the files and make a new worktree."""
        self.distrust()
        self.git_state.forget()

    def set_aside(self, suffix: str) -> Path | None:
        """Moves any files to a folder that is returned. The next `check_out` makes a new worktree."""
        self.discard()
        if self.path.is_symlink() or not os.path.lexists(self.path):
            return None
        if self.path.is_dir() and not os.listdir(self.path):
            return None
        kept = self.aside(suffix)
        while kept.exists():
            kept = kept / "rest" if kept.is_dir() else kept.with_name(f"{kept.name}-rest")
        self.path.rename(kept)
        return kept

    def aside(self, suffix: str) -> Path:
        """The folder beside the worktree that keeps files which cannot be committed."""
        return self.path.with_name(f"{self.path.name}-{suffix}")

    def ignored_folder(self, attempt_id: str) -> Path:
        """It keeps an attempt's ignored source, where any lane can find it."""
        return self.path.with_name(f"lane-ignored-{attempt_id}")

    def _create(self, head: str, tree: str) -> None:
        self.close()
        if self.path.is_dir() and not self.path.is_symlink() and self._is_foreign(tree):
            self.set_aside("found")
        remove(own_folder(self.notes.parent) / self.notes.name)
        remove(self.path)
        self.git_state.create(head)
        self.leftovers.remember(())

    def _rebuild(self, head: str, tree: str, attempt_id: str) -> tuple[str, Staged]:
        """Also returns the tree that the index now holds."""
        open_up(self.path)
        for folder in (self.aside(attempt_id), self.ignored_folder(attempt_id)):
            bring_back(folder, self.path)  # An earlier try may have moved them already.
        try:
            return tree, self.git_state.rebuild(head, tree, attempt_id)
        except GitError as error:
            if error.killed:
                raise
        # The tree is damaged. The files differ from the base by the saved work too, which comes to the same.
        tree = self._objects.tree_of(head)
        return tree, self.git_state.rebuild(head, tree, attempt_id)

    def _through_index(self, tree: str, added: list[str], deleted: list[str], edits: Edits) -> str:
        modes = {path: wanted for path, wanted in edits.executable.items() if (self.path / path).is_file()}
        update = ("update-index", "-z")
        steps = (
            (deleted, (*update, "--force-remove", "--stdin")),
            (added, (*update, "--add", "--replace", "--stdin")),
            (edits.renormalized, ("add", "--renormalize", "--pathspec-from-file=-", "--pathspec-file-nul")),
            ([path for path in modes if modes[path]], (*update, "--chmod=+x", "--stdin")),
            ([path for path in modes if not modes[path]], (*update, "--chmod=-x", "--stdin")),
        )
        for paths, args in steps:
            if paths:
                self.git(*args, stdin=join_paths(paths))
        return self.git("write-tree") if any(paths for paths, _ in steps) else tree

    def _ignored_source(self, scan: Scan, head: str, made: str) -> IgnoredSource:
        new_text = cache(lambda: added_text(self._objects, self._objects.tree_of(head), made))
        found = find_ignored_source(self.path, self.leftovers.unexplained(scan.ignored), new_text)
        new = (path for path in self.leftovers.unexplained(found.paths) if not self._objects.find(made, path))
        return found._replace(paths=tuple(new))

    def _secure(self, head: str) -> None:
        """Keeps the new HEAD from a running `git gc`, since nothing else may hold a commit of the queue."""
        try:
            if not pack_if_collecting(self._git_dir, head):
                require_history(self._git_dir, head)  # A gc may have ended since the first look.
        except DamagedObject:
            self.discard()  # A HEAD that names a pruned commit would fail the user's next `git gc`.
            raise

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
        if self._unstaged and self._tree:
            paths, find = self._unstaged[1], self._objects.find
            if any((old := find(self._tree, path)) and old == find(next_tree, path) for path in paths):
                self._stage()
            else:
                for path in paths:
                    remove_with_empty_parents(self.path, path)
        self._unstaged = None

    def _require_folder(self, head: str) -> None:
        """A worktree that somebody deleted must not be taken for a task that deletes every file."""
        if self.path.is_symlink() or not self.path.is_dir() or self._is_foreign(self._objects.tree_of(head)):
            raise FolderLost("its lane's folder was deleted or replaced while it was in use")

    def _is_foreign(self, tree: str) -> bool:
        """Whether the folder has no .git file, and lacks most of the tree."""
        if os.path.isfile(self.path / ".git"):
            return False
        names = [os.fsdecode(Entry.parse(raw).name) for raw in self._objects.entries(tree)]
        return sum(not os.path.lexists(self.path / name) for name in names) > len(names) / 2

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
