"""Which untracked files in a lane are a task's work, which stay for the next task, and which are removed."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from lanes.git.command import join_paths, split_paths
from lanes.model.globs import matcher
from lanes.process.files import write_whole

_DEPENDENCIES = frozenset({"node_modules", ".venv", ".tox", ".nox", ".mypy_cache", ".ruff_cache"})
# Python trusts a .pyc whose source has the same size and second, so one task's could stand in for another's.
_JUNK = frozenset({"__pycache__", ".pytest_cache", ".DS_Store"})
_CACHES = frozenset({"venv", "target", ".cache", ".gradle", ".turbo", ".next", ".build", "_build"})
HEAVY_FOLDERS = _DEPENDENCIES | _JUNK | _CACHES


class Leftovers:
    """Paths are as `git status` gives them: a folder ends with a slash."""

    def __init__(self, keep: tuple[str, ...], shared: Path) -> None:
        self._kept = matcher(keep)
        self._keep = [
            pattern.removeprefix(".").lstrip("/") if "/" in pattern[:2] else pattern for pattern in keep
        ]
        self._check_output = shared / "check-output"
        self.made: frozenset[str] = frozenset()  # by `copy` and `setup`

    def remember(self, paths: Iterable[str]) -> None:
        self.made = frozenset(path for path in paths if not _within(path, _DEPENDENCIES | _JUNK))

    def stays(self, path: str, *, ignored: bool) -> bool:
        if _within(path, _DEPENDENCIES) or self._was_made(path) or self._kept(path):
            return True
        return ignored and (_within(path, _CACHES) or path.endswith(".o"))

    def may_hold_kept(self, path: str) -> bool:
        return path.endswith("/") and any(pattern.startswith(path) for pattern in self._keep)

    def note_check_output(self, paths: list[str]) -> None:
        """Files that the checks create on the unchanged target are never committed as a task's work."""
        write_whole(
            self._check_output, join_paths([path for path in paths if not _within(path, _DEPENDENCIES)])
        )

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
        if work and self._check_output.exists():
            output = set(split_paths(self._check_output.read_bytes()))
            return [path for path in work if path not in output]
        return work

    def _was_made(self, path: str) -> bool:
        if not self.made:
            return False
        folders = (path[: at + 1] for at, letter in enumerate(path) if letter == "/")
        return path in self.made or any(folder in self.made for folder in folders)


def _within(path: str, names: frozenset[str]) -> bool:
    return not names.isdisjoint(path.split("/"))


def remove(path: Path) -> None:
    """Whatever it is, and whatever its permissions."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for folder, names, _ in os.walk(path):
            for inner in (Path(folder, name) for name in names):
                if not inner.is_symlink():
                    inner.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def remove_with_empty_parents(top: Path, path: str) -> None:
    remove(top / path)
    with suppress(OSError):
        for parent in Path(path).parents[:-1]:
            (top / parent).rmdir()
