"""Finds done tasks' work in a history that a squash or a rebase may have rewritten.

Four signs are tried, from the surest down, each only for the tasks that are still missing:

1. The history has the task's own commit.
2. A commit's message names the task's attempt in a trailer.
3. A commit has the task's title, and changes much the same words.
4. The files have had the lines that the task changed, as `rewrites.py` decides.

Throughout, `gone` holds the commits that the tasks' own histories have and the tip's history lacks.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.landing.rewrites import Commit, arrivals, former_tips, read_commits, rev_list
from lanes.landing.trailers import Mark, read_marks
from lanes.model.attempts import ATTEMPT_REFS
from lanes.model.tasks import DoneHow, Task

DONE_REFS = "refs/lanes/done/"  # by attempt: a done task's commit, which `lanes clean` keeps from `git gc`
_PULL_NUMBER = re.compile(r"^Merged PR \d+: |( \([#!]\d+\))+$")
_WORD = re.compile(rb"[\w\x80-\xff]+")


class Trace(NamedTuple):
    """What a task's work is known by."""

    task: Task
    attempt_id: str
    commit: str | None  # The task's own, or another with the same change. None if git has neither.


class Found(NamedTuple):
    commit: str  # that brought the work
    by: Literal["commit", "trailer", "title", "lines"]


def traces_of(board: Board, git: Git, tasks: Iterable[Task]) -> dict[str, Trace]:
    """By task ID, for the tasks that have a commit."""
    # A person or a file may have supplied the commit.
    tasks = [task for task in tasks if re.fullmatch("[0-9a-fA-F]+", task.commit or "")]
    attempt_ids = {
        task.id: attempt.id
        for task in tasks
        for attempt in board.attempts(task.id, long_answers=False)
        if attempt.landed_commit == task.commit
    }
    names = {task.id: copies(str(task.commit), attempt_ids.get(task.id, "")) for task in tasks}
    readable = resolve(git, [name for each in names.values() for name in each])
    commits = {key: next(filter(None, map(readable.get, each)), None) for key, each in names.items()}
    # A board that was rebuilt has no record of the attempt.
    if others := [commit for key, commit in commits.items() if commit and key not in attempt_ids]:
        marks = read_marks(git, others, walk=False)
        attempt_ids |= {m.task_id: m.attempt_id for m in marks if commits.get(m.task_id) == m.commit}
    return {task.id: Trace(task, attempt_ids.get(task.id, ""), commits[task.id]) for task in tasks}


def copies(commit: str, attempt_id: str) -> tuple[str, str, str]:
    """The names under which git may have a task's change. `git gc` removes a commit that was rewritten."""
    return commit, ATTEMPT_REFS + attempt_id, DONE_REFS + attempt_id


