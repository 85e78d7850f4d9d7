"""Where a lane's git hooks come from."""

import os
import re
import shlex
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lanes.lane.worktree.private.files import File, list_files

_NOT_COPIED = re.compile(r"\.sample$|(^|/)(\.|node_modules$)").search
_LOOKS_UP = re.compile(rb"(dirname|\$\{0%|BASH_SOURCE|__file__).*/\.\.")
_MOST_FILES = 200


def is_in_worktree(hooks_path: str) -> bool:
    """With such a `core.hooksPath`, as husky sets, each worktree has its own hooks already."""
    return not os.path.isabs(hooks_path) and os.path.normpath(hooks_path).split("/")[0] not in ("..", ".git")


def copy_hooks(folder: Path) -> dict[str, File]:
    """Hook managers know their own scripts by their text, so most are copied and not called."""
    copies = {}
    for name in islice(list_files(folder, _NOT_COPIED), _MOST_FILES):
        path = folder / name
        with suppress(OSError):
            if not path.is_file():
                continue
            content, executable = path.read_bytes(), os.access(path, os.X_OK)
            # A script that looks beside or above itself has to stay where it is.
            if executable and "/" not in name and (path.is_symlink() or _LOOKS_UP.search(content)):
                content = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(path))} "$@"\n')
            copies[f"hooks/{name}"] = File(content, executable=executable)
    return copies


def as_from_checkout(hook: File, top: Path) -> File:
    """A link such as ../../scripts/lint is written for a hooks folder in `.git`."""
    if hook.is_link and hook.content.startswith(b"../../"):
        return File(bytes(top) + hook.content[5:], is_link=True)
    return hook
