"""Queues tasks again, with all of their repairs."""

from collections.abc import Sequence

from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.model.attempts import Gate, Progress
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
            names = (task.id for task in board.tasks(status=Status.PARKED))
            wanted += (name for name in names if not _must_be_named(board.progress(name)))
        return [edits.retry(board, task_id, note) for task_id in dict.fromkeys(wanted)]


def _must_be_named(progress: Progress) -> bool:
    """Whether --parked leaves this task out.

    A person may have dropped its commit on purpose. Or its agent waits for a reply, and would only ask again.
    """
    gate = progress.failure.gate if progress.failure else None
    return progress.left_target or gate in (Gate.QUESTION, Gate.ALREADY_DONE)
