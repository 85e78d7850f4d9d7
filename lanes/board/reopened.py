"""Names the issues that are done on the board and open again in their tracker.

Most issues that are done here and open there have simply not been closed yet. One counts as reopened if the
tracker had it closed when it was last read, or has marked it as reopened or updated since.
"""

from collections.abc import Mapping

from lanes.board.formats.reading import Reading
from lanes.board.store import Board
from lanes.model.hints import id_value
from lanes.model.tasks import FINISHED, DoneHow, Status, Task

_UNFINISHED = (Status.TODO, Status.BACKLOG)


def find(board: Board, source: str, before: Mapping[str, Task], now: Mapping[str, Task]) -> list[str]:
    """The IDs of the reopened tasks. `before` and `now` are the tracker's, as last read and as read now.

    The result is stored, so that each import names a task until it is closed there or redone here.
    """
    key = f"reopened:{source}"
    known = board.note(key, dict[str, str | None]) or {}
    found = {
        task.id: task.commit
        for task in board.tasks(status=Status.DONE, source=source, long_answers=False)
        if task.id in now and now[task.id].status in _UNFINISHED and task.done_how is not DoneHow.CHILDREN
        if (task.id, task.commit) in known.items()
        or (task.id in before and _was_reopened(before[task.id], now[task.id]))
    }
    if found != known:
        board.set_note(key, found)
    return list(found)


def _was_reopened(before: Task, now: Task) -> bool:
    # A hook may close a bead, and a person reopen it, between two exports. Only its date shows that.
    then, today = (each.extra.get("fields", {}).get("updated_at") for each in (before, now))
    return bool(
        before.status in FINISHED
        or (now.extra.get("reopened") and not before.extra.get("reopened"))
        or (then and today and then != today)
    )


def warn(reading: Reading, task_ids: list[str]) -> None:
    for task_id in task_ids:
        name = id_value(task_id) if len(task_ids) == 1 else "ID"
        reading.warn(
            "These are done on the board, but were reopened or changed in their tracker. "
            f"`lanes task mark todo --id {name} --response WHY` has one redone",
            task_id,
        )
