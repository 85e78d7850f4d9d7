"""`lanes stop`, `pause`, `resume` and `resize`: tell the running run what to do."""

import time

import click

from lanes.board.access import in_lane
from lanes.board.control import Request, send
from lanes.cli.output import json_option, say
from lanes.cli.status import show_newest
from lanes.git.discover import find_layout
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.workers import MOST_LANES
from lanes.process.deadline import Deadline
from lanes.process.files import is_locked

_NOT_RUNNING = "No run is going on here. `lanes run` starts one."
_PATIENCE = 30.0


def _deliver(layout: Layout, request: Request) -> bool:
    """False if there is no run. One that is starting or ending holds its lock but does not listen."""
    if in_lane(layout):
        raise LanesError("The run cannot be steered from inside one of its lanes.")
    deadline = Deadline(_PATIENCE)
    while not send(layout, request):
        if not is_locked(layout.run_lock):
            return False
        if not deadline.next_wait():
            raise LanesError("The run does not answer. `lanes status` names its process.")
        time.sleep(0.05)
    return True


def _tell(request: Request, confirmation: str) -> None:
    if not _deliver(find_layout(), request):
        raise LanesError(_NOT_RUNNING)
    say(confirmation)


@click.command()
@click.option("--now", is_flag=True, help="Interrupt the agents, as Ctrl-C does. Their files are kept.")
@click.option("--wait", is_flag=True, help="Return only when the run has ended.")
@json_option
def stop_command(now: bool, wait: bool, as_json: bool) -> None:
    """Let running attempts finish and land, then stop. `lanes run` carries on from there."""
    layout = find_layout()
    if not (running := _deliver(layout, Request("interrupt" if now else "stop"))):
        said = "No run is going on here, so there is nothing to stop."
    elif now:
        said = "Interrupting the agents."
    else:
        said = "Stopping once the running attempts have finished and landed."
    click.echo(said, err=as_json)
    if as_json or (running and wait):
        show_newest(layout, wait=running and wait, as_json=as_json)


@click.command()
def pause_command() -> None:
    """Start no new attempts until `lanes resume`. Running attempts finish and land."""
    _tell(Request("pause"), "Pausing: running attempts finish and land. `lanes resume` carries on.")


@click.command()
def resume_command() -> None:
    """Carry on after `lanes pause`."""
    _tell(Request("resume"), "Resuming.")


@click.command()
@click.argument("lanes", metavar="N", type=click.IntRange(1, MOST_LANES))
def resize_command(lanes: int) -> None:
    """Change the running run's number of lanes to N. A lane that goes finishes its attempt first."""
    _tell(Request("resize", lanes), f"Changing the number of lanes to {lanes}.")
