"""Gives a lane the submodules that the user's checkout has, from the user's own clones.

A program in the lane can configure a submodule's repository, so git runs there with no more than its rights.
"""

import os
from pathlib import Path

from lanes.git.command import Git, split_paths
from lanes.lane.worktree.disk import remove
from lanes.lane.worktree.private.config import NOWHERE, no_push
from lanes.lane.worktree.private.files import read_file
from lanes.model.errors import LanesError
from lanes.model.globs import literal
from lanes.process.child import Access


def pinned(git: Git) -> dict[str, str]:
    """Each submodule's path, with the commit that the index wants there."""
    if not os.path.exists(git.directory / ".gitmodules"):
        return {}
    declared = git.run("config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$").stdout
    paths = [entry.partition("\n")[2] for entry in split_paths(declared)]
    entries = split_paths(git.run("ls-files", "-z", "--stage", "--", *paths).stdout) if paths else []
    return {entry.partition("\t")[2]: entry.split()[1] for entry in entries if entry.startswith("160000 ")}


def is_filled(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


def fill_submodules(outer: Git, source: Path, access: Access) -> list[str]:
    """Returns their paths. `git submodule update` would use the network, and edit the user's config."""
    top = outer.directory
    wanted = pinned(outer)
    for path, commit in wanted.items():
        folder, original = top / path, source / path
        if not is_filled(folder):
            if not is_filled(original):
                continue
            remove(folder)
            clone = ("clone", "-q", "--shared", "--no-checkout", "--", str(original), str(folder))
            Git(top, access=access)("-c", "protocol.file.allow=always", *clone)
        git = Git(folder, access=access)
        _forbid_pushes(git)
        checkout = ("checkout", "-q", "--force", "--detach", commit)
        if git.ask(*checkout) is None:
            git.run("fetch", "-q", "origin", commit)  # A shallow original cannot share its objects.
            if git.ask(*checkout) is None:
                raise LanesError(
                    f"Your submodule {original} lacks the commit {commit[:12]} that the target needs. "
                    "Run: git submodule update --recursive"
                )
        git("clean", "-ffdq")
        fill_submodules(git, original, access)
    return list(wanted)


def _forbid_pushes(git: Git) -> None:
    """A clone whose git dir lies elsewhere gets this from the lane's global settings."""
    file = read_file(git.directory / ".git/config")
    if file and NOWHERE not in file.content:
        for name, value in no_push([b"origin"]):
            git.run("config", "--replace-all", os.fsdecode(name), os.fsdecode(value or b""))


def edited_submodules(outer: Git, access: Access) -> list[str]:
    status = ("status", "--porcelain", "-unormal", "--ignore-submodules=none")
    filled = (path for path in pinned(outer) if is_filled(outer.directory / path))
    return [path for path in filled if Git(outer.directory / path, access=access).ask(*status) != ""]


def ignore_what_was_made(outer: Git, access: Access) -> None:
    """What `setup` built inside a submodule stays, and is no task's change to it."""
    for folder in filter(is_filled, (outer.directory / path for path in pinned(outer))):
        git = Git(folder, access=access)
        made = split_paths(git.raw("ls-files", "-z", "--others", "--exclude-standard"))
        exclude = (folder / git("rev-parse", "--git-path", "info/exclude")).resolve()
        if not access.sandbox or any(map(exclude.is_relative_to, access.writes)):
            exclude.parent.mkdir(exist_ok=True)
            with exclude.open("ab") as file:
                file.writelines(os.fsencode(f"\n{literal(path)}") for path in made)
        ignore_what_was_made(git, access)
