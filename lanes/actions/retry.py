"""Queues tasks again, with all of their repairs."""

from collections.abc import Sequence

from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.model.errors import UsageError
from lanes.model.layout import Layout
from lanes.model.tasks import Status, Task


def retry(layout: Layout, task_ids: Sequence[str], *, parked: bool, note: str | None) -> list[Task]:
    """If one of the tasks cannot be retried, none is. `parked` adds every parked task."""
    if not task_ids and not parked:
        raise UsageError("Name a task, or give --parked to retry every parked one.")
    with board_to_change(layout) as board, board.transaction():
        wanted = list(task_ids)
        if parked:
            # A person may have dropped such a task's commit on purpose, so it has to be named.
            names = (task.id for task in board.tasks(status=Status.PARKED))
            wanted += (name for name in names if not board.progress(name).left_target)
        return [edits.retry(board, task_id, note) for task_id in dict.fromkeys(wanted)]
