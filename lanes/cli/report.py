"""`lanes report`: a run as one HTML page, as Markdown or as JSON."""

import os
from pathlib import Path

import click

from lanes.board.store import Board
from lanes.cli.output import json_option, say
from lanes.git.discover import find_layout
from lanes.model.errors import LanesError, UsageError
from lanes.report.page.digest import digest, without_local_paths
from lanes.report.page.html import render_html
from lanes.report.page.markdown import render_markdown
from lanes.report.records.encoding import encode
from lanes.report.records.folder import REPORT_FILE
from lanes.report.records.runs import find_folder


@click.command()
@click.argument("run", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Where to write it; - is stdout. A name that ends in .md gets Markdown.",
)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request's description.")
@click.option("--open", "opening", is_flag=True, help="Open the file once it is written.")
@json_option
def report_command(
    run: str | None, output: Path | None, markdown: bool, opening: bool, as_json: bool
) -> None:
    """Write a run's report: one HTML file that works offline.

    RUN is a run's ID or folder. The default is the newest.
    """
    if markdown and as_json:
        raise UsageError("Choose one of --markdown and --json.")
    layout = find_layout()
    folder = find_folder(layout, run)
    with Board(layout) as board:
        found = digest(board, folder, whole_responses=as_json)
    shown = without_local_paths(found, folder, layout.checkout)
    if as_json:
        report = encode(found, indent=True) + b"\n"
    elif markdown or (output and output.suffix.lower() in (".md", ".markdown")):
        report = render_markdown(shown).encode(errors="replace")
    else:
        report = render_html(shown).encode(errors="replace")
        output = output or folder / REPORT_FILE
    if output is None or str(output) == "-":
        click.echo(report, nl=False)
        return
    _write(output, report)
    say(str(output))
    if opening:
        click.launch(str(output.resolve()))


def _write(path: Path, report: bytes) -> None:
    try:
        # It is written in place and not renamed, because the user may name a pipe or a link.
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(report)
    except OSError as error:
        raise LanesError(
            f"Cannot write the report to {path}: {error.strerror}. Choose another with -o."
        ) from error
