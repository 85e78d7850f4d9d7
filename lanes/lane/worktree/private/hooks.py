"""Where a lane's git hooks come from."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from lanes.lane.worktree.private.files import File


def is_in_worktree(hooks_path: str) -> bool:
    """With such a `core.hooksPath`, as husky sets, each worktree has its own hooks already."""
    return not os.path.isabs(hooks_path) and os.path.normpath(hooks_path).split("/")[0] not in ("..", ".git")


def copy_hooks(folder: Path) -> dict[str, File]:
    """Hook managers know their own scripts by their text, so a lane gets copies and not calls of them."""
    copies = {}
    for name in os.listdir(folder) if folder.is_dir() else ():
        if name.endswith(".sample") or not (path := folder / name).is_file():
            continue
        with suppress(OSError):
            executable = os.access(path, os.X_OK)
            # A linked script may look beside its real self, and a write to a link would change the original.
            call = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(path))} "$@"\n')
            content = call if executable and path.is_symlink() else path.read_bytes()
            copies[f"hooks/{name}"] = File(content, executable=executable)
    return copies
