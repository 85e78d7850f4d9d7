"""The parts that commands declare their flags with."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from lanes.model.workers import MOST_LANES

F = TypeVar("F", bound=Callable[..., Any])
FILE_OR_STDIN = click.Path(path_type=Path, allow_dash=True, readable=False)


def stacked(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator for several, in the order that the help shows them."""

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


class CommaList(click.ParamType):  # type: ignore[type-arg]  # not generic in the oldest click that is supported
    """A list with commas."""

    name = "list"

    def __init__(self, kind: "click.ParamType[Any]") -> None:
        self._kind = kind

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[Any, ...]:
        values = tuple(dict.fromkeys(self._kind(word.strip(), param, ctx) for word in value.split(",")))
        if any(each != each for each in values):  # NaN is inside every range
            self.fail(f"{value} is not a list of numbers.", param, ctx)
        return values


LANE_COUNTS = CommaList(click.IntRange(1, MOST_LANES))
