"""`lanes stop`, `pause`, `resume` and `resize`: tell the running run what to do."""

import click

from lanes.actions import control
from lanes.cli.output import json_option, say
from lanes.cli.status import show_newest
from lanes.git.discover import find_layout
from lanes.model.workers import MOST_LANES


@click.command()
@click.option("--now", is_flag=True, help="Interrupt the agents, as Ctrl-C does. Their files are kept.")
@click.option("--wait", is_flag=True, help="Return only when the run has ended.")
@json_option
def stop_command(now: bool, wait: bool, as_json: bool) -> None:
    """Let running attempts finish and land, then stop. The run's summary says how to carry on."""
    layout = find_layout()
    if not (running := control.stop(layout, now=now)):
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
    """Start no agent or judge until `lanes resume`. Running attempts finish."""
    control.pause(find_layout())
    say("Pausing: running attempts finish, and land unless they need a judge. `lanes resume` carries on.")


@click.command()
def resume_command() -> None:
    """Carry on after `lanes pause`."""
    control.resume(find_layout())
    say("Resuming.")


@click.command()
@click.argument("lanes", metavar="N", type=click.IntRange(1, MOST_LANES))
def resize_command(lanes: int) -> None:
    """Change the running run's number of lanes to N. A lane that goes finishes its attempt first."""
    control.resize(find_layout(), lanes)
    say(f"Changing the number of lanes to {lanes}.")
