"""Finds the attempt that a person means."""

from lanes.board.lookup import only_match, starting_with
from lanes.board.store import Board
from lanes.model.attempts import Attempt
from lanes.model.errors import LanesError
from lanes.model.tasks import Task
from lanes.model.text import one_line

_SHORTEST_PREFIX = 6  # of a session's or an attempt's ID


def find_attempt(board: Board, any_id: str) -> Attempt:
    """By its ID, or the newest of a task or a session."""
    found = find_task_or_attempt(board, any_id)
    if isinstance(found, Attempt):
        return found
    if newest := board.attempts(found.id, last=1):
        return newest[0]
    state = f"{found.status}: {one_line(found.reason, 500).rstrip('.')}" if found.reason else found.status
    raise LanesError(f"No agent has worked on task {one_line(found.id)}. Its status is {state}.")


def find_task_or_attempt(board: Board, any_id: str) -> Task | Attempt:
    """A session stands for its newest attempt. A whole ID of any kind wins over the start of another."""
    any_id = any_id.encode(errors="replace").decode()
    if found := board.get(any_id) or board.attempt(any_id):
        return found
    attempts = board.attempts(long_answers=False)
    by_name = {name: each for each in attempts for name in (each.id, each.session_id) if name}
    name = any_id if any_id in by_name else _completed(board, any_id, by_name)
    if task := board.get(name):
        return task
    if name in by_name and (attempt := board.attempt(by_name[name].id)):
        return attempt
    raise LanesError(
        f"There is no task, attempt or session {one_line(any_id)}. `lanes session list` shows them."
    )


def _completed(board: Board, typed: str, by_name: dict[str, Attempt]) -> str:
    tasks = dict.fromkeys(starting_with(typed, board.statuses()))
    names = starting_with(typed, by_name) if len(typed) >= _SHORTEST_PREFIX else []
    # An attempt's ID begins with its task's, so the start of both means the task.
    passes = {by_name[name].id: name for name in names if by_name[name].task_id not in tasks}
    return only_match(typed, [*tasks, *passes.values()])
