"""Finds the subcommand, loads only its module, and turns errors into exit codes."""

import gc
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

import click

from lanes.cli import ctrl_c
from lanes.model.errors import LanesError, UsageError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each command's module under lanes.cli, and its line in `lanes --help`, so that the help imports no module.
_SECTIONS = {
    "Set up": {
        "demo": ("demo", "Watch scripted agents drain a throwaway board."),
        "init": ("init", "Write a lanes.toml that fits this project."),
        "doctor": ("doctor", "Prove the set-up without paying for an agent."),
        "completion": ("completion", "Print a shell's completion script."),
    },
    "Fill the board": {
        "task": ("task", "Create, list and change tasks."),
        "import": ("boards", "Put a file's tasks on the board."),
        "export": ("boards", "Print the board."),
        "split": ("split", "Have an agent split a spec into backlog tasks."),
        "plan": ("plan", "Predict a run's order, time and cost."),
    },
    "Run": {
        "run": ("run", "Drain the board."),
        "status": ("status", "Show the newest run, and what on the board needs you."),
        "pause": ("control", "Start no new attempts until resumed."),
        "resume": ("control", "Carry on after a pause."),
        "resize": ("control", "Change the running run's number of lanes."),
        "stop": ("control", "Let running attempts finish and land, then stop."),
    },
    "See what happened": {
        "report": ("report", "Write a run's report as HTML or Markdown."),
        "runs": ("runs", "List the runs."),
        "session": ("sessions", "List agents' sessions."),
        "logs": ("sessions", "Show what an agent did."),
        "diff": ("sessions", "Show what a task changed."),
    },
    "Deal with a task": {
        "review": ("review", "Go through everything that needs a person."),
        "answer": ("answer", "Answer an agent's question."),
        "accept": ("accept", "Land a task's saved work, or your own, with no agent."),
        "continue": ("continuation", "Resume an agent's conversation on a task."),
        "revert": ("revert", "Land the inverse of a task."),
    },
    "Work with a team": {
        "sync": ("sync", "Bring the board up to date with the base and the forge."),
        "publish": ("publish", "Open one pull request for all of the target."),
    },
    "Other commands": {
        "bench": ("bench.command", "Measure throughput."),
        "loop": ("loop", "Repeat a list of shell steps."),
        "clean": ("clean", "Remove lanes, old runs and the refs of landed work."),
    },
}
COMMANDS = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"lanes.cli.{COMMANDS[cmd_name][0]}"), f"{cmd_name}_command"
        )
        if ctx.resilient_parsing:  # a shell asks for completions
            import_module("lanes.cli.completion").offer_task_ids(command)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        names = (name for name in COMMANDS if name.startswith(incomplete))
        commands = [CompletionItem(name, help=COMMANDS[name][1]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])


@click.group("lanes", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lanes-executor", prog_name="lanes")
def cli() -> None:
    """Drain a board of tasks through parallel coding agents, onto a branch that stays green."""
    ctrl_c.unwind()  # The subcommand's module has been loaded by now.


def _open_closed_streams() -> None:
    """A daemon may start us without them, and the next file to be opened would take a stream's number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)  # The lowest free number is the stream's own.
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, encoding="utf-8", errors="replace"))


def _require_a_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        raise LanesError("The current folder has been deleted. Change to one that exists.") from None


def _drop_unwritable_output() -> None:
    """Python would try to flush it again as it exits, and then exit with code 120."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run_command_line() -> int:
    _open_closed_streams()
    try:
        if sys.platform == "win32":
            raise LanesError("lanes does not run on native Windows. Install and run it in WSL.")
        _require_a_folder()
        code = cli.main(prog_name="lanes", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = UsageError.exit_code if isinstance(error, click.UsageError) else 1
    except (click.Abort, KeyboardInterrupt):
        code = ctrl_c.EXIT_CODE
    except BrokenPipeError:
        code = 1
    except UnicodeEncodeError as error:
        click.echo(f"Error: {error.object[:200]!a} cannot be written as {error.encoding}.", err=True)
        code = 1
    except (LanesError, OSError) as error:
        from lanes.model.text import printable

        click.echo(f"Error: {printable(str(error))}", err=True)
        code = error.exit_code if isinstance(error, LanesError) else 1
    _drop_unwritable_output()
    gc.freeze()  # Otherwise Python's last collection would walk a large board just before it exits.
    return code if isinstance(code, int) else 0
