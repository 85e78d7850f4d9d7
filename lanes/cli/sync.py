"""`lanes sync`."""

from typing import Any

import click

from lanes.actions.sync import sync
from lanes.board.typed_fields import public_fields
from lanes.cli.flags import pop_flags, some_settings_options
from lanes.cli.output import json_option, print_json, say
from lanes.git.discover import find_layout
from lanes.model.errors import LanesError
from lanes.model.tasks import Status, Task
from lanes.model.text import one_line
from lanes.report.records.folder import SCHEMA_VERSION


@click.command("sync")
@some_settings_options("target", "base", "max_open_prs", "auto_merge", "merge_method", "remote_timeout")
@json_option
def sync_command(as_json: bool, **options: Any) -> None:
    """Bring the board up to date with the base and the forge, and start no agent.

    A merged pull request makes its task done, and a closed one parks it. One with a review, failed CI or a
    conflict is queued for the next run. Pull requests that have not gone out yet are sent.
    """
    result = sync(find_layout(), pop_flags(options))
    if as_json:
        print_json(
            {
                "schema_version": SCHEMA_VERSION,
                "base": result.base,
                "changed": [public_fields(task) for task in result.changed],
                "in_review": [public_fields(task) for task in result.in_review],
                "notes": result.notes,
                "trouble": result.trouble,
            }
        )
    else:
        for task in result.changed:
            say(f"{one_line(task.id)}: {_describe_change(task)}")
        for note in result.notes:
            say(note)
        if not result.trouble:
            waiting = f" In review: {len(result.in_review):,}." if result.in_review else ""
            say(f"The board is up to date with {result.base}.{waiting}")
    if result.trouble:
        raise LanesError(f"The sync is not complete: {result.trouble}.")


def _describe_change(task: Task) -> str:
    if task.status is Status.DONE:
        return f"done, as {one_line(task.commit or '')[:8]} on {task.branch}"
    if task.status is Status.TODO:
        return "queued for the next `lanes run`"
    if task.status is Status.IN_PROGRESS:
        return task.reason or f"in review at {task.pull_request}"
    return f"{task.status}. {task.reason or ''}"
