"""`lanes revert`."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from lanes.actions.revert import RevertRequest, RevertResult, land_revert, request_revert
from lanes.actions.single_task import is_proposed
from lanes.actions.status import is_running
from lanes.actions.typed_ids import full_ids
from lanes.board.typed_fields import public_fields
from lanes.cli.flags import GATE_KEYS, pop_flags, some_settings_options
from lanes.cli.output import json_option, print_json, say
from lanes.cli.without_agents import WithoutAgents
from lanes.git.discover import find_layout
from lanes.model.hints import id_argument
from lanes.model.tasks import DoneHow, Status, Task
from lanes.model.text import listed, one_line
from lanes.report.terminal.view import open_view

_MOST_NAMED = 50


@click.command()
@click.argument("task_id", metavar="ID")
@some_settings_options(*GATE_KEYS)
@json_option
def revert_command(task_id: str, as_json: bool, **options: Any) -> int:
    """Land the inverse of a task through the checks and the queue, and cancel that task.

    No agent runs: if the inverse conflicts or fails a check, it is parked and this exits 2. The gates are
    those of the task's last run, unless a flag says otherwise. A run that is going on lands it under its own.
    """
    tell, flags, layout = partial(say, err=as_json), pop_flags(options), find_layout()
    [task_id] = full_ids(layout, task_id)
    request = request_revert(layout, task_id, flags)
    for line in _about_dependents(task_id, request.dependents):
        tell(line)
    if is_running(layout):
        tell(f"Queued {one_line(request.task.id)} for the run that is going on. Ctrl-C only ends this wait.")
    with open_view(sys.stderr if as_json else sys.stdout) as view:
        result = land_revert(layout, request, [WithoutAgents(view)])
    if result.detail:
        tell(result.detail)
    tell(_about_result(task_id, request, result))
    if as_json:
        affected = [{"id": each.id, "status": each.status} for each in result.dependents]
        print_json(public_fields(result.task) | {"reverts": task_id, "dependents": affected})
    return result.exit_code


def _about_dependents(task_id: str, dependents: Sequence[Task]) -> list[str]:
    name = one_line(task_id)
    done = [task.id for task in dependents if task.status is Status.DONE]
    undone = [task.id for task in dependents if task.status is not Status.DONE]
    lines = [f"Built on {name}, and staying as they are: {listed(done, _MOST_NAMED)}."] if done else []
    if undone:
        lines.append(f"Depending on {name}, and not done yet: {listed(undone, _MOST_NAMED)}.")
    return lines or [f"No task depends on {name}."]


def _about_result(task_id: str, request: RevertRequest, result: RevertResult) -> str:
    name, inverse = one_line(task_id), result.task
    if inverse.done_how is DoneHow.BRANCHED:
        return f"The inverse of {name} is on the branch {inverse.branch}. {name} stays done."
    if is_proposed(inverse):
        return f"The inverse of {name} is in {inverse.pull_request}. {name} stays done until that is merged."
    if inverse.status is Status.DONE:
        again = f"lanes task retry {id_argument(task_id)}"
        return f"Reverted {name} in {str(inverse.commit)[:8]}, and cancelled it. To have it redone: {again}"
    why = f"{name} was not reverted, and stays done: {inverse.reason or f'the revert is {inverse.status}'}"
    if inverse.status is Status.PARKED:
        return request.run_hint.after(
            f"{why}\nTo have an agent do it: lanes task retry {id_argument(inverse.id)} &&"
        )
    return request.revert_hint.after(f"{why}\nTo try again:")
