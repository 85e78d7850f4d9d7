"""Named lists of task IDs, for a command that has too many to spell out."""

from collections.abc import Collection

from lanes.board import naming
from lanes.board.store import Board
from lanes.model.errors import LanesError
from lanes.model.text import one_line

QUEUED = "queued"  # This set is not stored: it is whatever is queued when it is read.
MOST_IDS = 10  # in a command


def read_task_set(board: Board, name: str) -> tuple[str, ...]:
    if name == QUEUED:
        task_ids: list[str] | None = board.open_ids()
    else:
        task_ids = board.note(_note_key(name), list[str]) if name.isalnum() else None
    if task_ids is None:
        raise LanesError(
            f"This board has no task set {one_line(name)}. `lanes status` shows the newest run's command."
        )
    if not task_ids:
        raise LanesError(f"The task set {name} is empty, so there is nothing to run.")
    return tuple(task_ids)


def save_task_set(board: Board, task_ids: Collection[str]) -> str:
    name = naming.fingerprint("\0".join(sorted(task_ids)))[:12]
    with board.transaction():
        board.set_note(_note_key(name), sorted(task_ids))
    return name


def _note_key(name: str) -> str:
    return f"task-set:{name}"
