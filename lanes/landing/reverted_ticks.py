"""Takes a committed tick back with its task.

git would find a conflict with each later tick on a neighbouring line. So a revert's work leaves all ticks
alone, and the task's own is set when the revert's commit is built.
"""

from collections.abc import Collection
from contextlib import suppress

from lanes.board import sources
from lanes.board.store import Board
from lanes.git.objects import Objects
from lanes.landing.board_file import BoardFile, place_of
from lanes.model.errors import LanesError

TICKS_FROM = "ticks_from"  # A key of a revert's `extra`: the commit that has the tick as it is to be.


def with_ticks_of(board: Board, objects: Objects, tree: str, other: str) -> str:
    """Returns `tree` with each task ticked or open as the other tree has it."""
    for name in {task.source for task in board.tasks(long_answers=False) if task.source}:
        source = board.note(sources.note_key(name), sources.Source)
        if source and len({objects.find(each, place_of(name, source)) for each in (tree, other)}) > 1:
            with suppress(LanesError):  # What cannot be read has no ticks.
                file = BoardFile(board, objects, name, tree)
                tree = file.like(tree, BoardFile(board, objects, name, other), file.task_ids)
    return tree


def restore(
    board: Board, objects: Objects, revert_id: str, tree: str, edited: Collection[str]
) -> tuple[str, list[str]]:
    """Returns the revert's tree, and the task that it ticks if it undoes another revert."""
    task = board.get(revert_id)
    before = task.extra.get(TICKS_FROM) if task else None
    seen = set()
    while task and task.reverts and task.id not in seen:
        seen.add(task.id)
        task = board.get(task.reverts)
    if task and task.source and isinstance(before, str):
        with suppress(LanesError):  # The file may be gone by now.
            file = BoardFile(board, objects, task.source, tree)
            wanted = BoardFile(board, objects, task.source, objects.tree_of(before))
            # Whether its parents are finished again depends on their other children too.
            task_ids = [task.id, *(each for each in file.parents(task.id) if each in wanted.open)]
            free = [
                each for each in task_ids if each in file.task_ids and file.paths(each).isdisjoint(edited)
            ]
            return file.like(tree, wanted, free), [each for each in free if each in wanted.done]
    return tree, []
