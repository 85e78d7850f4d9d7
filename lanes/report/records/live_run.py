"""Tells which queued tasks the live run will leave, and why."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from lanes.board import graph
from lanes.board.intake import Intake, joins_any_run, read_intake
from lanes.board.store import Board
from lanes.model.errors import LanesError
from lanes.report.records.folder import board_latest
from lanes.report.records.runs import is_alive, read_status
from lanes.report.records.status import RunStatus


class LeftOut(NamedTuple):
    task_ids: list[str]
    why: str  # It completes "The run ...".


def left_out(board: Board, task_ids: Sequence[str]) -> LeftOut | None:
    """Which of these the live run will not start. None if no run has chosen its tasks and still lives."""
    folder = board_latest(board.layout).resolve()
    if not is_alive(board.layout, folder):
        return None
    if not (intake := read_intake(board)) or intake.run_id != folder.name:
        return None
    if intake.is_over:
        return LeftOut(list(task_ids), "is ending")
    with suppress(LanesError, OSError):  # The intake is written a moment before the first status.
        if why := _why_stopped(intake, read_status(board.layout, folder)):
            return LeftOut(list(task_ids), why)
    if (chosen := intake.task_ids) is None:
        return LeftOut([], "takes the whole board")
    if others := [name for name in task_ids if name not in chosen]:
        # The run may not have seen the change that makes one of these join it.
        progress = board.progress_by_task()
        roots = [name for name in task_ids if name in chosen]
        begun = (board.task(name) for name in others if name in progress)
        roots += (task.id for task in begun if joins_any_run(task, progress[task.id]))
        joining = graph.with_blockers(roots, board.get)
        others = [name for name in others if name not in joining]
    return LeftOut(others, "was given other tasks")


def _why_stopped(intake: Intake, status: RunStatus) -> str | None:
    if status.stopping:
        return "is stopping"
    if intake.max_cost is not None and (status.total_cost_usd or 0) >= intake.max_cost:
        return "has reached --max-cost"
    if intake.max_iterations and status.attempts >= intake.max_iterations:
        return "has reached --max-iterations"
    return None
