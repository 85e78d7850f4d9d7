"""Drops a task. If it is running, its attempt ends and nothing of it lands. Its review branch is rejected."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from lanes.board import edits, graph
from lanes.board.access import board_to_change
from lanes.board.splitting import parts_of
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.landing.recognition import recognise, traces_of
from lanes.landing.review_branches import is_branched
from lanes.landing.trunks import merged_tips
from lanes.model.hints import id_argument
from lanes.model.layout import Layout
from lanes.model.tasks import FINISHED, Status, Task
from lanes.model.text import listed
from lanes.run.startup.saved_flags import inherited_settings


class Cancelled(NamedTuple):
    task: Task
    still_waiting: list[str]  # The queued tasks that it blocks.
    rejection: list[str]  # What to tell of its parts and its review branch.


def cancel(layout: Layout, task_id: str, reason: str | None) -> Cancelled:
    with board_to_change(layout) as board:
        old = board.task(task_id)
        unmerged = is_branched(old) and not _is_merged(board, old)
        with board.transaction():
            task = edits.cancel(board, task_id, reason, unmerged=unmerged)
            parts = [each.id for each in parts_of(board, old) if each.status not in FINISHED]
            for name in parts:
                edits.cancel(board, name, "the task that it is a part of was cancelled")
        waiting = [other.id for other in board.tasks(status=Status.TODO) if task_id in other.blocked_by]
        notices = [f"Its parts are cancelled too: {listed(parts, 50)}."] if parts else []
        return Cancelled(task, waiting, notices + (list(_about_rejection(board, old)) if unmerged else []))


def _is_merged(board: Board, task: Task) -> bool:
    git = Git(board.layout.checkout)
    # A task that is stacked on it may have changed its lines again before both were squashed.
    traces = traces_of(board, git, filter(is_branched, [task, *graph.dependents(board.tasks(), task.id)]))
    with closing(Objects(board.layout.git_dir)) as objects:
        tips = merged_tips(git, inherited_settings(board, task.id, {}))
        return any(task.id in recognise(git, objects, tip, traces) for tip in tips)


def _about_rejection(board: Board, task: Task) -> Iterator[str]:
    git, tasks, commit = Git(board.layout.checkout), board.tasks(long_answers=False), str(task.commit)
    stacked = [
        each.id
        for each in graph.dependents(tasks, task.id)
        if each.status is Status.IN_PROGRESS or (is_branched(each) and git.contains(str(each.commit), commit))
    ]
    if git.resolve(f"refs/heads/{task.branch}"):
        if any(each.branch == task.branch and each.id not in stacked for each in filter(is_branched, tasks)):
            yield f"It shares {task.branch} with other work. To undo it there: git revert {commit[:12]}"
        else:
            yield f"Its branch stays. To delete it: git branch -D {task.branch}"
    if stacked:
        yield f"These are built on it, and hold its work until you cancel them too: {listed(stacked, 50)}."
    yield f"To have it redone: lanes task retry {id_argument(task.id)}"
