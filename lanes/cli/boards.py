"""`lanes import` and `lanes export`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from lanes.actions.import_tasks import import_tasks
from lanes.actions.left_out import left_out_warning
from lanes.board.access import board_to_read
from lanes.board.exporting import as_csv
from lanes.board.formats import native
from lanes.board.importing import Imported
from lanes.board.typed_fields import public_fields
from lanes.cli.options import FILE_OR_STDIN
from lanes.cli.output import json_option, print_json, say, warn
from lanes.cli.selection import import_options
from lanes.cli.task_display import print_tasks
from lanes.git.discover import find_layout
from lanes.model.tasks import Status
from lanes.model.text import printable
from lanes.report.wording import counted


@click.command("import")
@click.argument("file", type=FILE_OR_STDIN)
@import_options
@click.option("--dry-run", is_flag=True, help="Show what was understood, and change nothing.")
@json_option
def import_command(file: Path, dry_run: bool, as_json: bool, **how: Any) -> None:
    """Put the tasks of a file or folder on the board; - is standard input.

    Importing it again applies its edits, duplicates nothing and reopens nothing that is done.
    """
    how = {name: value for name, value in how.items() if value is not None}
    layout = find_layout()
    imported = import_tasks(layout, None if file == Path("-") else file, dry_run=dry_run, **how)
    for warning in imported.warnings:
        warn(warning)
    if not dry_run and (left_out := left_out_warning(layout, imported.tasks)):
        warn(left_out)
    counts = Counter(task.status for task in imported.tasks)
    if as_json:
        tasks = [public_fields(task) for task in imported.tasks]
        totals = {status: counts[status] for status in Status}
        print_json(asdict(imported) | {"dry_run": dry_run, "counts": totals, "tasks": tasks})
        return
    if dry_run:
        done = frozenset(task.id for task in imported.tasks if task.status is Status.DONE)
        print_tasks(imported.tasks, False, empty="", done=done)
    _summarise(imported, counts, dry_run)


@click.command("export")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["native", "jsonl", "csv"]),
    default="native",
    help="The default, native, is JSON Lines that `lanes import` restores exactly.",
)
@json_option
def export_command(format_name: str, as_json: bool) -> None:
    """Print the board."""
    with board_to_read() as board:
        tasks, loss = board.tasks(), board.loss()
    if loss:
        warn(loss)
    if as_json:
        print_tasks(tasks, True, empty="")
    elif format_name == "csv":
        text = as_csv(tasks)
        click.echo((printable(text) if sys.stdout.isatty() else text).encode(), nl=False)
    else:
        sys.stdout.buffer.writelines(map(native.write_line, tasks))


def _summarise(imported: Imported, counts: Counter[Status], dry_run: bool) -> None:
    statuses = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
    total = counted(len(imported.tasks), "task")
    read = f"Read {total} as {imported.format}"
    say(f"{read}: {statuses}." if statuses else f"{read}.")
    if imported.order:
        say(f"{imported.order} --independent drops that order.")
    if counts[Status.BACKLOG]:
        say("Backlog tasks do not run. --include-backlog queues them.")
    changes = f"{imported.created} new, {imported.updated} updated"
    say(f"Nothing was changed; it would be {changes}." if dry_run else f"{changes}.")
