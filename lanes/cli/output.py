"""How every command prints."""

import click

from lanes.model.text import printable
from lanes.report.records.encoding import encode

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")


def print_json(value: object) -> None:
    click.echo(encode(value, indent=True))


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def warn(text: str) -> None:
    click.echo(f"Warning: {printable(text)}", err=True)
