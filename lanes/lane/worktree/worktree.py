"""A warm worktree: moved between trees by their difference, and scanned once for each task."""

import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git, GitError, join_paths, split_paths
from lanes.git.coprocess import Coprocess
from lanes.git.objects import Entry, Objects
from lanes.lane.worktree.leftovers import Leftovers, remove, remove_with_empty_parents
from lanes.lane.worktree.quick_tree import QuickTree
from lanes.model.layout import Layout
from lanes.process.files import LockFile, private_dir, write_whole

_SAVED_INDEX = "index.lanes"
# Anything else in a worktree's git dir is a lock, or the state of a merge or rebase left half done.
_LASTING = {
    "HEAD",
    "commondir",
    "gitdir",
    "locked",
    "index",
    "config.worktree",
    "info",
    "modules",
    "reftable",
}
LOCK_REASON = "in use by lanes"
_NO_REFLOG = ("-c", "core.logAllRefUpdates=false")


class Scan(NamedTuple):
    modified: list[str]
    deleted: list[str]
    untracked: list[str]
    ignored: list[str]


class _Staged(NamedTuple):
    """What an agent did to the index that the files do not show."""

    added: list[str]  # by force, perhaps
    untracked: list[str]  # with `git rm --cached`, and now ignored
    hidden: frozenset[str] = frozenset()  # by `git sparse-checkout`, which is no deletion


class Snapshot(NamedTuple):
    tree: str
    refused: list[str]  # what cannot be committed, each with the reason
    own_head: str | None  # where the agent had moved HEAD


