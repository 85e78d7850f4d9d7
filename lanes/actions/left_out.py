"""Warns of tasks that were just queued, and that the live run will not take."""

from collections.abc import Iterable

from lanes.board.access import in_lane
from lanes.board.run_commands import command_to_run
from lanes.board.store import Board
from lanes.model.layout import Layout
from lanes.model.tasks import Status, Task
from lanes.model.text import listed
from lanes.process.files import is_locked
from lanes.report.records.live_run import left_out


def left_out_warning(layout: Layout, tasks: Iterable[Task]) -> str | None:
    """Call it after the change is stored. None if no run is going on, or if it takes each queued task."""
    queued = [task.id for task in tasks if task.status is Status.TODO]
    if not queued or in_lane(layout) or not is_locked(layout.run_lock):
        return None
    with Board(layout) as board:
        found = left_out(board, queued)
        if not found or not found.task_ids:
            return None
        return command_to_run(board, found.task_ids).after(
            f"The run that is going on {found.why}, and will not start {listed(found.task_ids)}.\n"
            "Once it has ended:"
        )
