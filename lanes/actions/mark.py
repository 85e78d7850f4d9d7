"""Sets a task's status by hand, with a response that says why."""

import re

from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.model.errors import UsageError
from lanes.model.layout import Layout
from lanes.model.tasks import Status, Task
from lanes.model.text import one_line


def mark(layout: Layout, task_id: str, status: Status, response: str | None, commit: str | None) -> Task:
    if not response or response.isspace():
        raise UsageError(
            "A mark needs a response. Say what was done, or why, with --response or --response-file."
        )
    if commit is not None and not re.fullmatch(r"[0-9a-fA-F]{4,64}", commit):
        raise UsageError(
            f"--commit takes a commit's hash, not {one_line(commit)}. `git rev-parse` prints it."
        )
    with board_to_change(layout) as board:
        return edits.mark(board, task_id, status, response, commit)
