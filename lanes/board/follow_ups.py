"""Files the tasks that an agent asked for to the backlog."""

from contextlib import suppress

from lanes.board import limits, naming
from lanes.board.edits import create
from lanes.board.formats import native
from lanes.board.store import Board
from lanes.model.errors import LanesError
from lanes.model.tasks import Status, Task


def file_follow_ups(board: Board, text: str, parent_id: str) -> list[str]:
    """Files the native lines that an agent wrote. Returns their IDs, also of those that were filed before."""
    filed: dict[str, None] = {}
    with board.transaction():
        known = board.note(f"follow-ups:{parent_id}", dict[str, str]) or {}
        lines = [line for line in text.split("\n") if 0 < len(line) <= limits.FOLLOW_UP_CHARACTERS]
        ids: dict[str, str] = {}  # the agent's own IDs, by which its later lines name blockers
        for line in lines[: limits.FOLLOW_UPS * 10]:
            with suppress(LanesError):
                asked = native.read_line(line)
                key = naming.digest(f"{asked.title}\0{asked.body}")
                if key not in known and len(filed) < limits.FOLLOW_UPS:
                    known[key] = create(board, _follow_up(board, asked, parent_id, ids)).id
                if key in known:
                    filed[known[key]] = None
                    ids[asked.id or key] = known[key]
        board.set_note(f"follow-ups:{parent_id}", known or None)
    return list(filed)


def _follow_up(board: Board, asked: Task, parent_id: str, ids: dict[str, str]) -> Task:
    """Copies only harmless fields: an agent may not set checks, an agent, a status or keys of `extra`."""
    return Task(
        id=asked.id and naming.free_name(asked.id, parent_id, board.get),
        title=asked.title,
        body=asked.body,
        status=Status.BACKLOG,
        blocked_by=tuple(filter(board.get, (ids.get(blocker, blocker) for blocker in asked.blocked_by))),
        scope=asked.scope,
        locks=asked.locks,
        priority=asked.priority,
        size=asked.size,
        kind=asked.kind,
        tags=asked.tags,
        extra={"follow_up_of": parent_id},
    )
