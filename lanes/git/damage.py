"""Tells whether the objects of some commits are all there and sound."""

from glob import glob
from pathlib import Path

from lanes.git.command import Git
from lanes.git.loose import LooseObjects


def is_intact(git: Git, commit: str, since: str) -> bool:
    """Reads each object that `commit` adds to `since`."""
    # Without ^0, newer gits pass over a commit that is missing.
    return _walks(git, "--verify-objects", f"{commit}^0", f"^{since}")


def has_whole_tree(git: Git, commit: str) -> bool:
    return _walks(git, "-n1", commit)


def _walks(git: Git, *args: str) -> bool:
    done = git.run("rev-list", "--objects", "--quiet", "--missing=allow-promisor", *args, "--")
    return done.returncode == 0 and b"error: " not in done.stderr


def set_aside_damaged_objects(git_dir: Path) -> None:
    """A damaged commit hides its damaged files, and an agent that wrote those again would not fix them."""
    loose = LooseObjects(git_dir)
    # Path.glob fails if gc removes a folder meanwhile.
    for name in glob("??/[0-9a-f]*", root_dir=git_dir / "objects"):
        loose.set_aside_if_damaged(name.replace("/", ""))