def resolve(git: Git, names: Sequence[str]) -> dict[str, str]:
    """The commit of each name. One that a power cut left as an empty file counts as missing."""
    if not names:
        return {}
    asked = os.fsencode("".join(f"{name}\n" for name in names))
    answers = git.run("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=asked).stdout
    pairs = zip(names, map(bytes.split, answers.splitlines()), strict=False)
    return {name: words[0].decode() for name, words in pairs if words[1:] == [b"commit"]}


def recognise(
    git: Git, objects: Objects, tip: str, traces: Mapping[str, Trace], marks: Sequence[Mark] | None = None
) -> dict[str, Found]:
    """The traces whose work the tip's history has. `marks` are that history's, if they are at hand."""
    if not traces:
        return {}
    gone = read_commits(git, [*(each.commit for each in traces.values() if each.commit), f"^{tip}"])
    found = {key: Found(t.commit, "commit") for key, t in traces.items() if t.commit and t.commit not in gone}
    if len(found) == len(traces):
        return found
    since = _since_the_oldest_fork(git, tip, gone)
    if marks is None:
        marks = read_marks(git, since if all(each.commit for each in traces.values()) else [tip])
    found = _by_trailer(git, traces, gone, marks) | found
    left = {key: gone[each.commit] for key, each in traces.items() if each.commit and key not in found}
    if left:
        found |= _by_title(git, objects, traces, left, _titles(git, since, marks))
    if left := {key: own for key, own in left.items() if key not in found}:
        found |= _by_lines(git, objects, tip, traces, left, gone)
    return found


def title_of(subject: str) -> str:
    """Without the number that a forge adds to a pull request's title."""
    return _PULL_NUMBER.sub("", subject)


def _since_the_oldest_fork(git: Git, tip: str, gone: dict[str, Commit]) -> list[str]:
    forks = {parent for commit in gone.values() for parent in commit.parents} - gone.keys()
    oldest = git.ask("merge-base", "--octopus", *forks) if forks else None
    return [tip, f"^{oldest}"] if oldest else [tip]


def _by_trailer(
    git: Git, traces: Mapping[str, Trace], gone: dict[str, Commit], marks: Sequence[Mark]
) -> dict[str, Found]:
    commits = {mark.attempt_id: mark.commit for mark in reversed(marks) if mark.attempt_id}
    named = {key: commits[each.attempt_id] for key, each in traces.items() if each.attempt_id in commits}
    counts = Counter(mark.commit for mark in marks)
    squashes = read_commits(git, {commit for commit in named.values() if counts[commit] > 1}, walk=False)
    for key, commit in list(named.items()):
        # A squash's message still lists a task whose files a reviewer took out.
        own, squash = gone.get(traces[key].commit or ""), squashes.get(commit)
        if own and squash and own.changes.keys().isdisjoint(squash.changes):
            del named[key]
    return {key: Found(commit, "trailer") for key, commit in named.items()}


def _by_title(
    git: Git,
    objects: Objects,
    traces: Mapping[str, Trace],
    left: dict[str, Commit],
    titles: dict[str, list[str]],
) -> dict[str, Found]:
    found = {}
    for key, own in left.items():
        named = {commit for title in (own.subject, traces[key].task.label) for commit in titles[title]}
        candidates = [commit for commit in named if not git.contains(own.id, commit)]
        for commit in read_commits(git, candidates, walk=False).values():
            if _is_alike(objects, own, commit):
                found[key] = Found(commit.id, "title")
    return found


def _by_lines(
    git: Git,
    objects: Objects,
    tip: str,
    traces: Mapping[str, Trace],
    left: dict[str, Commit],
    gone: dict[str, Commit],
) -> dict[str, Found]:
    # A reviewer's commits, and those of later tasks, may have changed the same lines again.
    branches = filter(None, {traces[key].task.branch for key in left})
    later = (commit for branch in branches for commit in former_tips(git, branch))
    gone = read_commits(git, [*gone, *later, f"^{tip}"])
    arrived = arrivals(git, objects, tip, gone, {own.id for own in left.values()})
    found = {}
    for key, own in left.items():
        if commit := arrived.get(own.id):
            found[key] = Found(commit, "lines")
        # Work that later commits undid is no loss to a target, but its review branch was never merged.
        elif own.id in arrived and traces[key].task.done_how is not DoneHow.BRANCHED:
            found[key] = Found(own.id, "lines")
    return found


def _titles(git: Git, revisions: list[str], marks: Sequence[Mark]) -> dict[str, list[str]]:
    """By title, the commits that name no attempt."""
    titles, marked = defaultdict(list), {mark.commit for mark in marks}
    for line in rev_list(git, revisions, "--no-merges", "--no-commit-header", "--format=%H %s"):
        commit, _, subject = line.partition(" ")
        if commit not in marked:
            titles[title_of(subject)].append(commit)
    return titles


def _is_alike(objects: Objects, own: Commit, other: Commit) -> bool:
    """Whether it changes most of the same words, or replaces the same words, in the same files."""
    words = _changed_words(objects, own, own.changes)
    shared = words & _changed_words(objects, other, own.changes.keys() & other.changes.keys())
    removed = {word for word in words if not word[2]}
    return 2 * len(shared) > len(words) or (
        bool(removed) and removed <= shared and len(words) <= 2 * len(removed)
    )


def _changed_words(
    objects: Objects, commit: Commit, paths: Iterable[bytes]
) -> set[tuple[bytes, bytes, bool]]:
    """Each with its path, and whether it was added."""
    words = set()
    for path in paths:
        old, new = (Counter(_WORD.findall(version.content(objects))) for version in commit.changes[path])
        words |= {(path, word, new[word] > old[word]) for word, _ in old.items() ^ new.items()}
    return words
