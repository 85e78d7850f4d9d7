"""Tells by content whether a commit holds work that an attempt did in its lane.

The lane's private repository is only read as files, so that git obeys no setting that an agent made there.
"""

import os
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from lanes.git.command import Git, join_paths, split_paths
from lanes.lane.worktree.private.files import list_files, read_file
from lanes.model.attempts import ATTEMPT_REFS, HEAD_REFS, Attempt

_PATCH = (
    "-p",
    "-U0",
    "--full-index",
    "--no-renames",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-prefix",
)
_OWN_CHANGE = ("diff-tree", "--no-commit-id", "-r", "--root", "--diff-merges=first-parent")
_MOST_COMMITS = 100
_MOST_FILES = 200

Changes = dict[bytes, set[bytes]]


class LaneWork:
    """What an attempt has changed so far: in its lane's files, its agent's commits and its own commit."""

    def __init__(self, git_dir: Path, lane: Path, attempt: Attempt) -> None:
        self._git = Git(git_dir, settings=["core.splitIndex=false"])
        self._lane, self._base = lane, attempt.base
        self._env = {"GIT_DIR": str(git_dir)}
        # The lane is read first. When a pass ends, its commits move from there to the refs.
        private = lane.parent / "notes" / lane.name / "git"
        in_lane = self._log(_tips(private, lane.name), objects=private / "objects")
        saved = self._log([f"--glob={HEAD_REFS}*{attempt.id}", ATTEMPT_REFS + attempt.id])
        self._committed = _changes(in_lane + saved)

    def is_in(self, commit: str) -> bool:
        """Whether the commit changes some file only in ways in which the attempt changed it too.

        One file is enough, since `git commit -a` also takes whatever the user had edited.
        """
        theirs = _changes(self._git.raw(*_OWN_CHANGE, *_PATCH, commit, env=self._env))
        return _share_a_file(theirs, self._committed) or _share_a_file(theirs, self._uncommitted(commit))

    def _log(self, tips: list[str], objects: Path | None = None) -> bytes:
        options = ("--no-show-signature", "--format=", f"-n{_MOST_COMMITS}", "--ignore-missing", *_PATCH)
        # Quotes keep a colon from splitting the path.
        env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{objects}"'} if objects else {}
        return self._git.run("log", *options, f"^{self._base}", *tips, "--", env=self._env | env).stdout

    def _uncommitted(self, commit: str) -> Changes:
        """What the lane's files have changed at that commit's paths."""
        names = self._git.raw(*_OWN_CHANGE, "-z", "--name-only", "--no-renames", commit, env=self._env)
        if not ((paths := split_paths(names)[:_MOST_FILES]) and self._lane.is_dir()):
            return {}
        git = Git(self._lane, settings=["core.splitIndex=false", "core.sparseCheckout=false"])
        git.aim_at(self._git.directory, self._lane)
        with tempfile.TemporaryDirectory(prefix="lanes-index-") as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            if git.run(
                "update-index", "--add", "--remove", "-z", "--stdin", stdin=join_paths(paths), env=env
            ).returncode:
                return {}
            return _changes(
                git.run("diff-index", "--cached", *_PATCH, self._base, "--", *paths, env=env).stdout
            )


def _tips(private: Path, lane: str) -> list[str]:
    """The reflog has the commits that the agent has since left behind."""
    names = (f"worktrees/{lane}/HEAD", f"worktrees/{lane}/logs/HEAD", *list_files(private, under="refs/"))
    text = b"\n".join(file.content for name in names if (file := read_file(private / name)))
    tips = re.findall(rb"^(?:[0-9a-f]{40,64} )?([0-9a-f]{40,64})\b", text, re.MULTILINE)
    return list(map(os.fsdecode, dict.fromkeys(tips)))[-_MOST_COMMITS:]


def _share_a_file(theirs: Changes, ours: Changes) -> bool:
    return any(lines <= ours.get(file, set()) for file, lines in theirs.items())


def _changes(patch: bytes) -> Changes:
    """By file: the lines that were added or removed, or for a change with no lines, what git says of it."""
    changes: Changes = defaultdict(set)
    for part in (b"\n" + patch).split(b"\ndiff --git ")[1:]:
        header, _, hunks = part.partition(b"\n@@")
        file, *facts = header.strip().split(b"\n")
        changes[file] |= {line for line in hunks.split(b"\n") if line[:1] in (b"+", b"-")} or set(facts)
    return changes
