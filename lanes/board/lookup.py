"""Finds the task that a person means by the start of its ID."""

from lanes.board.store import Board
from lanes.model.errors import LanesError
from lanes.model.text import listed, one_line


def full_id(board: Board, typed: str) -> str:
    """A whole ID wins over a longer one. What matches nothing is returned, for the caller to refuse."""
    if not typed or board.get(typed):
        return typed
    matches = [name for name in board.statuses() if name.startswith(typed)]
    if matches[1:]:
        raise LanesError(f"{one_line(typed)} could be {listed(matches)}. Type more of it.")
    return matches[0] if matches else typed
