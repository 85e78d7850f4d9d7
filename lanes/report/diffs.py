"""Reads what attempts changed out of git."""

import re
from collections.abc import Iterator, Sequence

from lanes.git.command import Git
from lanes.model.attempts import Attempt
from lanes.model.tasks import Task
from lanes.model.text import printable
from lanes.report.terminal.lines import Line, Tone

# Plumbing, so that no setting of the user's changes the form or runs a program.
_DIFF = (
    "diff-tree",
    "-r",
    "--root",
    "--find-renames",
    "--no-ext-diff",
    "--no-textconv",
    "--diff-merges=first-parent",
)
_COMMIT_LINE = re.compile(rb"^([0-9a-f]{40}|[0-9a-f]{64})\n", re.MULTILINE)
_COMMITS_A_CALL = 250
_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "@": "busy", "d": "strong"}


def changed_in(attempt: Attempt) -> str | None:
    """The commit with the attempt's change: as it landed, or else as the agent left it."""
    return attempt.landed_commit or attempt.commit


def task_commit(task: Task, attempts: Sequence[Attempt]) -> str | None:
    """The commit with the task's newest change. Its last attempt may have made none."""
    if task.commit and re.fullmatch("[0-9a-f]+", task.commit):  # a person or a file may have supplied it
        return task.commit
    return next(filter(None, map(changed_in, reversed(attempts))), None)


def exists(git: Git, commit: str) -> bool:
    return git.ask("cat-file", "-e", f"{commit}^{{commit}}") is not None


def patch(git: Git, commit: str) -> bytes:
    """In the form that `git apply` takes."""
    return git.raw(*_DIFF, "--no-commit-id", "--patch", "--binary", commit)


def stat(git: Git, commit: str) -> bytes:
    return git.raw(*_DIFF, "--no-commit-id", "--stat", commit)


def readable_patches(git: Git, commits: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each commit that still exists, with its patch. A file over 1 MB counts as binary."""
    for start in range(0, len(commits), _COMMITS_A_CALL):
        asked = "".join(f"{commit}\n" for commit in commits[start : start + _COMMITS_A_CALL]).encode()
        found = git.raw("cat-file", "--batch-check=%(objectname)", stdin=asked)
        existing = b"".join(line for line in found.splitlines(keepends=True) if b" " not in line)
        settings = ("-c", "core.bigFileThreshold=1m", "-c", "core.quotePath=false")
        _, *parts = _COMMIT_LINE.split(git.raw(*settings, *_DIFF, "--stdin", "--patch", stdin=existing))
        for commit, text in zip(parts[::2], parts[1::2], strict=True):
            yield commit.decode(), text.decode(errors="replace")


def toned(text: str) -> list[Line]:
    """A patch as lines for the terminal, coloured by their first character."""
    return [[(line, _TONES.get(line[:1], "plain"))] for line in printable(text).splitlines()]
