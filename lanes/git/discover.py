"""Finds the repository that a directory belongs to."""

from pathlib import Path

from lanes.git.command import Git
from lanes.model.errors import LanesError
from lanes.model.layout import Layout


def find_layout(directory: Path | None = None) -> Layout:
    directory = directory or Path.cwd()
    done = Git(directory).run("rev-parse", "--show-toplevel", "--git-common-dir")
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        if "not a git repository" in said:
            raise LanesError(f"{directory} is not in a git repository. Change to one, or run `git init`.")
        raise LanesError(f"lanes needs a git worktree, and git says: {said}")
    checkout, git_dir = done.stdout.decode(errors="surrogateescape").rstrip("\n").split("\n")
    return Layout(Path(checkout).resolve(), (directory / git_dir).resolve())
