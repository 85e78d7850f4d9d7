"""Marks tasks as done that a teammate has ticked in the base's version of their file."""

from contextlib import suppress

from lanes.board import edits
from lanes.board.graph import nearest_blockers
from lanes.board.store import Board
from lanes.git.objects import Objects
from lanes.landing.board_file import BoardFile
from lanes.model.errors import LanesError
from lanes.model.tasks import DoneHow, Status
from lanes.model.text import listed


def take_base_ticks(board: Board, objects: Objects, tip: str, base_tip: str | None) -> list[str]:
    """Does what an import would do after a pull. Returns the notices for a person."""
    if not base_tip or base_tip == tip:
        return []
    queued = {task.id: task for task in board.tasks(status=Status.TODO)}
    ticked: list[str] = []
    for name in sorted({task.source for task in queued.values() if task.source}):
        with suppress(LanesError):  # Either side may lack the file.
            ours, theirs = (
                BoardFile(board, objects, name, objects.tree_of(each)) for each in (tip, base_tip)
            )
            ticked += sorted((theirs.done & ours.open).intersection(queued))
    with board.transaction():
        for task_id in ticked:
            edits.edit(board, task_id, status=Status.DONE, done_how=DoneHow.IMPORTED)
        # The tasks on either side of a ticked one must still keep their order.
        done = set(ticked)
        for task in queued.values():
            if task.id not in done and not done.isdisjoint(task.blocked_by):
                further = nearest_blockers(task, queued.get, lambda each: each.id not in done)
                blockers = dict.fromkeys((*task.blocked_by, *(each.id for each in further)))
                edits.edit(board, task.id, blocked_by=tuple(blockers))
    return [f"These are ticked on the base, and are now done: {listed(ticked)}."] if ticked else []
