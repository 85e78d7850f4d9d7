"""Changes a task's fields."""

from collections.abc import Mapping

from lanes.actions.fields import read_fields
from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.model.errors import UsageError
from lanes.model.layout import Layout
from lanes.model.tasks import Status, Task


def edit(layout: Layout, task_id: str, changes: Mapping[str, object]) -> Task:
    fields = read_fields(changes)
    if not fields:
        raise UsageError("Nothing to change. `lanes task edit --help` lists the fields.")
    if fields.get("status") not in (None, Status.BACKLOG, Status.TODO):
        raise UsageError(
            f"An edit can set the status to backlog or todo, not {fields['status']}. "
            "Cancel the task, or use `lanes task mark`."
        )
    with board_to_change(layout) as board:
        return edits.edit(board, task_id, **fields)
