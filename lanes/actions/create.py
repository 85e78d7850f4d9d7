"""Adds a task to the board. From inside a lane, it files a follow-up to the backlog."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from lanes.actions.fields import read_fields
from lanes.board import edits, naming, validity
from lanes.board.access import board_to_change, in_lane
from lanes.board.formats import native
from lanes.board.store import Board
from lanes.lane.environment.secrets import likely_secrets
from lanes.model.errors import LanesError, UsageError
from lanes.model.layout import Layout
from lanes.model.tasks import Status, Task


class Created(NamedTuple):
    task: Task
    dropped_checks: bool = False  # A follow-up may not bring commands that the run would execute.


def create(layout: Layout, task_id: str, fields: Mapping[str, Any]) -> Created:
    """An empty `task_id` is made from the title."""
    task = Task(id=task_id, **read_fields(fields))
    if not all(fields.get("checks", ())):  # The usual cause is a shell variable that is not set.
        raise UsageError("--check is empty. Give it a command, or leave it out.")
    if not task.label.strip():
        raise UsageError("A task needs a TITLE, --body or --body-file: it has no title and no body.")
    if in_lane(layout):
        follow_up = replace(task, status=Status.BACKLOG, checks=(), allow_test_changes=False)
        return Created(_file_follow_up(layout, follow_up), dropped_checks=bool(task.checks))
    with Board(layout) as board:
        return Created(edits.create(board, task))


def create_unless_queued(layout: Layout, text: str) -> Task:
    """The first line of `text` is the title. A queued task that says the same is returned instead."""
    title, _, body = (part.strip() for part in text.strip().partition("\n"))
    with board_to_change(layout) as board, board.transaction():
        for task in board.tasks(status=Status.TODO):
            if (task.title, task.body) == (title, body):
                return task
        return edits.create(board, Task(id="", title=title, body=body))


def _file_follow_up(layout: Layout, task: Task) -> Task:
    if not (follow_ups := os.environ.get("LANES_FOLLOW_UPS")):
        with Board(layout, by="agent") as board:
            return edits.create(board, task)
    # A sandboxed agent cannot write to the board, so the run files this when the attempt ends.
    if fault := validity.fault(task):
        raise LanesError(f"Cannot file this follow-up: {fault}.")
    task = replace(task, id=task.id or naming.slug(_without_secrets(task.label)))
    with Path(follow_ups).open("ab") as file:
        file.write(native.write_line(task))
    return task


def _without_secrets(title: str) -> str:
    """The run masks a secret in the title, but would not know it in an ID, which is in lower case."""
    for secret in likely_secrets(os.environ):
        title = title.replace(secret, "")
    return title
