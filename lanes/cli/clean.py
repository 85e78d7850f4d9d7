"""`lanes clean`."""

import click

from lanes.actions.clean import clean
from lanes.assist.clean import Item
from lanes.cli.output import json_option, print_json, say
from lanes.git.discover import find_layout
from lanes.report.records.folder import SCHEMA_VERSION

_MOST_LISTED = 20  # of each kind


@click.command("clean")
@click.option("-n", "--dry-run", is_flag=True, help="Only list what would be removed.")
@click.option("--unlanded", is_flag=True, help="Also remove work that has not landed, and its logs.")
@click.option(
    "--keep-runs",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    metavar="N",
    help="The newest runs whose records stay.",
)
@json_option
def clean_command(dry_run: bool, unlanded: bool, keep_runs: int, as_json: bool) -> None:
    """Remove lanes, old runs and the refs of landed work.

    The board stays, and so does all work that has not landed. The next run makes new lanes.
    """
    going, kept = clean(find_layout(), keep_runs=keep_runs, unlanded=unlanded, dry_run=dry_run)
    if as_json:
        print_json({"schema_version": SCHEMA_VERSION, "dry_run": dry_run, "removed": going, "kept": kept})
        return
    if not going:
        say("There is nothing to remove.")
    _list("Would remove:" if dry_run else "Removed:", going)
    _list("Kept, unless you give --unlanded:", kept)


def _list(heading: str, items: list[Item]) -> None:
    if items:
        say(heading)
    for kind in dict.fromkeys(item.kind for item in items):
        alike = [item for item in items if item.kind == kind]
        for item in alike[:_MOST_LISTED]:
            say(f"  {kind:<6}{item.name}" + (f"  ({item.unlanded})" if item.unlanded else ""))
        if more := len(alike[_MOST_LISTED:]):
            say(f"  {kind:<6}and {more:,} more, which --json lists")
