"""Finds the files in which a worktree differs from its index, and removes those that must not stay."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git, GitError, split_paths
from lanes.lane.worktree.disk import open_up, remove_with_empty_parents
from lanes.lane.worktree.leftovers import Leftovers
from lanes.lane.worktree.submodules import edited_submodules
from lanes.process.child import AS_THE_USER

_STATUS = ("--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames")


class Scan(NamedTuple):
    """A folder's path ends with a slash, as in `git status`."""

    modified: list[str]
    deleted: list[str]
    untracked: list[str]
    ignored: list[str]


class Scanner:
    def __init__(self, git: Git, leftovers: Leftovers) -> None:
        self._git = git
        self._top = git.directory
        self._leftovers = leftovers
        self.access = AS_THE_USER  # With which git may enter a submodule.

    def scan(self) -> Scan:
        scan = Scan([], [], [], [])
        lists = {
            "M": scan.modified,
            "T": scan.modified,
            "D": scan.deleted,
            "?": scan.untracked,
            "!": scan.ignored,
        }
        status = ("status", *_STATUS, f"--ignore-submodules={'dirty' if self.access.sandbox else 'none'}")
        done = self._git.run(*status)
        if b"Permission denied" in done.stderr:  # git only warns, and leaves out the changes in that folder.
            open_up(self._top)
            done = self._git.run(*status)
        if done.returncode:
            raise GitError(["status"], done.stderr.decode(errors="replace"))
        for line in split_paths(done.stdout):
            lists.get(line[1], []).append(line[3:])
        if self.access.sandbox:
            scan.modified.extend(set(edited_submodules(self._git, self.access)).difference(scan.modified))
        return scan

    def also_ignoring(self, scan: Scan, rules: bytes) -> Scan:
        if not (rules and scan.untracked):
            return scan
        options = (f"--exclude={os.fsdecode(rule)}" for rule in rules.splitlines() if rule[:1] not in b"#")
        listing = self._git.run("ls-files", "-z", "--others", "--ignored", *options).stdout
        hidden = set(split_paths(listing)).intersection(scan.untracked)
        untracked = [path for path in scan.untracked if path not in hidden]
        return scan._replace(untracked=untracked, ignored=[*scan.ignored, *sorted(hidden)])

    def clean(self, scan: Scan, sparing: Collection[str] = ()) -> None:
        """Removes the untracked and ignored files, except for `sparing` and those that stay between tasks."""
        for ignored, paths in ((False, list(scan.untracked)), (True, list(scan.ignored))):
            for path in paths:
                if path in sparing or self._leftovers.stays(path, ignored=ignored):
                    continue
                holds_work = path.endswith("/") and any(each.startswith(path) for each in sparing)
                if holds_work or self._leftovers.may_hold_kept(path):
                    # Only a part of this folder goes, so the loop takes up its contents one by one.
                    with suppress(FileNotFoundError):
                        paths += _contents(self._top, path)
                else:
                    remove_with_empty_parents(self._top, path)

    def empty_folders(self) -> list[str]:
        """Lists those that hold no file at any depth, the innermost first. `git status` never shows them."""
        found: list[str] = []

        def visit(path: str) -> bool:
            if not path.endswith("/") or self._leftovers.stays(path, ignored=True):
                return False
            inner = [visit(each) for each in _contents(self._top, path)]
            if is_empty := all(inner):
                found.append(path)
            return is_empty

        for name in split_paths(self._git.raw("ls-files", "-z", "--others", "--directory")):
            visit(name)
        return found

    def remove_empty_folders(self) -> None:
        """A clone has none, so no check may depend on one. Those that `setup` made are noted as `name/.`."""
        for folder in self.empty_folders():
            if f"{folder}." not in self._leftovers.made:
                with suppress(OSError):
                    (self._top / folder).rmdir()


def _contents(top: Path, folder: str) -> list[str]:
    with os.scandir(top / folder) as entries:
        return [folder + each.name + ("/" if each.is_dir(follow_symlinks=False) else "") for each in entries]
