"""Has an agent propose blockers, scopes and sizes, predicts what they save, and writes them if asked."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lanes.actions.plan import checked_pace, plan_settings, read_entries
from lanes.board import sources
from lanes.board.access import board_to_change
from lanes.board.annotating import Proposal, annotate, checklist_of
from lanes.board.selection import Selection, choose
from lanes.board.store import Board
from lanes.model.errors import LanesError, UsageError
from lanes.model.layout import Layout
from lanes.model.tasks import OPEN, Kind, Status, Task
from lanes.plan.inference import answer_for, read_proposals
from lanes.plan.planner import Plan, Planner
from lanes.plan.sizing import MAX_TASKS
from lanes.process.signals import interruptible


class Inference(Struct, frozen=True, kw_only=True):
    proposals: dict[str, Proposal]  # by task ID
    seconds_before: float  # in the order that the tasks have now, with the proposed sizes
    seconds_after: float
    cost_usd: float | None
    estimated_cost_usd: float
    answer_file: str
    reused: bool  # The answer is that of an earlier pass.
    file: str | None  # the checklist that can take the proposals
    written: bool


class Inferred(NamedTuple):
    plan: Plan  # with the proposals, and without the order that a file implies
    inference: Inference


def infer(
    layout: Layout,
    flags: Mapping[str, object],
    selection: Selection,
    *,
    lane_counts: Sequence[int],
    check_seconds: float | None,
    write: bool,
    warn: Callable[[str], None],
) -> Inferred:
    with board_to_change(layout) as board:
        settings, selection = plan_settings(board, flags, selection, warn)
        selection = _with_its_file(board, selection)
        with board.rolled_back():
            before = read_entries(board, settings, selection, warn)
            every = [task for task, _ in before]
            if selection.file == Path("-") and not selection.independent:
                raise UsageError("Standard input can be read only once. Add --independent, or name a file.")
            if selection.file and not selection.independent:
                choose(board, replace(selection, independent=True))
                every = [board.task(task.id) for task in every]
            asked = [task for task in every if _is_to_do(task)]
            _check_task_count(len(asked))
            checklist = checklist_of(board, asked)
        if write and not checklist:
            raise UsageError(
                "--write adds sub-bullets to one Markdown checklist, and these tasks are not from one. "
                "Without it the proposals are shown, and `lanes task edit` can set them."
            )
        with interruptible() as cancel:
            answer = answer_for(layout, settings, asked, cancel, reuse=write)
        pace = checked_pace(board, settings, before, check_seconds, warn)
    proposals = read_proposals(answer, asked, every, warn)
    planned = {task.id: proposals.get(task.id, Proposal()).applied_to(task) for task in every}
    plan = Planner([(planned[task.id], progress) for task, progress in before], settings, pace).plan(
        lane_counts
    )
    sized = [(replace(task, size=planned[task.id].size), progress) for task, progress in before]
    inference = Inference(
        proposals=proposals,
        seconds_before=Planner(sized, settings, pace).plan([plan.lanes]).seconds,
        seconds_after=plan.seconds,
        cost_usd=answer.cost_usd,
        estimated_cost_usd=answer.estimated_cost_usd,
        answer_file=str(answer.path),
        reused=answer.is_reused,
        file=os.path.relpath(checklist.path) if checklist else None,
        written=bool(write and checklist and annotate(checklist, proposals)),
    )
    return Inferred(plan, inference)


def _is_to_do(task: Task) -> bool:
    return task.status in (*OPEN, Status.PARKED) and task.kind is not Kind.CONTAINER


def _check_task_count(count: int) -> None:
    if not count:
        raise LanesError("There is no open task, so there is nothing to infer.")
    if count > MAX_TASKS:
        raise UsageError(
            f"--infer takes up to {MAX_TASKS} open tasks in its one pass, and there are {count:,}. "
            "Choose some with --tag or --id, and give a FILE with --independent."
        )


def _with_its_file(board: Board, selection: Selection) -> Selection:
    """If no source is named and all open tasks came from one file, selects that, as it was last read."""
    if selection.file or selection.items or selection.issues or selection.kanban:
        return selection
    names = {task.source for task in board.tasks(long_answers=False) if _is_to_do(task)}
    name = names.pop() if len(names) == 1 else None
    read = board.note(sources.note_key(name), sources.Choices) if name else None
    if not (name and read and (path := Path(board.layout.checkout, name)).is_file()):
        return selection
    return replace(selection, file=path, format=read.format, independent=read.independent)
