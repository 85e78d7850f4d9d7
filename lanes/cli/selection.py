"""The argument and flags with which `lanes run` and `lanes plan` choose or create their tasks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from lanes.board.selection import Selection

Command = TypeVar("Command", bound=Callable[..., Any])

_OPTIONS = (
    click.argument("file", required=False, type=click.Path(path_type=Path, allow_dash=True)),
    click.option("--format"),
    click.option("--independent", is_flag=True),
    click.option("--write-back", is_flag=True),
)


def selection_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def pop_selection(options: dict[str, Any]) -> Selection:
    return Selection(**{name: options.pop(name) for name in Selection.__struct_fields__})
