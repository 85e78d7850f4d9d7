"""`lanes status`: a run and the whole board, once, as the run goes, or when it has ended."""

import sys
import time

import click
from msgspec.structs import asdict

from lanes.actions.status import is_running, read_status, wait_for_end
from lanes.cli.output import json_option, print_json, say
from lanes.git.discover import find_layout
from lanes.model.errors import UsageError
from lanes.model.layout import Layout
from lanes.model.overview import Overview
from lanes.report.records import runs
from lanes.report.records.folder import SCHEMA_VERSION
from lanes.report.records.overview import overview_now, with_board_now
from lanes.report.records.status import RunStatus, moment


@click.command()
@click.argument("run", required=False)
@click.option("--watch", is_flag=True, help="Follow the run until it ends.")
@click.option("--wait", is_flag=True, help="Wait until the run ends, and exit with its code.")
@json_option
def status_command(run: str | None, watch: bool, wait: bool, as_json: bool) -> int:
    """Show what each lane is doing or how the run ended, and what on the board needs you.

    RUN is an ID from `lanes runs`, the start of one, or a run's folder. The default is the newest.
    """
    if watch and as_json:
        raise UsageError("--watch prints text. For JSON, use --wait, or follow .lanes/latest/events.jsonl.")
    layout = find_layout()
    status = None if run is None else read_status(layout, run)
    if status and status.state != "running":  # Only the newest run can be going on.
        _show_status(with_board_now(layout, status), as_json)
    elif watch:
        from lanes.report.terminal.watch import watch_newest

        status = watch_newest(layout, sys.stdout)
    else:
        status = show_newest(layout, wait=wait, as_json=as_json)
    return (status.exit_code or 0) if status and wait else 0


def show_newest(layout: Layout, *, wait: bool, as_json: bool) -> RunStatus | None:
    newest = wait_for_end(layout) if wait else read_status(layout)
    if newest:
        _show_status(with_board_now(layout, newest), as_json)
    else:
        _show_no_run(overview_now(layout, {}), is_running(layout), as_json)
    return newest


def _show_no_run(board: Overview, starting: bool, as_json: bool) -> None:
    if as_json:
        state = "starting" if starting else "none"
        unknown = dict.fromkeys(("run_id", "exit_code", "stop_reason"))
        print_json({"schema_version": SCHEMA_VERSION, "state": state, **unknown, **asdict(board)})
        return
    from lanes.report.terminal.lines import plain
    from lanes.report.terminal.summary import before_any_run

    say("A run is starting." if starting else runs.NO_RUN)
    for line in before_any_run(board, starting=starting):
        say(plain(line))


def _show_status(status: RunStatus, as_json: bool) -> None:
    if as_json:
        print_json(status)
        return
    from lanes.report.terminal.lines import plain
    from lanes.report.terminal.panel import PLAIN_HEIGHT, PLAIN_WIDTH, panel
    from lanes.report.terminal.summary import beside_a_live_run, summary
    from lanes.report.wording import clock

    now = moment(time.time())
    if status.state == "running":
        say(f"Run {status.run_id} is running as process {status.pid}, since {clock(status.started_at, now)}.")
        lines = panel(status, now, PLAIN_WIDTH, PLAIN_HEIGHT) + beside_a_live_run(status)
    else:
        ended = "ended" if status.finished_at else "was last heard from"
        say(f"Run {status.run_id} {ended} at {clock(status.updated_at, now)}.")
        lines = summary(status)
    say("\n".join(map(plain, lines)))
