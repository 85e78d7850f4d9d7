"""`lanes answer`."""

from pathlib import Path

import click

from lanes.actions.answer import answer
from lanes.actions.status import is_running, pause_remark
from lanes.actions.typed_ids import full_ids
from lanes.board.formats.reading import read_text
from lanes.board.typed_fields import public_fields
from lanes.cli.output import json_option, print_json, say
from lanes.git.discover import find_layout
from lanes.model.text import one_line


# An answer may well begin with a dash, as in "--force is fine".
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("task_id", metavar="ID")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@json_option
def answer_command(task_id: str, words: tuple[str, ...], as_json: bool) -> None:
    """Answer an agent's question, and queue its task again. A TEXT of - is standard input.

    The agent goes on with its files and, where it can, its conversation: in the run that is going on, or
    else in the next.
    """
    layout = find_layout()
    text = read_text(Path("-")) if words == ("-",) else " ".join(words)
    [task_id] = full_ids(layout, task_id)
    task, run_hint = answer(layout, task_id, text)
    said = f"Answered {one_line(task.id)}."
    lead = "The run that is going on will not take it. Afterwards:" if is_running(layout) else "To run it:"
    say(
        run_hint.after(f"{said} {lead}")
        if run_hint
        else f"{said} The run takes it up.{pause_remark(layout)}",
        err=as_json,
    )
    if as_json:
        print_json(public_fields(task))
