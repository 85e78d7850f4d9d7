"""Which tasks the live run takes, as it has recorded for other processes."""

from msgspec import Struct

from lanes.board.store import Board
from lanes.model.attempts import Progress
from lanes.model.tasks import Task

NOTE = "intake"


class Intake(Struct, frozen=True, kw_only=True):
    run_id: str  # A killed run leaves its note behind.
    task_ids: frozenset[str] | None  # None is the whole board.
    max_iterations: int | None = None
    max_cost: float | None = None
    is_over: bool = False  # It reads the board no more, though its last hooks may still run.


def joins_any_run(task: Task, progress: Progress) -> bool:
    """A live run takes such a task when it changes, whichever tasks that run was given."""
    return bool(progress.manual_request or progress.joins_live_run or task.merges_commit)


def read_intake(board: Board) -> Intake | None:
    return board.note(NOTE, Intake)


def write_intake(board: Board, intake: Intake) -> None:
    with board.transaction():
        board.set_note(NOTE, intake)
