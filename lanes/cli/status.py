"""`lanes status`: the newest run, once, as it goes, or when it has ended."""

import sys
import time

import click

from lanes.actions.status import is_running, read_status, wait_for_end
from lanes.cli.output import json_option, print_json, say
from lanes.git.discover import find_layout
from lanes.model.errors import UsageError
from lanes.model.layout import Layout
from lanes.report.records import runs
from lanes.report.records.folder import SCHEMA_VERSION
from lanes.report.records.status import RunStatus, moment


@click.command()
@click.option("--watch", is_flag=True, help="Follow the run until it ends.")
@click.option("--wait", is_flag=True, help="Wait until the run ends, and exit with its code.")
@json_option
def status_command(watch: bool, wait: bool, as_json: bool) -> int:
    """Show the newest run: what each lane is doing, or how the run ended."""
    if watch and as_json:
        raise UsageError("--watch prints text. For JSON, use --wait, or follow .lanes/latest/events.jsonl.")
    layout = find_layout()
    if watch:
        from lanes.report.terminal.watch import watch_newest

        status: RunStatus | None = watch_newest(layout, sys.stdout)
    else:
        status = show_newest(layout, wait=wait, as_json=as_json)
    return (status.exit_code or 0) if status and wait else 0


def show_newest(layout: Layout, *, wait: bool, as_json: bool) -> RunStatus | None:
    newest = wait_for_end(layout) if wait else read_status(layout)
    if newest:
        _show_status(newest, as_json)
    else:
        _show_no_run(is_running(layout), as_json)
    return newest


def _show_no_run(starting: bool, as_json: bool) -> None:
    if as_json:
        state = "starting" if starting else "none"
        unknown = dict.fromkeys(("run_id", "exit_code", "stop_reason"))
        print_json({"schema_version": SCHEMA_VERSION, "state": state, **unknown})
    else:
        say("A run is starting." if starting else runs.NO_RUN)


def _show_status(status: RunStatus, as_json: bool) -> None:
    if as_json:
        print_json(status)
        return
    from lanes.report.terminal.lines import plain
    from lanes.report.terminal.panel import PLAIN_HEIGHT, PLAIN_WIDTH, panel
    from lanes.report.terminal.summary import needs_person_section, summary
    from lanes.report.wording import clock

    now = moment(time.time())
    if status.state == "running":
        say(f"Run {status.run_id} is running as process {status.pid}, since {clock(status.started_at, now)}.")
        lines = panel(status, now, PLAIN_WIDTH, PLAIN_HEIGHT)
        lines += [[], *needs_person_section(status)] if status.needs_person else []
    else:
        ended = "ended" if status.finished_at else "was last heard from"
        say(f"Run {status.run_id} {ended} at {clock(status.updated_at, now)}.")
        lines = summary(status)
    say("\n".join(map(plain, lines)))
