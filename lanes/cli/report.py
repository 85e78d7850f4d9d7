"""`lanes report`: one run or several, as an HTML page, as Markdown or as JSON."""

import os
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path

import click

from lanes.board.store import Board
from lanes.cli.output import json_option, say
from lanes.git.discover import find_layout
from lanes.model.errors import LanesError, UsageError
from lanes.model.text import one_line
from lanes.report.page.choice import latest_work, one_run, runs_since
from lanes.report.page.digest import digest
from lanes.report.page.findings import passed_over
from lanes.report.page.html import render_html
from lanes.report.page.local_paths import LocalPaths
from lanes.report.page.markdown import render_markdown
from lanes.report.records.encoding import encode
from lanes.report.records.folder import REPORT_FILE
from lanes.settings.values import BadValue, read_seconds

_SINCE_FILE = "report-since.html"


@click.command()
@click.argument("run", required=False)
@click.option(
    "--since",
    metavar="WHEN",
    help="Cover all runs since then: 12h, 2d, 22:00, 2026-03-01 or 2026-03-01T22:00, in local time.",
)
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
    run: str | None, since: str | None, output: Path | None, markdown: bool, opening: bool, as_json: bool
) -> None:
    """Write a run's report: one HTML file that works offline.

    RUN is a run's ID or folder. The default is the last `lanes run` that did any work, and what you have
    accepted, continued or reverted since. With --json it is the newest run.
    """
    if markdown and as_json:
        raise UsageError("Choose one of --markdown and --json.")
    if run is not None and since is not None:
        raise UsageError("Give either RUN or --since.")
    start = None if since is None else _read_moment(since)
    layout = find_layout()
    if start:
        choice = runs_since(layout, start)
    else:
        choice = latest_work(layout) if run is None and not as_json else one_run(layout, run)
    with Board(layout) as board:
        found = digest(board, choice, whole_responses=as_json)
    notice = passed_over(choice.passed_over)
    if as_json:
        report = encode(found, indent=True) + b"\n"
    elif markdown or (output and output.suffix.lower() in (".md", ".markdown")):
        report = render_markdown(found, LocalPaths(layout, None), notice).encode(errors="replace")
    else:
        output = output or choice.folders[-1] / (_SINCE_FILE if start else REPORT_FILE)
        paths = LocalPaths(layout, None if str(output) == "-" else output)
        report = render_html(found, paths, notice).encode(errors="replace")
    if output is None or str(output) == "-":
        click.echo(report, nl=False)
        return
    _write(output, report)
    if notice:
        click.echo(notice, err=True)
    say(str(output))
    if opening:
        click.launch(str(output.resolve()))


def _read_moment(text: str) -> datetime:
    text, now = text.strip(), datetime.now()
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text).astimezone()
    if ":" in text:
        with suppress(ValueError):
            today = datetime.combine(now, time.fromisoformat(text.zfill(5))).astimezone()
            return today if today <= now.astimezone() else today - timedelta(days=1)
    if text[-1:].isalpha():  # A bare number would mean seconds, and nobody means that here.
        with suppress(BadValue, ValueError, OverflowError):
            return (now.astimezone() - timedelta(seconds=read_seconds(text))).astimezone()
    raise UsageError(
        f"--since takes a duration such as 12h, 90m or 2d, or a local time such as 22:00, "
        f"{now:%Y-%m-%d} or {now:%Y-%m-%d}T22:00, not `{one_line(text)}`."
    )


def _write(path: Path, report: bytes) -> None:
    try:
        # It is written in place and not renamed, because the user may name a pipe or a link.
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(report)
    except OSError as error:
        raise LanesError(
            f"Cannot write the report to {path}: {error.strerror}. Choose another with -o."
        ) from error
