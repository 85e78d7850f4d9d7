"""Predicts a run, after an agent has sized its tasks if that is asked for."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lanes.agents import catalog
from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.board.selection import Selection, choose
from lanes.board.store import Board
from lanes.model.errors import LanesError, UsageError
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.plan import sprint
from lanes.plan.planner import Plan, Planner, recorded_pace
from lanes.plan.sizing import Sizing, needs_size, size_tasks
from lanes.process.signals import interruptible
from lanes.run.driver.board_feed import BoardFeed
from lanes.run.reconcile import landed, lost
from lanes.run.reconcile.saved import take_saved_work
from lanes.run.reconcile.survey import branches
from lanes.run.startup.preflight import needing_an_agent
from lanes.run.startup.startup import check_for_loss
from lanes.run.startup.weak_checks import weak_checks_warning
from lanes.run.team.issues import with_issues
from lanes.settings.resolve import escalation_of, load_settings, parse_mix
from lanes.settings.selection import with_settings


class Prediction(NamedTuple):
    plan: Plan
    sprint: sprint.Sprint | None
    sizing: Sizing | None
    sizes_kept: bool  # Tasks that were read from a file or from items are not on the board to be changed.


def predict(
    layout: Layout,
    flags: Mapping[str, object],
    selection: Selection,
    *,
    lane_counts: Sequence[int],
    check_seconds: float | None,
    capacity: sprint.Capacity | None,
    estimate: bool,
    warn: Callable[[str], None],
) -> Prediction:
    if selection.write_back:
        raise UsageError("--write-back is for `lanes run`: a plan changes no file.")
    with board_to_change(layout) if estimate else Board(layout) as board:
        settings = load_settings(layout, flags, os.environ)
        selection = replace(with_settings(selection, settings, layout.checkout), write_back=False)
        for name in parse_mix(settings.service) | escalation_of(settings):
            try:
                catalog.resolve(name, settings.agents, layout.checkout)
            except LanesError as error:
                warn(f"A run would not start. {error}")
        selection = with_issues(board, settings, selection)
        with board.rolled_back(), branches(board, settings.target) as targets:
            told = check_for_loss(board, selection)
            for target in targets:
                told += lost.recheck_done(target)
            chosen = choose(board, selection)
            for target in targets:
                told += landed.record(target, landed.find_unrecorded(target)) + take_saved_work(target)
            entries = BoardFeed(board, chosen.task_ids).read()
        weak_checks = weak_checks_warning(needing_an_agent(entries), settings)
        for warning in filter(None, (*told, *chosen.warnings, weak_checks)):
            warn(warning)
        sizing, keep_sizes = None, not (selection.file or selection.items or selection.issues)
        if estimate and (unsized := [task for task, _ in entries if needs_size(task)]):
            sizing = _size(board, settings, unsized, keep=keep_sizes)
            entries = [(replace(task, size=sizing.sizes.get(task.id, task.size)), p) for task, p in entries]
        pace = recorded_pace(board, settings)
    if not (settings.check or any(task.checks for task, _ in entries)):
        if check_seconds:
            warn("There is no check to take that --check-time. Give one with --check.")
        pace = replace(pace, check_seconds=0.0)
    elif check_seconds:
        pace = replace(pace, check_seconds=check_seconds)
    planner = Planner(entries, settings, pace)
    plan = planner.plan(lane_counts)
    return Prediction(plan, sprint.cut(planner, plan, capacity) if capacity else None, sizing, keep_sizes)


def _size(board: Board, settings: Settings, tasks: list[Task], *, keep: bool) -> Sizing:
    with interruptible() as cancel:
        sizing = size_tasks(board.layout, settings, tasks, cancel)
    if keep:
        with board.transaction():
            for task_id, size in sizing.sizes.items():
                if (task := board.get(task_id)) and needs_size(task):
                    edits.edit(board, task_id, size=size)
    return sizing
