"""Resolves what a person asked a run to do into its settings and its selection of tasks."""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.board.task_sets import read_task_set
from lanes.model.errors import UsageError
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.settings.resolve import load_settings
from lanes.settings.selection import with_settings


def resolve_run(
    layout: Layout, flags: Mapping[str, object], asked: Selection, task_set: str | None = None
) -> tuple[Settings, Selection]:
    """The result goes to `run_board` or `dry_run`, whose start-up holds the guards."""
    settings = load_settings(layout, flags, os.environ)
    if flags.get("issues") and (asked.file or asked.items or asked.kanban or task_set):
        raise UsageError(
            "--issues chooses the tasks, so give no FILE, --kanban, --task-set or items with it."
        )
    if task_set is None:
        return settings, with_settings(asked, settings, layout.checkout)
    if asked.file or asked.items or asked.kanban or asked.ids or asked.tags:
        raise UsageError(
            "--task-set chooses the tasks, so give no FILE, --id, --tag, --kanban or items with it."
        )
    with Board(layout) as board:
        asked = replace(asked, ids=read_task_set(board, task_set))
    return settings, with_settings(asked, replace(settings, file=None, issues=None), layout.checkout)
