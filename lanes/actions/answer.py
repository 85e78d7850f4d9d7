"""Answers an agent's question, which queues its task again."""

from typing import NamedTuple

from lanes.actions.status import live_run
from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.board.run_commands import command_to_run
from lanes.model.errors import UsageError
from lanes.model.hints import Hint
from lanes.model.layout import Layout
from lanes.model.tasks import Task
from lanes.report.records.live_run import left_out
from lanes.run.startup.saved_flags import target_of_run


class Answered(NamedTuple):
    task: Task
    run_hint: Hint | None  # What will run it. None if the live run does.


def answer(layout: Layout, task_id: str, text: str) -> Answered:
    if not text.strip():
        raise UsageError("The answer is empty. Say what the agent should do.")
    with board_to_change(layout) as board:
        last, live = board.attempts(board.task(task_id).id, last=1, long_answers=False), live_run(layout)
        fits = bool(live and last and live.target == target_of_run(board, last[0].run_id))
        task = edits.answer(
            board, task_id, text.strip().encode(errors="replace").decode(), joins_live_run=fits
        )
        if (left := left_out(board, [task_id])) and not left.task_ids:
            return Answered(task, None)
        return Answered(task, command_to_run(board, [task_id]))
