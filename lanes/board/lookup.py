"""Finds the task that a person means by the start of its ID."""

from collections.abc import Iterable

from lanes.board.store import Board
from lanes.model.errors import LanesError
from lanes.model.text import listed, one_line


def full_id(board: Board, typed: str) -> str:
    """A whole ID wins over a longer one. What matches nothing is returned, for the caller to refuse."""
    return typed if board.get(typed) else only_match(typed, starting_with(typed, board.statuses()))


def starting_with(typed: str, names: Iterable[str]) -> list[str]:
    """An empty word matches nothing, since it usually comes from a shell variable that is not set."""
    return [name for name in names if name.startswith(typed)] if typed else []


def only_match(typed: str, matches: list[str]) -> str:
    if matches[1:]:
        raise LanesError(f"{one_line(typed)} could be {listed(matches)}. Type more of it.")
    return matches[0] if matches else typed
