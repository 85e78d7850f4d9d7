"""Completes the task IDs that a person typed. The Python API and files give whole IDs, and skip this."""

from collections.abc import Sequence

from lanes.board.access import in_lane
from lanes.board.lookup import full_id
from lanes.board.store import Board
from lanes.model.layout import Layout


def full_ids(layout: Layout, *typed: str) -> list[str]:
    with Board(layout) as board:
        return [full_id(board, name) for name in typed]


def full_blockers(layout: Layout, task_id: str, typed: Sequence[str]) -> list[str]:
    """The task's own ID and its present blockers are whole IDs, even if the board lacks them."""
    if in_lane(layout):  # A follow-up may wait for another, which is not on the board yet.
        return list(typed)
    with Board(layout) as board:
        task = board.get(task_id)
        whole = (task_id, *(task.blocked_by if task else ()))
        return [name if name in whole else full_id(board, name) for name in typed]
