"""`lanes run`."""

import sys
from typing import Any

import click

from lanes.actions.run import resolve_run
from lanes.cli.flags import pop_flags, settings_options
from lanes.cli.output import json_option, say
from lanes.cli.selection import SelectingCommand, pop_selection, selection_options
from lanes.git.discover import find_layout
from lanes.model.errors import UsageError
from lanes.model.events import Listener
from lanes.report.records.folder import STATUS_FILE, board_latest
from lanes.report.terminal.view import open_view
from lanes.run.detach import OUTPUT_FILE, StartReport, detach
from lanes.run.run import run_board


@click.command("run", cls=SelectingCommand)
@settings_options
@selection_options
@click.option(
    "--task-set",
    metavar="NAME",
    help="Only a set of tasks that a run's summary named; `queued` is all that are queued.",
)
@click.option(
    "--detach", "detached", is_flag=True, help="Go on in the background, once an agent has started."
)
@click.option(
    "--dry-run",
    "is_dry",
    is_flag=True,
    help="Show the order, the command lines and the first prompt, and stop.",
)
@json_option
def run_command(as_json: bool, is_dry: bool, detached: bool, task_set: str | None, **options: Any) -> int:
    """Drain the board, or import FILE and run its tasks.

    Repeating the command carries on where it stopped. It exits 0 when drained or at a cap that you set, 1 if
    it could not run, 2 if it needs a person, and 130 if interrupted.
    """
    selection, layout = pop_selection(options), find_layout()
    settings, selection = resolve_run(layout, pop_flags(options), selection, task_set)
    listeners: list[Listener] = []
    if detached and settings.live:
        raise UsageError("--live needs the terminal, and --detach leaves it. Choose one.")
    if detached and not is_dry:
        if isinstance(detached_as := detach(layout), StartReport):
            return _show_start(detached_as, as_json)
        listeners, as_json = [detached_as], False
    if is_dry:
        from lanes.cli.dry_run import show_dry_run
        from lanes.plan.dry_run import dry_run

        show_dry_run(dry_run(layout, settings, selection), as_json=as_json)
        return 0
    with open_view(sys.stderr if as_json else sys.stdout, live=not settings.live) as view:
        finished = run_board(layout, settings, selection, [view, *listeners])
    if as_json:
        click.echo((board_latest(layout) / STATUS_FILE).read_bytes(), nl=False)
    return finished.exit_code


def _show_start(start: StartReport, as_json: bool) -> int:
    click.echo(start.output, nl=False, err=as_json or bool(start.exit_code))
    if as_json and start.folder:
        click.echo((start.folder / STATUS_FILE).read_bytes(), nl=False)
    elif start.folder and start.exit_code is None:
        say(f"The run goes on as process {start.pid}, and writes to {start.folder / OUTPUT_FILE}")
        say("Watch it with `lanes status --watch`, or end it with `lanes stop`.")
    return start.exit_code or 0
