"""Cancels a task once the revert of it has landed."""

from lanes.board import edits
from lanes.board.store import Board
from lanes.model.events import Event, TaskChanged
from lanes.model.tasks import DoneHow, Status, Task

_PENDING_NOTE = "reverts"


class RevertListener:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._due = False

    def handle(self, event: Event) -> None:
        if isinstance(event, TaskChanged) and event.status is Status.DONE:
            self._due = True

    def flush(self, now: float) -> None:
        if self._due:
            self._due = False
            finish_reverts(self._board)


def pending_reverts(board: Board) -> list[Task]:
    """The revert tasks whose originals are still to be cancelled."""
    return [board.task(task_id) for task_id in board.note(_PENDING_NOTE, list[str]) or ()]


def set_pending_reverts(board: Board, reverts: list[Task]) -> None:
    board.set_note(_PENDING_NOTE, [task.id for task in reverts] or None)


def finish_reverts(board: Board) -> None:
    if not pending_reverts(board):
        return
    with board.transaction():
        pending = pending_reverts(board)
        for revert in pending:
            if revert.status is Status.DONE and revert.done_how is not DoneHow.BRANCHED:
                _cancel_original(board, revert)
        set_pending_reverts(board, [task for task in pending if task.status is not Status.DONE])


def _cancel_original(board: Board, revert: Task) -> None:
    original = board.get(revert.reverts or "")
    if not original or original.commit != revert.reverted_commit:
        return  # It was reopened in the meantime.
    edits.edit(board, original.id, status=Status.CANCELLED, reason=_reverted_by(revert))
    # Reverting a revert brings the first task's change back, so that task is done again.
    restored = board.get(original.reverts or "")
    if restored and restored.reason == _reverted_by(original):
        result = {"done_how": revert.done_how, "commit": revert.commit, "branch": revert.branch}
        edits.edit(board, restored.id, status=Status.DONE, **result)


def _reverted_by(revert: Task) -> str:
    return f"reverted by {revert.id}"
