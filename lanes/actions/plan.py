"""Predicts a run, after an agent has sized its tasks if that is asked for."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lanes.agents import catalog
from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.board.one_lane import order_warnings
from lanes.board.selection import Selection, choose
from lanes.board.store import Board
from lanes.model.attempts import Progress
from lanes.model.errors import LanesError, UsageError
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.plan import sprint
from lanes.plan.planner import Pace, Plan, Planner, recorded_pace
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
from lanes.settings.resolve import escalation_of, lane_count, load_settings, parse_mix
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
    with board_to_change(layout) if estimate else Board(layout) as board:
        settings, selection = plan_settings(board, flags, selection, warn)
        with board.rolled_back():
            entries = read_entries(board, settings, selection, warn)
            lanes = max(lane_counts, default=lane_count(settings))
            for warning in order_warnings(board, (task for task, _ in entries), lanes):
                warn(warning)
        if weak_checks := weak_checks_warning(needing_an_agent(entries), settings):
            warn(weak_checks)
        sizing, keep_sizes = None, not (selection.file or selection.items or selection.issues)
        if estimate and (unsized := [task for task, _ in entries if needs_size(task)]):
            sizing = _size(board, settings, unsized, keep=keep_sizes)
            entries = [(replace(task, size=sizing.sizes.get(task.id, task.size)), p) for task, p in entries]
        pace = checked_pace(board, settings, entries, check_seconds, warn)
    planner = Planner(entries, settings, pace)
    plan = planner.plan(lane_counts)
    return Prediction(plan, sprint.cut(planner, plan, capacity) if capacity else None, sizing, keep_sizes)


def plan_settings(
    board: Board, flags: Mapping[str, object], selection: Selection, warn: Callable[[str], None]
) -> tuple[Settings, Selection]:
    """The settings and the selection that a run would have."""
    if selection.write_back:
        raise UsageError("--write-back is for `lanes run`. A plan changes a file only with --infer --write.")
    layout = board.layout
    settings = load_settings(layout, flags, os.environ)
    selection = replace(with_settings(selection, settings, layout.checkout), write_back=False)
    for name in parse_mix(settings.service) | escalation_of(settings):
        try:
            catalog.resolve(name, settings.agents, layout.checkout)
        except LanesError as error:
            warn(f"A run would not start. {error}")
    return settings, with_issues(board, settings, selection)


def read_entries(
    board: Board, settings: Settings, selection: Selection, warn: Callable[[str], None]
) -> list[tuple[Task, Progress]]:
    """The tasks that a run would start from. It changes the board, so the caller rolls that back."""
    with branches(board, settings.target) as targets:
        warnings = check_for_loss(board, selection)
        for target in targets:
            warnings += lost.recheck_done(target)
        chosen = choose(board, selection)
        for target in targets:
            warnings += landed.record(target, landed.find_unrecorded(target)) + take_saved_work(target)
    for warning in (*warnings, *chosen.warnings):
        warn(warning)
    return BoardFeed(board, chosen.task_ids).read()


def checked_pace(
    board: Board,
    settings: Settings,
    entries: list[tuple[Task, Progress]],
    check_seconds: float | None,
    warn: Callable[[str], None],
) -> Pace:
    """The recorded pace, with the checks that this run would have."""
    pace = recorded_pace(board, settings)
    if not (settings.check or any(task.checks for task, _ in entries)):
        if check_seconds:
            warn("There is no check to take that --check-time. Give one with --check.")
        return replace(pace, check_seconds=0.0)
    return replace(pace, check_seconds=check_seconds) if check_seconds else pace


def _size(board: Board, settings: Settings, tasks: list[Task], *, keep: bool) -> Sizing:
    with interruptible() as cancel:
        sizing = size_tasks(board.layout, settings, tasks, cancel)
    if keep:
        with board.transaction():
            for task_id, size in sizing.sizes.items():
                if (task := board.get(task_id)) and needs_size(task):
                    edits.edit(board, task_id, size=size)
    return sizing
