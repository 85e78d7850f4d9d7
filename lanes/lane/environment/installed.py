"""Notices when an agent changes what is installed, so that no check or later task depends on that."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from lanes.lane.environment.variables import PYTHON_LAYER
from lanes.lane.worktree.worktree import Worktree

_MOST_WATCHED = 200
_PACKAGE = re.compile(
    r"/site-packages/([A-Za-z]\w*)[^/]*$|/node_modules/((?:@[\w.-]+/)?\w[\w.-]*)$", re.ASCII
)


def installed(worktree: Worktree) -> dict[Path, frozenset[str]]:
    """Each folder of packages, with their names, and each thing that `setup` made and is still there."""
    top = worktree.path
    made = (top / name for name in sorted(worktree.leftovers.made)[:_MOST_WATCHED])
    found: dict[Path, frozenset[str]] = {path: frozenset() for path in made if os.path.lexists(path)}
    for folder in (top / ".venv", top / "venv", worktree.notes / PYTHON_LAYER):
        if folder.is_dir():
            found[folder] = _names(folder.glob("lib/*/site-packages/*"))
    if (folder := top / "node_modules").is_dir():
        found[folder] = _names((*folder.glob("*"), *folder.glob("@*/*")))
    return found


def package_names(found: dict[Path, frozenset[str]]) -> set[str]:
    matches = (_PACKAGE.search(path) for paths in found.values() for path in paths)
    return {match[1] or match[2] for match in matches if match}


def _names(paths: Iterable[Path]) -> frozenset[str]:
    return frozenset(str(path) for path in paths if not path.name.startswith((".", "__pycache__")))
