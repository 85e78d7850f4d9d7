"""`lanes completion`, and the task IDs that a shell is offered."""

import re
from contextlib import suppress

import click
from click.shell_completion import CompletionItem, get_completion_class

from lanes.model.errors import LanesError

# Shells insert a completion as it stands, so an ID that would need quoting is not offered.
_PLAIN_WORD = re.compile(r"\w[\w.@%+/-]*")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, flags and task IDs.

    \b
    bash, in ~/.bashrc:  eval "$(lanes completion bash)"
    zsh, after compinit: eval "$(lanes completion zsh)"
    fish:                lanes completion fish > ~/.config/fish/completions/lanes.fish
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "lanes", "_LANES_COMPLETE").source())


class _TaskId(click.types.StringParamType):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from lanes.board.store import Board
        from lanes.git.discover import find_layout
        from lanes.model.text import one_line

        with suppress(LanesError, OSError):
            if (layout := find_layout()).board.exists():
                with Board(layout) as board:
                    return [
                        CompletionItem(task.id, help=f"{task.status}: {one_line(task.label, 60)}")
                        for task in board.tasks()
                        if task.id.startswith(incomplete) and _PLAIN_WORD.fullmatch(task.id)
                    ]
        return []


def offer_task_ids(command: click.Command) -> None:
    """Completes every parameter that the help calls ID, except the one that names a new task."""
    for parameter in command.params:
        names_a_new_task = command.name == "create" and "--id" in parameter.opts
        if (parameter.metavar or "").strip("[].") == "ID" and not names_a_new_task:
            parameter.type = _TaskId()
    for subcommand in command.commands.values() if isinstance(command, click.Group) else ():
        offer_task_ids(subcommand)
