"""`lanes split`."""

import os
import shlex
from typing import BinaryIO

import click

from lanes.assist.split import split
from lanes.board.access import board_to_change
from lanes.board.encoding import decode
from lanes.cli.output import json_option, print_json, say
from lanes.model.errors import LanesError
from lanes.model.tasks import Task
from lanes.model.text import one_line
from lanes.process.signals import interruptible
from lanes.settings.resolve import load_settings

_LARGEST_SPEC = 1 << 20


@click.command("split")
@click.argument("spec", type=click.File("rb"))
@click.option("-s", "--service", metavar="AGENT", help="The agent to ask. [default: the run's first]")
@click.option("-m", "--model", metavar="MODEL", help="A model or shorthand. [default: the run's]")
@click.option("--timeout", metavar="TIME", help="The deadline of the pass. [default: the run's]")
@click.option("--max-turns", metavar="N", help="Turns in the pass. [default: the run's]")
@click.option("--max-attempt-cost", metavar="USD", help="Estimated spend on the pass. [default: the run's]")
@json_option
def split_command(spec: BinaryIO, as_json: bool, **flags: str | None) -> None:
    """Have an agent split the file SPEC (- is stdin) into tasks, and file them to the backlog for review."""
    data = spec.read(_LARGEST_SPEC + 1)
    if len(data) > _LARGEST_SPEC:
        raise LanesError(
            "The spec is over 1 MB. Split it in parts, or give one that names the files to read."
        )
    if not (text := decode(data, "The spec")).strip():
        raise LanesError("The spec is empty. Write in it what you want built.")
    with board_to_change() as board, interruptible() as cancel:
        given = {key: value for key, value in flags.items() if value is not None}
        tasks = split(board, load_settings(board.layout, given, os.environ), text, cancel)
    if as_json:
        print_json(tasks)
        return
    for task in tasks:
        _show(task)
    say(f"\nFiled {len(tasks)} to the backlog, where nothing runs.")
    if any(task.checks for task in tasks):
        say("The agent wrote the checks above, and they will run as your shell commands: read them first.")
    ids = [task.id for task in tasks]
    dashes = ["--"] if any(task_id.startswith("-") for task_id in ids) else []
    say(f"To queue them: {shlex.join(['lanes', 'task', 'retry', *dashes, *ids])}")


def _show(task: Task) -> None:
    say(f"{one_line(task.id)}  {one_line(task.label)}")
    for label, values in (("after", task.blocked_by), ("scope", task.scope), ("locks", task.locks)):
        if values:
            say(f"    {label}: {', '.join(map(one_line, values))}")
    for check in task.checks:
        say("    check: " + check.replace("\n", "\n         > "))  # in full, since it is up for review
