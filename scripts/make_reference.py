"""Writes docs/reference/commands.md from `--help`. Run it with `make reference`."""

from collections.abc import Iterator
from pathlib import Path

import click

from lanes.cli.main import cli

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/commands.md"
_WIDTH = 110


def _contexts(command: click.Command, name: str, parent: click.Context | None) -> Iterator[click.Context]:
    context = click.Context(command, parent, name, terminal_width=_WIDTH, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            subcommand = command.get_command(context, each)
            if subcommand and not subcommand.hidden:
                yield from _contexts(subcommand, each, context)


def reference() -> str:
    sections = (
        f"{'###' if context.parent and context.parent.parent else '##'} {context.command_path}\n\n"
        f"```text\n{context.get_help()}\n```\n"
        for context in _contexts(cli, "lanes", None)
    )
    return "\n".join(
        ["# Command reference\n", "Each command's `--help`. `make reference` writes this page.\n", *sections]
    )


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
