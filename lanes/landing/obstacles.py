"""Finds what the user is in the middle of, and a move of the target would disturb."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from lanes.git.command import Git, split_paths
from lanes.git.locks import is_git_running

_MOST_PATHS = 200  # on one command line


def is_being_rebased(git_dir: Path, ref: str) -> bool:
    for folder in (git_dir, *git_dir.glob("worktrees/*")):
        for name in ("rebase-merge", "rebase-apply"):
            with suppress(OSError):
                if (folder / name / "head-name").read_text(errors="replace").strip() == ref:
                    return True
    return False


def is_being_committed(checkout: Path, own_git_dir: Path) -> bool:
    """`git commit` holds no lock while its hook or its editor runs, but fails if the branch has moved."""
    is_edited = _modified_at(own_git_dir / "COMMIT_EDITMSG") > _modified_at(own_git_dir / "logs/HEAD")
    if not (is_edited or _has_pre_commit_hook(checkout)):
        return False
    return is_git_running(lambda git: "commit" in git.cmdline(), checkout)


@cache
def _has_pre_commit_hook(checkout: Path) -> bool:
    return (checkout / Git(checkout, hooks=True)("rev-parse", "--git-path", "hooks/pre-commit")).exists()


def uncommitted(checkout: Path, paths: tuple[str, ...]) -> set[str]:
    """Those of these paths at which, or above or below which, the user has a change or an ignored file."""
    found: set[str] = set()
    for start in range(0, len(paths), _MOST_PATHS):
        some = paths[start : start + _MOST_PATHS]
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored")
        # A file of the user's may stand where a path needs a folder.
        files = (str(up) for path in some for up in Path(path).parents[:-1] if os.path.isfile(checkout / up))
        names = [line[3:] for line in split_paths(Git(checkout).raw("status", *options, "--", *some, *files))]
        found.update(overlapping(some, names), _hidden_edits(Git(checkout), some))
    return found


def _hidden_edits(git: Git, paths: tuple[str, ...]) -> Iterator[str]:
    """`git status` shows no edit under --assume-unchanged or --skip-worktree, but a merge minds it."""
    for line in split_paths(git.raw("ls-files", "-z", "-v", "--stage", "--", *paths)):
        details, _, path = line.partition("\t")
        flag, _, oid, _ = details.split()
        if flag != "H" and git.ask("hash-object", "--", path) not in (None, oid):
            yield path


def overlapping(paths: tuple[str, ...], names: list[str]) -> tuple[str, ...]:
    """The paths that are one of these names, lie in one, or hold one."""
    folders = [name.rstrip("/") + "/" for name in names]
    return tuple(
        path for path in paths if any(f"{path}/".startswith(x) or x.startswith(f"{path}/") for x in folders)
    )


def _modified_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
