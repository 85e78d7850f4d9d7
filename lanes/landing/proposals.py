"""What the board remembers of each task's pull request, from its first commit until it is merged."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lanes.board.graph import nearest_blockers
from lanes.board.store import Board
from lanes.landing.protocol import FindTask
from lanes.model.tasks import DoneHow, Kind, Status, Task

NOTE = "proposals-1"  # The number is the format's version.


class Proposal(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The task's own change is that from `base` to `head`. Its saved work always derives from `head`."""

    branch: str
    first: str  # commit, which tells this branch from another of the same name
    base: str
    head: str
    attempt_id: str  # the last whose work went into `head`
    sent: str | None = None  # the head as the remote last had it
    number: int | None = None
    against: str | None = None  # the branch that the forge was told to merge it into
    is_closed: bool = False
    needs_new_base: bool = False
    updated_for: tuple[str, ...] = ()  # the commits that it was last sent back to take in
    repairs: int = 0
    handled: tuple[str, ...] = ()  # feedback, by its keys
    unanswered: tuple[str, ...] = ()  # those of them that have no reply yet


def read_proposals(board: Board) -> dict[str, Proposal]:
    """By task ID."""
    return board.note(NOTE, dict[str, Proposal]) or {}


def store_proposal(board: Board, task_id: str, proposal: Proposal | None) -> None:
    with board.transaction():
        proposals = read_proposals(board) | {task_id: proposal}
        board.set_note(NOTE, {name: each for name, each in proposals.items() if each} or None)


def change_proposal(board: Board, task_id: str, **changes: Any) -> None:
    """The lander and the sync each write their own fields, from different threads."""
    with board.transaction():
        if proposal := read_proposals(board).get(task_id):
            store_proposal(board, task_id, replace(proposal, **changes))


def blockers_of(task: Task, find: FindTask) -> tuple[list[Task], list[str]]:
    """The blockers that are not merged yet, and the merge commits of those that are."""
    blockers = list(nearest_blockers(task, find, lambda blocker: blocker.kind is Kind.CHANGE))
    merged = [each.commit for each in blockers if each.done_how is DoneHow.MERGED and each.commit]
    return [each for each in blockers if each.status is not Status.DONE], merged
