"""Finds the attempt that a person means."""

from lanes.board.store import Board
from lanes.model.attempts import Attempt
from lanes.model.errors import LanesError
from lanes.model.text import listed, one_line

_SHORTEST_PREFIX = 6


def find_attempt(board: Board, any_id: str) -> Attempt:
    """By its ID, or the newest of a task or a session. The start of a session's or attempt's ID will do."""
    any_id = any_id.encode(errors="replace").decode()
    if task := board.get(any_id):
        if newest := board.attempts(task.id, last=1):
            return newest[0]
        state = f"{task.status}: {one_line(task.reason, 500).rstrip('.')}" if task.reason else task.status
        raise LanesError(f"No agent has worked on task {one_line(any_id)}. Its status is {state}.")
    if attempt := board.attempt(any_id):
        return attempt
    attempts = board.attempts(long_answers=False)
    by_name = {name: each.id for each in attempts for name in (each.id, each.session_id) if name}
    matches = [name for name in by_name if name.startswith(any_id) and len(any_id) >= _SHORTEST_PREFIX]
    meant = {by_name[any_id]} if any_id in by_name else {by_name[name] for name in matches}
    if len(meant) == 1 and (attempt := board.attempt(meant.pop())):
        return attempt
    if matches:
        raise LanesError(f"{one_line(any_id)} could be {listed(matches)}. Type more of it.")
    raise LanesError(
        f"There is no task, attempt or session {one_line(any_id)}. `lanes session list` shows them."
    )
