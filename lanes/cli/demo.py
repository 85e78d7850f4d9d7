"""`lanes demo`."""

import shlex
from pathlib import Path

import click

from lanes.assist.demo.calculator import build_calculator
from lanes.assist.demo.repository import throwaway_repository
from lanes.assist.demo.stops import show_stops
from lanes.cli.output import say
from lanes.process.signals import treat_as_ctrl_c


@click.command()
@click.option("--stops", is_flag=True, help="Show three stops instead: empty board, ceiling and stale.")
@click.option(
    "--keep", metavar="DIR", type=click.Path(path_type=Path), help="Work in this new folder, and leave it."
)
def demo_command(stops: bool, keep: Path | None) -> None:
    """Watch scripted agents drain a throwaway board.

    It needs no key, no repository and no git identity, and leaves nothing behind without --keep.
    """
    treat_as_ctrl_c()
    with throwaway_repository(keep) as repository:
        (show_stops if stops else build_calculator)(repository)
    if keep:
        say(f"\nTo look around: cd {shlex.quote(str(keep))} && lanes report --open")
    else:
        say("\nThe repository is gone again. `lanes demo --keep DIR` leaves one to look around in.")
        say("In a project of your own, start with `lanes init`.")
