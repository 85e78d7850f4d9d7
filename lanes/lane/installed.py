"""Notices when an agent changes what `setup` installed, so that the next task does not inherit that."""

import os
from contextlib import suppress
from pathlib import Path

from lanes.lane.environment import PYTHON_LAYER
from lanes.lane.worktree import Worktree

_MOST_WATCHED = 200


def installed(worktree: Worktree) -> dict[Path, frozenset[str]]:
    """Each folder of packages, with their names, and each thing that `setup` made and is still there."""
    top = worktree.path
    made = (top / name for name in sorted(worktree.leftovers.made)[:_MOST_WATCHED])
    found: dict[Path, frozenset[str]] = {path: frozenset() for path in made if os.path.lexists(path)}
    for folder in (top / ".venv", top / "venv", worktree.notes / PYTHON_LAYER):
        if folder.is_dir():
            found[folder] = frozenset(info.name for info in folder.glob("lib/*/site-packages/*.dist-info"))
    with suppress(OSError):
        names = os.listdir(top / "node_modules")
        found[top / "node_modules"] = frozenset(name for name in names if not name.startswith("."))
    return found
