"""Files that cannot be committed wait in a folder beside the lanes."""

import os
import shutil
from pathlib import Path

from lanes.lane.worktree.disk import remove
from lanes.process.files import private_dir


def keep(top: Path, path: str, folder: Path, *, tracked: bool = False) -> None:
    source, kept = top / path, folder / path
    if os.path.lexists(source):  # git may list a repository twice, as staged and as untracked.
        remove(kept)
        private_dir(kept.parent)
        if tracked and source.is_dir():  # It is a submodule, which the lane still needs.
            shutil.copytree(source, kept, symlinks=True)
        else:
            source.rename(kept)


def bring_back(folder: Path, top: Path) -> None:
    """Copies them into a worktree, except where something else has taken their place."""
    for name in os.listdir(folder) if folder.is_dir() else ():
        kept, place = folder / name, top / name
        if kept.is_dir() and not kept.is_symlink():
            if not os.path.lexists(place):
                place.mkdir()
            if place.is_dir() and not place.is_symlink():
                bring_back(kept, place)
        elif not os.path.lexists(place):
            shutil.copy2(kept, place, follow_symlinks=False)
