"""What an agent did to a worktree's files: the scan, put right where git's settings make it misleading."""

from functools import cached_property
from typing import NamedTuple

from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.lane.worktree.case_renames import find_case_renames, names_of_one_file
from lanes.lane.worktree.git_state import Staged
from lanes.lane.worktree.line_endings import is_untouched
from lanes.lane.worktree.scan import Scan


class Edits(NamedTuple):
    modified: list[str]
    deleted: list[str]
    renamed: list[str]  # The new names of files whose case changed.
    renormalized: list[str]
    executable: dict[str, bool]  # Only where git does not take that from the files.


class EditFinder:
    def __init__(self, git: Git, objects: Objects) -> None:
        self._git = git
        self._objects = objects

    @property
    def ignores_case(self) -> bool:
        return self._config.get("core.ignorecase") == "true"

    @cached_property
    def _config(self) -> dict[str, str]:
        return self._git.config(r"core\.(ignorecase|filemode)")

    def find(self, tree: str, scan: Scan, staged: Staged, new: list[str], largest: int) -> Edits:
        renames = find_case_renames(self._git, scan.untracked) if self.ignores_case else {}
        old_names = set(filter(None, renames.values()))
        suspects = dict.fromkeys(path for path in (*scan.modified, *staged.modified) if path not in old_names)
        untouched = {path for path in suspects if self._is_untouched(tree, path, largest)}
        modified = [path for path in scan.modified if path in suspects and path not in untouched]
        deleted = list(dict.fromkeys((*scan.deleted, *old_names)))
        # `git add --renormalize` converts such files on purpose, but `git add -A` also sweeps up those that
        # the scan shows. These count only if that is all that the task did, or if it changed the rules.
        others = (*modified, *deleted, *new)
        is_meant = not others or any(path.endswith(".gitattributes") for path in others)
        swept_up = set() if is_meant else set(scan.modified)
        executable = dict(staged.executable) if self._config.get("core.filemode") == "false" else {}
        renormalized = sorted(untouched.intersection(staged.modified).difference(swept_up, executable))
        return Edits(modified, deleted, list(renames), renormalized, executable)

    def _is_untouched(self, tree: str, path: str, largest: int) -> bool:
        git, objects = self._git, self._objects
        names = names_of_one_file(git.directory, objects, tree, path) if self.ignores_case else [path]
        return any(is_untouched(git, objects, tree, name, largest) for name in names)
