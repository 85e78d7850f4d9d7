"""`lanes task`: create, list and change tasks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from lanes.actions.cancel import cancel
from lanes.actions.create import create
from lanes.actions.edit import edit
from lanes.actions.fields import LISTS
from lanes.actions.left_out import left_out_warning
from lanes.actions.mark import mark
from lanes.actions.retry import retry
from lanes.actions.typed_ids import full_blockers, full_ids
from lanes.board import graph
from lanes.board.access import board_to_read
from lanes.board.formats.reading import read_text
from lanes.board.lookup import full_id
from lanes.board.typed_fields import public_fields
from lanes.cli.options import FILE_OR_STDIN, stacked
from lanes.cli.output import json_option, print_json, say, warn
from lanes.cli.task_display import print_task, print_tasks
from lanes.git.discover import find_layout
from lanes.model.errors import LanesError, UsageError
from lanes.model.layout import Layout
from lanes.model.tasks import Kind, Status, Task
from lanes.model.text import listed, one_line

_STATUS = click.Choice([status.value for status in Status], case_sensitive=False)
_CLEARABLE = (*LISTS, "body", "size", "agent", "model", "note")
_field_options = stacked(
    click.option("--body", help="What to do, in full."),
    click.option("--body-file", type=FILE_OR_STDIN, help="Read the body from a file; - is standard input."),
    click.option(
        "--blocked-by", metavar="ID", multiple=True, help="A task that must be done first. Repeats."
    ),
    click.option(
        "--check", "checks", metavar="CMD", multiple=True, help="A command that must pass. Repeats."
    ),
    click.option("--scope", metavar="GLOB", multiple=True, help="Paths that it may change. Repeats."),
    click.option(
        "--lock", "locks", metavar="NAME", multiple=True, help="Held by one task at a time. Repeats."
    ),
    click.option("--tag", "tags", metavar="TAG", multiple=True, help="A label to select it by. Repeats."),
    click.option("--priority", type=click.IntRange(0, 4), help="0 goes first; the default is 2."),
    click.option(
        "--size", type=click.Choice(["S", "M", "L"], case_sensitive=False), help="How long it takes."
    ),
    click.option("--agent", metavar="NAME", help="The only agent that may run it."),
    click.option("--model", metavar="MODEL", help="A model or shorthand for it."),
    click.option("--kind", type=click.Choice([kind.value for kind in Kind]), help="What its result is."),
    click.option("--note", help="A hint for the next attempt."),
    click.option(
        "--allow-test-changes/--no-allow-test-changes", default=None, help="It may delete or skip tests."
    ),
)


@click.group("task")
def task_command() -> None:
    """Create, list and change tasks."""


@task_command.command("create")
@click.argument("title", required=False)
@click.option("--id", "task_id", default="", metavar="ID", help="The default is made from the title.")
@click.option("--status", type=_STATUS, default="todo", help="The default is todo.")
@_field_options
@json_option
def create_task(task_id: str, status: str, as_json: bool, **options: Any) -> None:
    """Add a task, and print its ID. From inside a lane it goes to the backlog."""
    layout = find_layout()
    task, dropped_checks = create(layout, task_id, _given(layout, task_id, options) | {"status": status})
    _warn_if_left_out(layout, task)
    if dropped_checks:
        warn("A follow-up cannot bring checks, so they were left out.")
    _report(task, as_json, task.id)


@task_command.command("list")
@click.option("--status", "statuses", type=_STATUS, multiple=True, help="Only these. Repeats.")
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only those with one of these. Repeats.")
@json_option
def list_tasks(statuses: tuple[str, ...], tags: tuple[str, ...], as_json: bool) -> None:
    """List the board, oldest first."""
    with board_to_read() as board:
        tasks, loss = board.tasks(long_answers=as_json), board.loss()
    if loss:
        warn(loss)
    shown = [task for task in _tagged(tasks, tags) if not statuses or task.status in statuses]
    empty = "No task matches." if tasks else "The board is empty. Try `lanes task create` or `lanes import`."
    print_tasks(shown, as_json, empty=empty, done=_done(tasks))


@task_command.command()
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only those with one of these. Repeats.")
@json_option
def ready(tags: tuple[str, ...], as_json: bool) -> None:
    """List the tasks that could start now, the most urgent first."""
    with board_to_read() as board:
        tasks = board.tasks(long_answers=as_json)
    print_tasks(_tagged(graph.ready(tasks), tags), as_json, empty="No task is ready.", done=_done(tasks))


@task_command.command()
@click.argument("task_id", metavar="ID")
@json_option
def show(task_id: str, as_json: bool) -> None:
    """Show one task in full."""
    with board_to_read() as board:
        task = board.task(full_id(board, task_id))
    if as_json:
        print_json(public_fields(task))
    else:
        print_task(task)


@task_command.command("edit")
@click.argument("task_id", metavar="ID")
@click.option("--title", help="What to do, in a line.")
@click.option(
    "--status", type=click.Choice(["backlog", "todo"]), help="For any other, use `lanes task mark`."
)
@_field_options
@click.option("--clear", type=click.Choice(_CLEARABLE), multiple=True, help="Empty a field. Repeats.")
@json_option
def edit_task(
    task_id: str, status: str | None, clear: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Change a task. A list that is given replaces the old one. A parked task is queued again."""
    layout = find_layout()
    [task_id] = full_ids(layout, task_id)
    changes = {name: getattr(Task(id=""), name) for name in clear} | _given(layout, task_id, options)
    if status:
        changes["status"] = status
    task = edit(layout, task_id, changes)
    _warn_if_left_out(layout, task)
    _report(task, as_json, f"Changed {one_line(task.id)}, which is {task.status}.")


