"""`lanes accept`."""

import sys
from functools import partial
from typing import Any

import click

from lanes.actions.accept import land_accepted, request_accept
from lanes.actions.review import review
from lanes.actions.single_task import is_proposed
from lanes.actions.status import is_running
from lanes.actions.typed_ids import full_ids
from lanes.board.typed_fields import public_fields
from lanes.cli.flags import GATE_KEYS, pop_flags, some_settings_options
from lanes.cli.output import json_option, print_json, say
from lanes.cli.without_agents import WithoutAgents
from lanes.git.discover import find_layout
from lanes.model.attempts import WAIVABLE
from lanes.model.tasks import DoneHow, Status, Task
from lanes.model.text import one_line
from lanes.report.terminal.view import open_view


@click.command()
@click.argument("task_id", metavar="ID")
@click.option("--from", "ref", metavar="REF", help="Your own branch or commit, in place of the saved work.")
@click.option("--waive", metavar="GATE", multiple=True, help=f"One of: {', '.join(WAIVABLE)}. Repeats.")
@some_settings_options(*GATE_KEYS, "allow_red")
@json_option
def accept_command(
    task_id: str, ref: str | None, waive: tuple[str, ...], as_json: bool, **options: Any
) -> int:
    """Land a task's saved work, or your own, through the gates and the queue. No agent works on it.

    With no change to land, this confirms that the task is done already, if its own checks pass. If it fails a
    gate or conflicts, it is parked again and this exits 2. The gates are those of the task's last run, unless
    a flag says otherwise. A run that is going on lands it under its own.
    """
    tell, layout = partial(say, err=as_json), find_layout()
    [task_id] = full_ids(layout, task_id)
    request = request_accept(layout, task_id, pop_flags(options), ref=ref, waive=waive)
    if was_running := is_running(layout):
        tell(f"Queued {one_line(request.task.id)} for the run that is going on. Ctrl-C only ends this wait.")
    with open_view(sys.stderr if as_json else sys.stdout) as view:
        result = land_accepted(layout, request, [WithoutAgents(view)])
    if result.detail:
        tell(result.detail)
    tell(_about(result.task))
    settings = request.settings
    if result.task.commit and settings.base and settings.land != "pr" and not (settings.push or was_running):
        tell("Nothing was pushed. The next `lanes run --push` or `lanes publish` sends it.")
    if result.exit_code and (item := next((i for i in review(layout) if i.task_id == result.task.id), None)):
        tell(f"Next: {item.command}")
    if as_json:
        print_json(public_fields(result.task))
    return result.exit_code


def _about(task: Task) -> str:
    name = one_line(task.id)
    if task.status is Status.DONE and task.commit:
        where = "on the branch" if task.done_how is DoneHow.BRANCHED else "and landed on"
        return f"{name} is accepted, {where} {task.branch} as {task.commit[:8]}."
    if task.status is Status.DONE:
        return f"{name} is done, with no change."
    if is_proposed(task):
        return f"{name} is accepted, and in review at {task.pull_request}"
    return f"{name} has not landed, and its work is kept: {task.reason or 'it is still queued'}"
