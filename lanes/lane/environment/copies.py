"""Finds the untracked files that `copy` and .worktreeinclude name."""

import os
from collections.abc import Iterator
from pathlib import Path

from lanes.git.command import Git, split_paths
from lanes.lane.worktree.leftovers import HEAVY_FOLDERS
from lanes.model.errors import LanesError
from lanes.model.globs import matcher

INCLUDE_FILE = ".worktreeinclude"


def copy_patterns(checkout: Path, copy: tuple[str, ...]) -> tuple[str, ...]:
    include = checkout / INCLUDE_FILE
    lines = (
        include.read_text(encoding="utf-8-sig", errors="replace").splitlines() if include.is_file() else []
    )
    return (*copy, *lines)


def list_untracked(checkout: Path) -> list[str]:
    """Ignored files too. A folder with no tracked file is one entry, which ends with a slash."""
    return split_paths(Git(checkout).raw("ls-files", "-z", "--others", "--directory"))


def find_copies(
    checkout: Path, untracked: list[str], patterns: tuple[str, ...], never: tuple[str, ...]
) -> tuple[str, ...]:
    """`never` are folders, each ending with a slash."""
    if not patterns:
        return ()
    wanted = matcher(patterns)
    # `.env` is not looked for all through node_modules, unless a pattern names that folder.
    skipped = HEAVY_FOLDERS - {part for pattern in patterns for part in pattern.split("/")} | {".git"}

    def walk(name: str) -> Iterator[str]:
        if not name.endswith("/"):
            yield from filter(wanted, (name,))
        elif (checkout / name / "pyvenv.cfg").exists():
            if wanted(f"{name}pyvenv.cfg"):
                raise LanesError(
                    f"`copy` or {INCLUDE_FILE} names {name}, and a copy of a virtual environment still "
                    "installs into the original. Take it out, and make one with `setup`."
                )
        elif not (name in never or Path(name).name in skipped or os.path.exists(checkout / name / ".git")):
            _, folders, files = next(os.walk(checkout / name), ("", [], []))
            for inner in (*files, *folders):
                is_folder = inner in folders and not (checkout / name / inner).is_symlink()
                yield from walk(f"{name}{inner}/" if is_folder else name + inner)

    return tuple(name for top in untracked for name in walk(top) if name.isprintable())
