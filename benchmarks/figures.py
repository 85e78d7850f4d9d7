"""Rewrites the tables and the chart of docs/reference/benchmarks.md from the rows' JSON.

Run it from the top of the checkout: python -m benchmarks.figures
"""

import re
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from benchmarks import checked, large_files, merge_queue, nights, targets, thousand
from benchmarks.rows import RESULTS, Row, name_of
from lanes.bench import chart

SUITES = {
    "checked": checked.ROWS,
    "targets": targets.ROWS,
    "merge_queue": merge_queue.ROWS,
    "nights": nights.ROWS,
    "large_files": large_files.ROWS,
    "thousand": thousand.ROWS,
}
CHART = "../images/throughput.svg"


def _read(path: Path) -> Row | None:
    return msgspec.json.decode(path.read_bytes(), type=Row) if path.exists() else None


def _table(rows: dict[str, Row | None]) -> Iterator[str]:
    yield "| Row | Measure | Figure | Target | |\n|---|---|--:|---|---|"
    for name, row in rows.items():
        if not row:
            yield f"| `{name}` | Not measured | | | |"
            continue
        label = f"`{name}`: {row.workload}" + f", **at a scale of {row.scale:g}**" * (row.scale != 1)
        for index, figure in enumerate(row.figures):
            cells = (cell.replace("missed", "**missed**") for cell in figure.cells())
            yield f"| {'' if index else label} | {' | '.join(cells)} |"
    line = "\nMeasured on {}: {system}, {cores} cores, Python {python}, git {git}."
    yield from dict.fromkeys(line.format(row.measured_on, **row.machine) for row in rows.values() if row)


def _between_markers(page: str, name: str, text: str) -> str:
    pattern = re.compile(f"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    if not pattern.search(page):
        raise click.ClickException(f"The page has no markers <!-- {name} --> and <!-- /{name} -->.")
    return pattern.sub(lambda found: f"{found[1]}{text}\n{found[2]}", page)


@click.command(help=__doc__)
@click.option("--results", type=click.Path(path_type=Path, file_okay=False), default=RESULTS)
@click.option(
    "--page",
    "path",
    type=click.Path(path_type=Path, dir_okay=False, exists=True),
    default=RESULTS.parents[1] / "docs/reference/benchmarks.md",
)
def main(results: Path, path: Path) -> None:
    page = path.read_text()
    for suite, benchmarks in SUITES.items():
        rows = {name: _read(results / f"{name}.json") for name in map(name_of, benchmarks)}
        page = _between_markers(page, suite, "\n".join(_table(rows)))
    if scaling := _read(results / "scaling.json"):
        (path.parent / CHART).parent.mkdir(exist_ok=True)
        (path.parent / CHART).write_text(chart.draw(scaling.comparisons))
        picture = f"![Tasks an hour by number of lanes, for lanes, waves and a serial loop]({CHART})"
        page = _between_markers(page, "chart", picture)
    path.write_text(page)


if __name__ == "__main__":
    main()