class Worktree:
    def __init__(self, layout: Layout, path: Path, leftovers: Leftovers, objects: Objects) -> None:
        self.path = path
        self.notes = private_dir(path.parent / "notes" / path.name)  # what lanes keeps about this worktree
        self.git = Git(path)
        self.leftovers = leftovers
        self._layout = layout
        self._objects = objects
        self._quick = QuickTree(self.git, objects)
        self._unstaged: tuple[str, list[str]] | None = None  # a tree that the index lacks, and its files
        self._refs = Coprocess(self.git, *_NO_REFLOG, "update-ref", "--no-deref", "--stdin")
        self._link = b""  # the content of its .git file
        self._admin: Path | None = None
        self._head: str | None = None
        self._tree: str | None = None  # what the index holds, if that is known
        self._lent = False  # somebody else may have touched the files

    @property
    def git_dir(self) -> Path:
        """The worktree's own folder in the repository, with its HEAD and its index."""
        assert self._admin
        return self._admin

    def close(self) -> None:
        self._refs.close()
        self._quick.close()
        self._unstaged = None

    def attach(self) -> bool:
        """Finds the worktree as an earlier worker left it. False if there is none."""
        with suppress(OSError):
            self._link = (self.notes / "link").read_bytes()
            admin = self.path / os.fsdecode(self._link.removeprefix(b"gitdir: ").rstrip(b"\n"))
            # git gives a pruned worktree's name to the next one.
            owner = admin / os.fsdecode((admin / "gitdir").read_bytes().rstrip(b"\n"))
            if (admin / "commondir").exists() and self.path.samefile(os.path.normpath(owner.parent)):
                self._admin = admin
                return True
        self._admin = None
        return False

    def check_out(self, head: str, tree: str) -> None:
        """Makes the files and the index equal `tree`, with HEAD at `head`."""
        self._unstage(tree)
        if not (self._admin and self._admin.is_dir() and self.path.is_dir()) and not self.attach():
            self._create(head)
            self._reset(tree)
        elif self._tree is None:
            self._reclaim(head)
            self._reset(tree)
            self._clear(self.scan())
        elif self._lent:
            self._reclaim(head)
            scan = self.scan()
            self._clear(scan)
            if scan.modified or scan.deleted:
                self._reset(tree)
        if tree != self._tree and self.git.run("read-tree", "-m", "-u", tree).returncode:
            self._reset(tree)
        if head != self._head:
            self.set_ref("HEAD", head)
        self._head, self._tree, self._lent = head, tree, False

    def protect_index(self) -> None:
        """Call before anything else runs in it. git replaces an index whole, so a link keeps this one."""
        assert self._admin
        self._stage()
        self._lent = True
        saved = self._admin / _SAVED_INDEX
        saved.unlink(missing_ok=True)
        try:
            os.link(self._admin / "index", saved)
        except OSError:
            shutil.copy2(self._admin / "index", saved)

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
        """Takes the files as the result, whatever became of HEAD and the index since `lend`.

        What cannot be committed is kept in a folder whose name ends with `aside`.
        """
        self._tree = None
        self._require_folder(tree)
        own_head, staged = self._reclaim(head, tree)
        for path in staged.untracked:
            remove_with_empty_parents(self.path, path)
        scan = self.scan()
        new = [] if tracked_only else scan.untracked
        is_tracked = cache(lambda folder: bool(self.git("ls-tree", tree, "--", folder)))
        new = self.leftovers.work_among(dict.fromkeys((*new, *staged.added)), is_tracked)
        new = [path for path in new if os.path.lexists(self.path / path)]
        faults = {path: self._fault(path, largest) for path in (*scan.modified, *new)}
        added = [path for path, fault in faults.items() if not fault and path not in leave_out]
        deleted = [path for path in scan.deleted if path not in leave_out and path not in staged.hidden]
        simple = not scan.deleted and len(added) == len(faults) and head == self._head
        if simple and (quick := self._quick.with_files(tree, added)):
            self._clear(scan, sparing=set(added))
            self._tree, self._unstaged, self._lent = tree, (quick, added), False
            return Snapshot(quick, [], own_head)
        if deleted:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(deleted))
        if added:
            self.git("update-index", "--add", "--replace", "-z", "--stdin", stdin=join_paths(added))
        if added or deleted or head != self._head:
            tree = self.git("write-tree")
        refused = {path: fault for path, fault in faults.items() if fault}
        for path in refused:
            self._keep(path, self.aside(aside), tracked=path in scan.modified)
        # Checks must not pass on the strength of a file that will not land.
        self._clear(scan, sparing=set(added))
        self._head, self._tree = head, tree
        self._lent = len(added) < len(faults) or len(deleted) < len(scan.deleted)
        return Snapshot(tree, [f"{path} {fault}" for path, fault in refused.items()], own_head)

    def note_check_output(self) -> None:
        """Call after checks on the untouched target."""
        self.leftovers.note_check_output(self.scan().untracked)

    def scan(self) -> Scan:
        options = (
            "--porcelain",
            "-z",
            "-uall",
            "--ignored=matching",
            "--no-renames",
            "--ignore-submodules=none",
        )
        scan = Scan([], [], [], [])
        lists = {
            "M": scan.modified,
            "T": scan.modified,
            "D": scan.deleted,
            "?": scan.untracked,
            "!": scan.ignored,
        }
        for line in split_paths(self.git.raw("status", *options)):
            lists.get(line[1], []).append(line[3:])
        return scan

    def empty_folders(self) -> list[str]:
        """Those that hold no file at any depth, the innermost first. `git status` never shows them."""
        found: list[str] = []

        def is_empty(folder: str) -> bool:
            if not folder.endswith("/") or self.leftovers.stays(folder, ignored=True):
                return False
            with os.scandir(self.path / folder) as entries:
                inner = [folder + each.name + "/" * each.is_dir(follow_symlinks=False) for each in entries]
            if empty := sum(map(is_empty, inner)) == len(inner):
                found.append(folder)
            return empty

        for name in split_paths(self.git.raw("ls-files", "-z", "--others", "--directory")):
            is_empty(name)
        return found

    def remove_empty_folders(self) -> None:
        """No check may pass thanks to one, which a clone lacks. `setup` notes its own as `name/.`."""
        for folder in self.empty_folders():
            if f"{folder}." not in self.leftovers.made:
                with suppress(OSError):
                    (self.path / folder).rmdir()

    def set_ref(self, name: str, commit: str) -> None:
        request = f"start\nupdate {name} {commit}\ncommit\n".encode()
        try:
            self._refs.request(request, lines=2)
        except GitError:
            # Only this worker writes that ref, so a lock on it is a dead worker's.
            folder = self._admin if name == "HEAD" else self._layout.git_dir
            Path(f"{folder}/{name}.lock").unlink(missing_ok=True)
            self._refs.request(request, lines=2)

    def set_aside(self, suffix: str) -> Path:
        """Keeps files that git cannot take. The lane gets a new worktree."""
        self.close()
        self._admin = self._tree = None
        aside = self.aside(suffix)
        return self.path.rename(aside / "rest" if aside.exists() else aside)

    def aside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}-{suffix}")

    def _keep(self, path: str, folder: Path, *, tracked: bool) -> None:
        source, kept = self.path / path, folder / path
        if os.path.lexists(source):  # git may list a repository twice: staged, and untracked
            remove(kept)
            private_dir(kept.parent)
            if tracked and source.is_dir():  # a submodule, which the lane still needs
                shutil.copytree(source, kept, symlinks=True)
            else:
                source.rename(kept)

    def _create(self, head: str) -> None:
        self.close()
        remove(self.notes)
        remove(self.path)
        options = ("--force", "--force", "--detach", "--no-checkout", "--lock", "--reason", LOCK_REASON)
        with LockFile(self._layout.worktrees_lock):
            repository = Git(self._layout.git_dir)
            repository(*_NO_REFLOG, "--git-dir=.", "worktree", "add", *options, str(self.path), head)
        write_whole(private_dir(self.notes) / "link", (self.path / ".git").read_bytes())
        self.leftovers.remember(())
        self._head = head
        if self.attach() and self._cone.exists():
            shutil.copy(self._cone, self.notes / self._cone.name)

    @property
    def _cone(self) -> Path:
        assert self._admin
        return self._admin / "info/sparse-checkout"

    def _restore_cone(self) -> None:
        if (first := self.notes / self._cone.name).exists():
            shutil.copy(first, self._cone)
        else:
            self._cone.unlink(missing_ok=True)

    def _require_folder(self, tree: str) -> None:
        """A lane that somebody deleted must not pass for a task that deletes every file."""
        if (self.path / ".git").is_file():
            return
        names = [os.fsdecode(Entry.parse(raw).name) for raw in self._objects.entries(tree)]
        if sum(not os.path.lexists(self.path / name) for name in names) * 2 > len(names):
            private_dir(self.path)
            raise FileNotFoundError("the lane's folder was deleted while it was in use")

    def _stage(self) -> None:
        if self._unstaged:
            (tree, paths), self._unstaged, self._tree = self._unstaged, None, None
            self.git("update-index", "--add", "-z", "--stdin", stdin=join_paths(paths))
            self._tree = tree

    def _unstage(self, tree: str) -> None:
        """Removes the files that the index lacks, if the move to `tree` will write each that it needs."""
        if self._unstaged and self._tree and self.path.is_dir():
            paths, find = self._unstaged[1], self._objects.find
            if any((old := find(self._tree, path)) and old == find(tree, path) for path in paths):
                self._stage()
            else:
                for path in paths:
                    remove_with_empty_parents(self.path, path)
        self._unstaged = None

    def _reset(self, tree: str) -> None:
        self._tree = None
        self.git("read-tree", "--reset", "-u", tree)
        self._tree = tree

    def _reclaim(self, head: str, tree: str | None = None) -> tuple[str | None, _Staged]:
        """Undoes what others did to git's state. Given `tree`, tells their HEAD and staging."""
        admin, link = self._admin, self.path / ".git"
        assert admin
        if not link.is_file() or link.read_bytes() != self._link:
            remove(link)
            private_dir(self.path)
            link.write_bytes(self._link)
        for name in set(os.listdir(admin)) - _LASTING - {_SAVED_INDEX}:
            if not name.startswith("sharedindex."):
                remove(admin / name)
        own_head, staged = None, _Staged([], [])
        saved, index = admin / _SAVED_INDEX, admin / "index"
        if saved.exists() and not (index.exists() and saved.samefile(index)):
            if tree:
                staged = self._staged(tree)
            saved.replace(index)
            self._restore_cone()
        saved.unlink(missing_ok=True)
        if (admin / "HEAD").read_bytes() != f"{head}\n".encode():
            own_head = self.git.ask("rev-parse", "-q", "--verify", "HEAD") if tree else None
            self.set_ref("HEAD", head)
        if not tree:
            self._head = head
        return own_head if own_head != head else None, staged

    def _staged(self, tree: str) -> _Staged:
        listing = ("diff-index", "--cached", "--name-status", "--no-renames", "-z", tree)
        fields = split_paths(self.git.run(*listing).stdout)
        changes = list(zip(fields[::2], fields[1::2], strict=False))
        gone = [path for kind, path in changes if kind == "D" and os.path.lexists(self.path / path)]
        ignored = b""
        # An index that is lost, or emptied, says nothing of single files.
        if gone and self.git.ask("ls-files"):
            ask = ("check-ignore", "--no-index", "-z", "--stdin")
            ignored = self.git.run(*ask, stdin=join_paths(gone), env={"GIT_LITERAL_PATHSPECS": "0"}).stdout
        flags = split_paths(self.git.run("ls-files", "-z", "-t").stdout) if self._cone.exists() else []
        hidden = frozenset(line[2:] for line in flags if line[0] == "S")
        return _Staged([path for kind, path in changes if kind == "A"], split_paths(ignored), hidden)

    def _fault(self, path: str, largest: int) -> str | None:
        full = self.path / path
        if full.is_dir() and not full.is_symlink():
            return "is a submodule, or a git repository of its own"
        size = full.lstat().st_size
        if size > largest and not self.git("check-attr", "filter", "--", path).endswith(": lfs"):
            return f"has {size >> 20} MB, over the max_file_mb of {largest >> 20}"
        return None

    def _clear(self, scan: Scan, sparing: frozenset[str] | set[str] = frozenset()) -> None:
        for ignored, paths in ((False, list(scan.untracked)), (True, list(scan.ignored))):
            for path in paths:
                if path in sparing or self.leftovers.stays(path, ignored=ignored):
                    continue
                holds_work = path.endswith("/") and any(each.startswith(path) for each in sparing)
                if holds_work or self.leftovers.may_hold_kept(path):
                    with suppress(FileNotFoundError), os.scandir(self.path / path) as entries:
                        paths += (
                            path + each.name + "/" * each.is_dir(follow_symlinks=False) for each in entries
                        )
                else:
                    remove_with_empty_parents(self.path, path)
