"""`lanes run`."""

import os
import sys
from typing import Any

import click

from lanes.cli.flags import pop_flags, settings_options
from lanes.cli.output import json_option
from lanes.cli.selection import ManyEnvCommand, pop_selection, selection_options
from lanes.git.discover import find_layout
from lanes.report.folder import STATUS_FILE, board_latest
from lanes.report.terminal import open_view
from lanes.run.drain import drain
from lanes.run.settings import load_settings


@click.command("run", cls=ManyEnvCommand)
@settings_options
@selection_options
@json_option
def run_command(as_json: bool, **options: Any) -> int:
    """Drain the board, or import FILE and run its tasks.

    Repeating the command carries on where it stopped. It exits 0 when drained or at a cap that you set, 1 if
    it could not run, 2 if it needs a person, and 130 if interrupted.
    """
    selection, layout = pop_selection(options), find_layout()
    settings = load_settings(layout, pop_flags(options), os.environ)
    with open_view(sys.stderr if as_json else sys.stdout, live=not settings.live) as view:
        finished = drain(layout, settings, selection, [view])
    if as_json:
        click.echo((board_latest(layout) / STATUS_FILE).read_bytes(), nl=False)
    return finished.exit_code
