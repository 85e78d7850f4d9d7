"""Finds what a task changed, whether or not it landed."""

from typing import NamedTuple

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.tasks import Task
from lanes.model.text import one_line
from lanes.report import diffs
from lanes.report.records.lookup import find_attempt, find_task_or_attempt


class Diff(NamedTuple):
    task_id: str
    commit: str | None
    text: bytes
    pending: bool  # The agent is still at work, so there is no commit yet.


def diff(layout: Layout, any_id: str, *, stat: bool) -> Diff:
    """`any_id` is a task's, an attempt's or a session's."""
    with Board(layout) as board:
        found = find_task_or_attempt(board, any_id)
        task, pending = found if isinstance(found, Task) else None, False
        commit = diffs.task_commit(task, board.attempts(task.id)) if task else None
        if task and not task.commit and (work := board.progress(task.id).work) and work.is_by_hand:
            commit = work.commit
        if task is None or commit is None:
            attempt = find_attempt(board, found.id) if isinstance(found, Task) else found
            task, commit = board.task(attempt.task_id), diffs.changed_in(attempt)
            pending = not (commit or attempt.report or attempt.outcome)
    if not commit:
        return Diff(task.id, commit, b"", pending)
    git = Git(layout.checkout)
    if not diffs.exists(git, commit):
        raise LanesError(f"Commit {commit[:12]} of task {one_line(task.id)} is no longer in this repository.")
    return Diff(task.id, commit, diffs.stat(git, commit) if stat else diffs.patch(git, commit), pending)