@task_command.command("retry")
@click.argument("task_ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--parked", is_flag=True, help="Every parked task, except those that await your word or left the target."
)
@click.option("--note", help="A hint for the next attempt.")
@json_option
def retry_task(task_ids: tuple[str, ...], parked: bool, note: str | None, as_json: bool) -> None:
    """Queue tasks again, with all of their repairs."""
    layout = find_layout()
    tasks = retry(layout, full_ids(layout, *task_ids), parked=parked, note=note)
    _warn_if_left_out(layout, *tasks)
    if as_json:
        print_json(
            public_fields(tasks[0]) if len(tasks) == 1 and not parked else list(map(public_fields, tasks))
        )
    else:
        say("\n".join(_about_retry(tasks)) or "No task is parked.")


def _about_retry(tasks: list[Task]) -> Iterator[str]:
    if queued := [task.id for task in tasks if task.status is not Status.IN_PROGRESS]:
        yield f"Queued {listed(queued, 20)}."
    for task in tasks:
        if task.status is not Status.IN_PROGRESS:
            continue
        name = one_line(task.id)
        if task.note:
            yield f"{name} is in progress. Its work lands only after its agent has had the note."
        else:
            yield f"{name} is in progress, and has no note."


@task_command.command("cancel")
@click.argument("task_id", metavar="ID")
@click.option("--reason", help="Why.")
@json_option
def cancel_task(task_id: str, reason: str | None, as_json: bool) -> None:
    """Drop a task. If it is running, its attempt ends and nothing of it lands.

    A task that is done as a branch which nobody has merged is rejected. The branch stays.
    """
    layout = find_layout()
    [task_id] = full_ids(layout, task_id)
    task, waiting, rejection = cancel(layout, task_id, reason)
    for line in rejection:
        warn(line)
    if waiting:
        warn(
            f"These still wait for it: {listed(waiting)}. `lanes task edit ID --clear blocked_by` frees one."
        )
    _report(task, as_json, f"Cancelled {one_line(task.id)}.")


@task_command.command("mark")
@click.argument("status", type=_STATUS)
@click.option("--id", "task_id", required=True, metavar="ID", help="The task.")
@click.option("--response", help="What was done, or why.")
@click.option("--response-file", type=FILE_OR_STDIN, help="Read it from a file; - is standard input.")
@click.option("--commit", metavar="SHA", help="The commit that did it.")
@json_option
def mark_task(
    status: str,
    task_id: str,
    response: str | None,
    response_file: Path | None,
    commit: str | None,
    as_json: bool,
) -> None:
    """Set a task's status by hand, with a response that says why."""
    response = _text("response", response, response_file)
    layout = find_layout()
    [task_id] = full_ids(layout, task_id)
    task = mark(layout, task_id, Status(status), response, commit)
    _warn_if_left_out(layout, task)
    _report(task, as_json, f"Marked {one_line(task.id)} {task.status}.")


@task_command.command()
@json_option
def verify(as_json: bool) -> None:
    """Check every row of the board, its hash-chained history, and that git agrees with it."""
    from lanes.actions.verify import verify  # It is slow to load.

    entries, faults, explanation = verify(find_layout())
    if as_json:
        print_json({"ok": not faults, "entries": entries, "faults": faults})
    elif not faults:
        say(f"The board agrees with its history of {entries} changes, and with git.")
    if faults:
        raise LanesError(explanation)


@task_command.command()
@click.argument("backup", required=False, type=click.Path(path_type=Path))
@json_option
def restore(backup: Path | None, as_json: bool) -> None:
    """Bring back a board that is damaged, lost or behind git. The file that it replaces is kept."""
    from lanes.actions.verify import restore  # It is slow to load.

    (source, mended, kept), told = restore(find_layout(), backup)
    if as_json:
        paths = {"source": source and str(source), "kept": kept and str(kept)}
        print_json({**paths, "mended": mended, "notices": told})
        return
    if kept:
        say(f"Restored the board from {source}." if source else "There is no backup to restore it from.")
        if mended:
            say(f"Repaired or dropped what was damaged: {listed(mended, 20)}.")
        say(f"What it replaced is in {kept}.")
    else:
        say("The board is not damaged, and no backup is newer.")
    for text in told:
        say(text)


def _warn_if_left_out(layout: Layout, *tasks: Task) -> None:
    if warning := left_out_warning(layout, tasks):
        warn(warning)


def _given(layout: Layout, task_id: str, options: dict[str, Any]) -> dict[str, Any]:
    options["body"] = _text("body", options["body"], options.pop("body_file"))
    if typed := options["blocked_by"]:
        options["blocked_by"] = full_blockers(layout, task_id, typed)
        for start, name in zip(typed, options["blocked_by"], strict=True):
            if start != name:
                say(f"Took {one_line(start)} to mean {one_line(name)}.", err=True)
    return {name: value for name, value in options.items() if value not in (None, ())}


def _text(name: str, text: str | None, file: Path | None) -> str | None:
    if file is None:
        return text
    if text is not None:
        raise UsageError(f"Give --{name} or --{name}-file, not both.")
    return read_text(file)


def _tagged(tasks: list[Task], tags: tuple[str, ...]) -> list[Task]:
    return [task for task in tasks if not set(tags).isdisjoint(task.tags)] if tags else tasks


def _done(tasks: list[Task]) -> frozenset[str]:
    return frozenset(task.id for task in tasks if task.status is Status.DONE)


def _report(task: Task, as_json: bool, text: str) -> None:
    if as_json:
        print_json(public_fields(task))
    else:
        say(text)
