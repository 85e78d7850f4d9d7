"""`lanes runs`."""

import click

from lanes.cli.output import json_option, print_json, say, warn
from lanes.git.discover import find_layout
from lanes.report.records.run_list import list_runs
from lanes.report.records.runs import NO_RUN
from lanes.report.terminal.runs import table


@click.command()
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@json_option
def runs_command(limit: int | None, as_json: bool) -> None:
    """List the runs, newest first. `lanes status RUN` and `lanes report RUN` show one."""
    runs = list_runs(find_layout())[:limit]
    for run in runs:
        if run.state == "damaged":
            warn(str(run.error))
    if as_json:
        print_json(runs)
    else:
        say(table(runs) if runs else NO_RUN)
