"""Finds the repository that a directory belongs to."""

import os
from pathlib import Path

from lanes.git.command import Git
from lanes.model.errors import LanesError
from lanes.model.layout import Layout

OWNER_FILE = "lanes-owner"  # In a lane's private repository, it names the user's checkout and git dir.


def find_layout(directory: Path | None = None) -> Layout:
    directory = directory or Path.cwd()
    done = Git(directory).run("rev-parse", "--show-toplevel", "--git-common-dir")
    if done.returncode:
        stderr = done.stderr.decode(errors="replace").strip()
        if "not a git repository" in stderr:
            raise LanesError(f"{directory} is not in a git repository. Change to one, or run `git init`.")
        raise LanesError(f"lanes needs a git worktree, and git says: {stderr}")
    checkout, git_dir = done.stdout.decode(errors="surrogateescape").rstrip("\n").split("\n")
    if (owner := directory / git_dir / OWNER_FILE).is_file():
        checkout, _, git_dir = os.fsdecode(owner.read_bytes()).partition("\0")
    return Layout(Path(checkout).resolve(), (directory / git_dir).resolve())
