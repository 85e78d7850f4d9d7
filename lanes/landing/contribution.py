"""Finds the change that undoing a task must take back, and nothing of another task's."""

from typing import NamedTuple

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.landing.recognition import Found, Trace, recognise, title_of, traces_of
from lanes.landing.rewrites import read_commits
from lanes.landing.trailers import read_marks
from lanes.model.errors import LanesError
from lanes.model.tasks import DoneHow, Status, Task
from lanes.model.text import one_line


class Contribution(NamedTuple):
    before: str  # Names a commit, unless `after` has no parent.
    after: str


def pull_range(board: Board, task: Task) -> Contribution | None:
    """All that the task's pull request changed, if it was merged."""
    commits = board.note(f"merged:{task.id}", tuple[str, str]) if task.done_how is DoneHow.MERGED else None
    return Contribution(*commits) if commits else None


def contribution(board: Board, git: Git, objects: Objects, task: Task, tip: str) -> Contribution | None:
    """None if the tip's history lacks the task's work."""
    traces = traces_of(board, git, [task])
    if task.id not in traces:
        return None
    if traces[task.id].commit and git.contains(tip, commit := str(traces[task.id].commit)):
        return _merged(board, objects, task, commit)
    # Another task may share its squash, or have changed its lines again.
    traces = traces_of(board, git, board.tasks(status=Status.DONE, long_answers=False))
    found = recognise(git, objects, tip, traces)
    if task.id not in found:
        return None
    if task.done_how is not DoneHow.MERGED and _came_alone(git, traces[task.id], traces, found):
        return Contribution(f"{found[task.id].commit}^", found[task.id].commit)
    if not (own := traces[task.id].commit):
        raise LanesError(
            f"{one_line(task.id)} was squashed with other work into {found[task.id].commit[:8]}, and git no "
            "longer has its own commit. Undo it by hand, or file a task for that."
        )
    return _merged(board, objects, task, own)


def _merged(board: Board, objects: Objects, task: Task, commit: str) -> Contribution:
    """The forge's commit may be only the last of a pull request's, or hold a whole stack."""
    if not (whole := pull_range(board, task)):
        return Contribution(f"{commit}^", commit)
    if not all(map(objects.resolve, whole)):
        raise LanesError(
            f"git no longer has the commits of {one_line(task.id)}'s pull request. Revert that on the forge."
        )
    return whole


def _came_alone(git: Git, trace: Trace, traces: dict[str, Trace], found: dict[str, Found]) -> bool:
    """Whether the commit that brought the work is all the task's, with whatever a reviewer changed in it."""
    commit, by = found[trace.task.id]
    elsewhere = {traces[key].attempt_id for key, each in found.items() if each.commit != commit}
    named = {mark.attempt_id for mark in read_marks(git, [commit], walk=False)}
    if named - elsewhere - {trace.attempt_id} or sum(each.commit == commit for each in found.values()) > 1:
        return False
    commits = read_commits(git, filter(None, (commit, trace.commit)), walk=False)
    theirs, own = commits[commit], commits.get(trace.commit or "")
    # A target's squash may also hold a person's commits, while a review branch is one task's.
    return (
        title_of(theirs.subject) in (trace.task.label, own and own.subject)
        or (by == "trailer" and trace.task.done_how is DoneHow.BRANCHED)
        or (own is not None and own.changes.keys() == theirs.changes.keys())
    )
