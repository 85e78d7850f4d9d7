"""What the kinds of measurement share: tests of their flags, a line of progress, and the JSON."""

import os
import sys
from pathlib import Path

import click
from click.core import ParameterSource

from lanes.bench.results import SCHEMA_VERSION, describe_machine
from lanes.cli.output import print_json
from lanes.model.errors import UsageError
from lanes.model.text import one_line
from lanes.report.wording import counted


def is_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def print_results(**fields: object) -> None:
    record = {"schema_version": SCHEMA_VERSION, "machine": describe_machine()}
    print_json(record | fields)


def require_writable(flag: str, path: Path | None) -> None:
    if path and not os.access(path.parent, os.W_OK):
        raise UsageError(f"{flag} cannot write to {path.parent}. Give a path in a folder that exists.")


def announce(runner: str, lanes: int) -> None:
    show_progress(f"Running {runner}, {counted(lanes, 'lane')}")


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"{one_line(text)}\x1b[K\r", err=True, nl=False)
