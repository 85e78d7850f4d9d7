"""Makes the follow-ups that an agent filed the parts of its task, within bounds."""

from collections.abc import Sequence

from lanes.board import edits
from lanes.board.store import Board
from lanes.model.attempts import Progress
from lanes.model.errors import LanesError
from lanes.model.tasks import SPLIT_DEPTH, SPLIT_PARTS, Status, Task


def split(board: Board, task_id: str, filed: Sequence[str]) -> None:
    """Queues the parts, and has the task wait for them. If it raises, they stay in the backlog."""
    whole = board.task(task_id)
    parts = [task for task in map(board.task, filed) if task.status is Status.BACKLOG]
    _require_splittable(board, whole, parts)
    own = {part.id for part in parts}
    for part in parts:
        # Any other blocker could make a cycle, or draw a task that nobody chose into the run.
        blockers = (*whole.blocked_by, *(name for name in part.blocked_by if name in own))
        # A part has the limits that a person gave the whole, so that a split is no way around them.
        edits.edit(
            board,
            part.id,
            status=Status.TODO,
            blocked_by=tuple(dict.fromkeys(blockers)),
            scope=whole.scope or part.scope,
            locks=tuple(dict.fromkeys((*whole.locks, *part.locks))),
            tags=tuple(dict.fromkeys((*whole.tags, *part.tags))),
            priority=whole.priority,
            kind=whole.kind,
            agent=whole.agent,
            model=whole.model,
            allow_test_changes=whole.allow_test_changes,
            note=whole.note,
            extra=part.extra | {"part_of": whole.id},
        )
        board.set_progress(part.id, Progress(exchanges=board.progress(whole.id).exchanges))
    edits.edit(board, whole.id, blocked_by=(*whole.blocked_by, *(part.id for part in parts)))


def parts_of(board: Board, whole: Task) -> list[Task]:
    """The task's parts, and their parts in turn. Each comes after its own parts."""
    parts = (each for each in filter(None, map(board.get, whole.blocked_by)) if each.part_of == whole.id)
    return [each for part in parts for each in (*parts_of(board, part), part)]


def why_not_split(board: Board, task: Task) -> str | None:
    progress = board.progress(task.id)
    if progress.manual_request or task.merges_commit or task.pull_request:
        return "it has work that must stay in one piece"
    if parts_of(board, task):
        return "it has been split before"
    whole: Task | None = task
    for _ in range(SPLIT_DEPTH):
        if not (whole := board.get(whole.part_of) if whole and whole.part_of else None):
            return None
    return "it is already a part of a part"


def _require_splittable(board: Board, whole: Task, parts: list[Task]) -> None:
    if why := why_not_split(board, whole):
        raise LanesError(why)
    if not parts:
        raise LanesError("it filed no parts")
    if len(parts) > SPLIT_PARTS:
        raise LanesError(f"it filed {len(parts)} parts, and {SPLIT_PARTS} are the most")
