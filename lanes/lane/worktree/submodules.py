"""Gives a lane the submodules that the user's checkout has, from the user's own clones."""

import os
from pathlib import Path

from lanes.git.command import Git, split_paths
from lanes.lane.worktree.leftovers import remove
from lanes.model.errors import LanesError
from lanes.model.globs import literal


def pinned(top: Path) -> dict[str, str]:
    """Each submodule's path, with the commit that the index wants there."""
    if not os.path.exists(top / ".gitmodules"):
        return {}
    git = Git(top)
    declared = git.run("config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$").stdout
    paths = [entry.partition("\n")[2] for entry in split_paths(declared)]
    entries = split_paths(git.run("ls-files", "-z", "--stage", "--", *paths).stdout) if paths else []
    return {entry.partition("\t")[2]: entry.split()[1] for entry in entries if entry.startswith("160000 ")}


def is_filled(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


def fill_submodules(top: Path, source: Path) -> list[str]:
    """Returns their paths. `git submodule update` would use the network, and edit the user's config."""
    wanted = pinned(top)
    for path, commit in wanted.items():
        folder, original = top / path, source / path
        if not is_filled(folder):
            if not is_filled(original):
                continue
            remove(folder)
            clone = ("clone", "-q", "--shared", "--no-checkout", "--", str(original), str(folder))
            Git(top)("-c", "protocol.file.allow=always", *clone)
        git = Git(folder)
        checkout = ("checkout", "-q", "--force", "--detach", commit)
        if git.ask(*checkout) is None:
            git.run("fetch", "-q", "origin", commit)  # A shallow original cannot share its objects.
            if git.ask(*checkout) is None:
                raise LanesError(
                    f"Your submodule {original} lacks the commit {commit[:12]} that the target needs. "
                    "Run: git submodule update --recursive"
                )
        git("clean", "-ffdq")
        fill_submodules(folder, original)
    return list(wanted)


def ignore_what_was_made(top: Path) -> None:
    """What `setup` built inside a submodule stays, and is no task's change to it."""
    for folder in filter(is_filled, (top / path for path in pinned(top))):
        git = Git(folder)
        made = split_paths(git.raw("ls-files", "-z", "--others", "--exclude-standard"))
        exclude = folder / git("rev-parse", "--git-path", "info/exclude")
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("ab") as file:
            file.writelines(os.fsencode(f"\n{literal(path)}") for path in made)
        ignore_what_was_made(folder)
