"""Which untracked files in a lane are a task's work, which stay for the next task, and which are removed."""

import filecmp
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from lanes.git.command import join_paths, split_paths
from lanes.lane.worktree.disk import Stamp, folders_above, remove
from lanes.model.globs import matcher
from lanes.process.files import write_whole

_DEPENDENCIES = frozenset({"node_modules", ".venv", ".tox", ".nox", ".mypy_cache", ".ruff_cache"})
# Python trusts a .pyc whose source has the same size and second, so one task's could stand in for another's.
_JUNK = frozenset({"__pycache__", ".pytest_cache", ".DS_Store"})
CACHES = frozenset({"venv", "target", ".cache", ".gradle", ".turbo", ".next", ".build", "_build"})
HEAVY_FOLDERS = _DEPENDENCIES | _JUNK | CACHES


class Leftovers:
    """Paths are as `git status` gives them: a folder ends with a slash."""

    def __init__(self, keep: tuple[str, ...], shared: Path) -> None:
        self._kept = matcher(keep)
        self._keep = [
            pattern.removeprefix(".").lstrip("/") if "/" in pattern[:2] else pattern for pattern in keep
        ]
        self._check_output = shared / "check-output"
        self._ignored_check_output = shared / "check-output-ignored"
        self.made: frozenset[str] = frozenset()  # by `copy` and `setup`
        self.note_agent_files(shared, shared, {})

    def note_agent_files(self, top: Path, checkout: Path, copies: dict[str, Stamp]) -> None:
        """The copies of the user's untracked instructions and settings stay, and are never work."""
        self._top, self._checkout, self._agent_files = top, checkout, copies
        self._agent_folders = {folder for path in copies for folder in folders_above(path)}

    def remember(self, paths: Iterable[str]) -> None:
        self.made = frozenset(path for path in paths if not is_never_work(path))

    def stays(self, path: str, *, ignored: bool) -> bool:
        if _within(path, _DEPENDENCIES) or self._was_made(path) or self._kept(path):
            return True
        return ignored and (_within(path, CACHES) or path.endswith(".o"))

    def may_hold_kept(self, path: str) -> bool:
        if path in self._agent_folders:
            return True
        return path.endswith("/") and any(pattern.startswith(path) for pattern in self._keep)

    def note_check_output(self, untracked: list[str], ignored: list[str]) -> None:
        """Files that the checks create on the unchanged target are never taken for a task's work."""
        for note, paths in ((self._check_output, untracked), (self._ignored_check_output, ignored)):
            if note.is_dir():
                remove(note)
            write_whole(note, join_paths([path for path in paths if not _within(path, _DEPENDENCIES)]))

    def unexplained(self, ignored: Iterable[str]) -> list[str]:
        """The ignored paths that are not known to come from a tool, from set-up or from the checks."""
        paths = [
            path for path in ignored if not (is_never_work(path) or self._was_made(path) or self._kept(path))
        ]
        return _without(paths, self._ignored_check_output)

    def work_among(self, paths: Iterable[str], is_tracked: Callable[[str], bool]) -> list[str]:
        """`is_tracked` tells a fixture that is named node_modules from the real thing."""

        def is_dependency(path: str) -> bool:
            parts = path.split("/")
            at = next((at for at, part in enumerate(parts) if part in _DEPENDENCIES), None)
            return at is not None and not is_tracked("/".join(parts[: at + 1]))

        work = [
            path
            for path in paths
            if not (_within(path, _JUNK) or is_dependency(path) or self._was_made(path) or self._kept(path))
        ]
        gone = [name for name in self._agent_files if not os.path.lexists(self._top / name)] if work else []
        work = [path for path in work if not any(self._was_moved(name, path) for name in gone)]
        return _without(work, self._check_output)

    def _was_moved(self, agent_file: str, path: str) -> bool:
        """A task that renames a folder takes the copies in it along."""
        if os.path.basename(agent_file) == os.path.basename(path):
            with suppress(OSError):
                return filecmp.cmp(self._checkout / agent_file, self._top / path)
        return False

    def _was_made(self, path: str) -> bool:
        if path in self._agent_files:
            return True
        if not self.made:
            return False
        return path in self.made or not self.made.isdisjoint(folders_above(path))


def _without(paths: list[str], note: Path) -> list[str]:
    noted = set(split_paths(note.read_bytes())) if paths and note.is_file() else ()
    return [path for path in paths if path not in noted]


def is_never_work(path: str) -> bool:
    return _within(path, _DEPENDENCIES | _JUNK)


def _within(path: str, names: frozenset[str]) -> bool:
    return not names.isdisjoint(path.split("/"))
