"""`lanes continue`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from lanes.actions.continuation import carry_out, prepare
from lanes.actions.status import is_running, pause_remark
from lanes.board.formats.reading import read_text
from lanes.board.typed_fields import public_fields
from lanes.cli.flags import GATE_KEYS, pop_flags, some_settings_options
from lanes.cli.output import json_option, print_json, say, warn
from lanes.git.discover import find_layout
from lanes.model.attempts import Stage
from lanes.model.errors import UsageError
from lanes.report.terminal.view import open_view

_AGENT_KEYS = ("model", "subagent_args", "timeout", "max_turns", "max_attempt_cost", "allow_red")


@click.command()
@click.argument("any_id", metavar="ID")
@click.argument("words", metavar="[PROMPT]", nargs=-1)
@click.option("-p", "--prompt", metavar="TEXT", help="The same as PROMPT; - is standard input.")
@some_settings_options(*_AGENT_KEYS, *GATE_KEYS)
@json_option
def continue_command(
    any_id: str, words: tuple[str, ...], prompt: str | None, as_json: bool, **options: Any
) -> int:
    """Resume an agent's conversation, in its worktree, and land the result if it passes the gates.

    ID is a session's, an attempt's, or a task's for its newest. Without a PROMPT, the agent's own interface
    opens. The gates are those of the task's last run, unless a flag says otherwise.
    """
    message, layout = _message(words, prompt), find_layout()
    terminal = os.ttyname(sys.stdin.fileno()) if not message and sys.stdin.isatty() else None
    continuation = prepare(layout, any_id, message, pop_flags(options), terminal)
    if continuation.progress.stage is Stage.AGENT and not continuation.progress.session:
        warn(
            f"{continuation.settings.service} has no conversation that it can resume here. "
            "It starts a new one, with the task and the files."
        )
    if is_running(layout):
        say(f"The run that is going on takes this up, under its own gates.{pause_remark(layout)}", err=True)
    with open_view(sys.stderr if as_json else sys.stdout, live=not terminal) as view:
        continued = carry_out(layout, continuation, [view])
    if as_json:
        print_json(public_fields(continued.task))
    elif message and continued.response:
        say(f"\n{continuation.settings.service} said:\n{continued.response.rstrip()}")
    return continued.exit_code


def _message(words: tuple[str, ...], prompt: str | None) -> str:
    if words and prompt is not None:
        raise UsageError("Give PROMPT or --prompt, not both.")
    text = " ".join(words) if words else prompt
    if text == "-":
        text = read_text(Path(text))
    if text is not None and not text.strip():
        raise UsageError("The prompt is empty. Leave it out to talk to the agent yourself.")
    return (text or "").encode(errors="replace").decode()
