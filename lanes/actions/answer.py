"""Answers an agent's question, which queues its task again."""

from typing import NamedTuple

from lanes.actions.status import read_status, rerun_hint_of
from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.model.errors import UsageError
from lanes.model.hints import UNKNOWN_RUN, Hint
from lanes.model.layout import Layout
from lanes.model.tasks import Task


class Answered(NamedTuple):
    task: Task
    run_hint: Hint | None  # What will run it. None if the live run does.


def answer(layout: Layout, task_id: str, text: str) -> Answered:
    if not text.strip():
        raise UsageError("The answer is empty. Say what the agent should do.")
    with board_to_change(layout) as board:
        task = edits.answer(board, task_id, text.strip().encode(errors="replace").decode())
        attempts = board.attempts(task_id, last=1, long_answers=False)
    live = read_status(layout)
    if live and live.state == "running" and not live.stopping:
        return Answered(task, None)
    return Answered(task, rerun_hint_of(layout, attempts[0].run_id) if attempts else UNKNOWN_RUN)
