"""Drops a task. If it is running, its attempt ends and nothing of it lands."""

from typing import NamedTuple

from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.model.layout import Layout
from lanes.model.tasks import Status, Task


class Cancelled(NamedTuple):
    task: Task
    still_waiting: list[str]  # The queued tasks that it blocks.


def cancel(layout: Layout, task_id: str, reason: str | None) -> Cancelled:
    with board_to_change(layout) as board:
        task = edits.cancel(board, task_id, reason)
        waiting = [other.id for other in board.tasks(status=Status.TODO) if task_id in other.blocked_by]
    return Cancelled(task, waiting)
