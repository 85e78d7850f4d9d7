"""Reads what an agent did or was told in one attempt, and follows it while the agent works."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from lanes.agents.transcript import render
from lanes.board.store import Board
from lanes.model.attempts import Attempt
from lanes.model.errors import LanesError
from lanes.process.files import is_locked
from lanes.report.follow import follow
from lanes.report.records.runs import find_log
from lanes.report.terminal.sessions import failure_lines


def log_lines(board: Board, attempt: Attempt, *, prompt: bool, following: bool) -> Iterator[str]:
    """The board must stay open until the last line has been taken."""
    path = find_log(board.layout, attempt.run_id, Path(attempt.prompt if prompt else attempt.log))
    if not path.exists() and not _is_at_work(board, attempt) and not failure_lines(attempt):
        raise LanesError(f"{path} is gone. `lanes session info {attempt.id}` shows what the board kept.")
    raw = chain.from_iterable(follow(path, lambda: following and not prompt and _is_at_work(board, attempt)))
    return iter(render("custom" if prompt else attempt.program, raw))


def _is_at_work(board: Board, attempt: Attempt) -> bool:
    """A worker outlives a run that was killed, and holds its lane's lock until its agent has ended."""
    attempt = board.attempt(attempt.id) or attempt
    locks = (board.layout.run_lock, board.layout.worker_lock(attempt.lane))
    return not (attempt.report or attempt.outcome) and any(map(is_locked, locks))
