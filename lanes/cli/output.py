"""How every command prints."""

import click
import msgspec
import orjson

from lanes.model.text import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")


def print_json(value: object) -> None:
    click.echo(orjson.dumps(msgspec.to_builtins(value), option=orjson.OPT_INDENT_2))


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def warn(text: str) -> None:
    click.echo(f"Warning: {printable(text)}", err=True)
