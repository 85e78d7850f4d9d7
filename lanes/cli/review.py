"""`lanes review`."""

import sys

import click

from lanes.actions.review import review
from lanes.cli.output import json_option, print_json, say
from lanes.git.discover import find_layout
from lanes.model.review import ReviewItem
from lanes.model.text import listed, one_line
from lanes.report.terminal.lines import named


@click.command()
@click.option("--list", "only_list", is_flag=True, help="Only list them, even on a terminal.")
@json_option
def review_command(only_list: bool, as_json: bool) -> int:
    """Go through everything on the board that needs a person, from any run.

    On a terminal it shows each item with its reason and its diff, and takes one key to answer, accept, retry
    with a note, fix by hand or drop it. Elsewhere it lists them, each with its command.
    """
    layout = find_layout()
    items = review(layout)
    if as_json:
        print_json(items)
    elif items and not only_list and sys.stdin.isatty() and sys.stdout.isatty():
        from lanes.cli.walk_through import WalkThrough

        return WalkThrough(layout).go(items)
    else:
        say("\n\n".join(map(_as_text, items)) or "Nothing needs a person.")
    return 0


def _as_text(item: ReviewItem) -> str:
    lines = [named(item.task_id, item.title), f"  {one_line(item.reason, 1000)}"]
    if item.waiting:
        lines.append(f"  Waiting for it: {listed(item.waiting, 10)}")
    return "\n".join([*lines, f"  {item.command}"])
