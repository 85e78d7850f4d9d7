"""Reads from git's history which attempts have landed, and which of them were reverted."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lanes.git.command import Git

_FORMAT = "--format=%H %(trailers:key=Lanes-Attempt,valueonly,separator=%x20)"
# A squash indents the messages that it joins, so that git no longer takes their trailers for such.
_TRAILER_LINE = re.compile(r"^[ \t]*(Lanes-\w+: .*?)\r?$", re.MULTILINE)
_TRAILER = re.compile(r"Lanes-(\w+): (.*?)(?:$|[,;]? +(?=Lanes-\w+: ))")  # It may join their lines too.
_GIT_REVERT = re.compile(r"^This reverts commit ([0-9a-f]{12})", re.MULTILINE)
_LANES_REVERT = re.compile(r"revert-((.+?)(?:-[0-9a-f]{4,})?)")


class Mark(Struct, frozen=True, array_like=True, gc=False):
    """What a commit's message says of one task. That of a person's `git revert` names no task."""

    commit: str
    authored_at: int
    subject: str
    task_id: str = ""
    attempt_id: str = ""
    agent: str = ""
    request: str = ""  # Release 0.1 did not write this.
    unfinished: bool = False
    reverts: str = ""  # The start of a commit's hash.

    def precedes(self, moment: float) -> bool:
        return self.authored_at + 1 <= moment  # git rounds its time down to the second.


def landed_attempts(git: Git, *revisions: str) -> dict[str, str]:
    """Each attempt's commit, by the attempt's ID."""
    lines = map(str.split, git("log", "--no-show-signature", _FORMAT, *revisions, "--").splitlines())
    return {attempt_id: commit for commit, *attempt_ids in lines for attempt_id in attempt_ids}


def read_marks(git: Git, revisions: Sequence[str], *, walk: bool = True, since: int = 0) -> list[Mark]:
    """Oldest first. A revision that is missing is passed over."""
    output = git.raw(
        *("rev-list", "--ignore-missing", "--topo-order" if walk else "--no-walk", "--reverse"),
        *([f"--max-age={since}"] if since else ()),
        *("--no-commit-header", "--encoding=UTF-8", "--format=%H %at %B%x00"),
        *("--fixed-strings", "--grep=Lanes-Task: ", "--grep=This reverts commit ", "--stdin"),
        stdin="".join(f"{revision}\n" for revision in revisions).encode(errors="surrogateescape"),
    )
    commits = (text.split(" ", 2) for text in output.decode(errors="replace").split("\0\n")[:-1])
    return [mark for commit, at, message in commits for mark in marks_in(commit, int(at or 0), message)]


def marks_in(commit: str, authored_at: int, message: str) -> Iterator[Mark]:
    plain = Mark(commit, authored_at, message.partition("\n")[0][:300])
    blocks: list[dict[str, str]] = []
    for name, value in (pair for line in _TRAILER_LINE.findall(message) for pair in _TRAILER.findall(line)):
        if name == "Task":
            blocks.append({})
        if name == "Attempt" and blocks:  # A squash may list all the tasks, and then all the attempts.
            next((block for block in blocks if name not in block), blocks[-1])[name] = value
        elif blocks:
            blocks[-1][name] = value
    for block in blocks:
        yield replace(
            plain,
            task_id=block["Task"],
            attempt_id=block.get("Attempt", ""),
            agent=block.get("Agent", ""),
            request=block.get("Request", ""),
            unfinished="Unfinished" in block,
        )
    if not blocks and (reverted := _GIT_REVERT.search(message)):
        yield replace(plain, reverts=reverted[1])


def reverted(marks: Sequence[Mark]) -> dict[Mark, Mark]:
    """Each mark whose change is undone, with the one that undid it. A revert that is reverted undoes none."""
    by_commit: dict[str, Mark] = {}
    by_subject: dict[str, Mark] = {}  # A rebase leaves the old hash in a revert's message.
    by_task: dict[str, Mark] = {}
    pairs = []
    for mark in marks:
        original = None
        if mark.reverts:
            original = by_commit.get(mark.reverts) or by_subject.get(_reverted_subject(mark.subject))
        elif (named := _LANES_REVERT.fullmatch(mark.task_id)) and (
            mark.agent == "lanes" or 'evert "' in mark.subject
        ):
            original = by_task.get(named[1]) or by_task.get(named[2])
        if original:
            pairs.append((original, mark))
        by_commit[mark.commit[:12]] = by_subject[mark.subject] = by_task[mark.task_id[:60].rstrip()] = mark
    undone: dict[Mark, Mark] = {}
    for original, revert in reversed(pairs):
        if revert not in undone:
            undone.setdefault(original, revert)
    return undone


def _reverted_subject(subject: str) -> str:
    if subject.startswith('Reapply "'):
        return subject.replace("Reapply", "Revert", 1)
    return subject.removeprefix('Revert "').removesuffix('"')
