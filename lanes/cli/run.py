"""`lanes run`."""

import os
import sys
from typing import Any

import click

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
from lanes.settings.resolve import load_settings
from lanes.settings.selection import with_settings


@click.command("run", cls=SelectingCommand)
@settings_options
@selection_options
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
def run_command(as_json: bool, is_dry: bool, detached: bool, **options: Any) -> int:
    """Drain the board, or import FILE and run its tasks.

    Repeating the command carries on where it stopped. It exits 0 when drained or at a cap that you set, 1 if
    it could not run, 2 if it needs a person, and 130 if interrupted.
    """
    selection, layout = pop_selection(options), find_layout()
    settings = load_settings(layout, pop_flags(options), os.environ)
    selection = with_settings(selection, settings, layout.checkout)
    listeners: list[Listener] = []
    if detached and settings.live:
        raise UsageError("--live needs the terminal, and --detach leaves it. Choose one.")
    if detached and not is_dry:
        if isinstance(side := detach(layout), StartReport):
            return _tell_outset(side, as_json)
        listeners, as_json = [side], False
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


def _tell_outset(outset: StartReport, as_json: bool) -> int:
    click.echo(outset.said, nl=False, err=as_json or bool(outset.exit_code))
    if as_json and outset.folder:
        click.echo((outset.folder / STATUS_FILE).read_bytes(), nl=False)
    elif outset.folder and outset.exit_code is None:
        say(f"The run goes on as process {outset.pid}, and writes to {outset.folder / OUTPUT_FILE}")
        say("Watch it with `lanes status --watch`, or end it with `lanes stop`.")
    return outset.exit_code or 0
