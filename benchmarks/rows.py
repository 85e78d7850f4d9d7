"""Runs benchmarks by name, prints each figure beside its target, and keeps them as JSON."""

import sys
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, Literal

import click
import msgspec
from msgspec import Struct

from lanes.bench.results import SCHEMA_VERSION, Comparison, describe_machine
from lanes.model.errors import LanesError

RESULTS = Path(__file__).parent / "results"


class Figure(Struct, frozen=True):
    what: str
    value: int | float  # a count stays one through JSON
    unit: str = ""
    relation: Literal["≥", "≤", "="] | None = None  # None for a figure with no target
    target: float = 0

    @property
    def met(self) -> bool:
        return {
            None: True,
            "≥": self.value >= self.target,
            "≤": self.value <= self.target,
            "=": self.value == self.target,
        }[self.relation]

    def cells(self) -> tuple[str, str, str, str]:
        digits = 0 if isinstance(self.value, int) or self.value >= 100 else 3 if self.value < 1 else 2
        figure = f"{self.value:,.{digits}f}{self.unit}"
        if not self.relation:
            return self.what, figure, "", ""
        target = f"{self.relation} {self.target:g}{self.unit}"
        return self.what, figure, target, "met" if self.met else "missed"


class Row(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    name: str
    workload: str
    scale: float
    measured_on: date
    machine: dict[str, Any]
    figures: list[Figure] = []
    comparisons: list[Comparison] = []


# It takes the scale, and yields its figures and the results behind them. Its docstring is its workload.
Benchmark = Callable[[float], Iterator[Figure | Comparison]]


def scaled(number: int, scale: float) -> int:
    return max(2, round(number * scale))


def name_of(benchmark: Benchmark) -> str:
    return benchmark.__name__.replace("_", "-")


def run(benchmark: Benchmark, scale: float) -> Row:
    workload = " ".join(str(benchmark.__doc__).split("\n\n")[0].split()).removesuffix(".")
    name = name_of(benchmark)
    row = Row(name=name, workload=workload, scale=scale, measured_on=date.today(), machine=describe_machine())
    scale_note = "" if scale == 1 else f" (at a scale of {scale:g})"
    print(f"{name}: {workload}{scale_note}", flush=True)
    for found in benchmark(scale):
        if isinstance(found, Figure):
            row.figures.append(found)
            print("  {:<58}{:>14}  {:<12}{}".format(*found.cells()).rstrip(), flush=True)
        else:
            row.comparisons.append(found)
    return row


def main(*benchmarks: Benchmark) -> None:
    named = {name_of(benchmark): benchmark for benchmark in benchmarks}

    @click.command(help="Run the named rows, or all, with scripted agents. Exits 1 if a target is missed.")
    @click.argument("names", nargs=-1, type=click.Choice(list(named)))
    @click.option(
        "--scale",
        type=click.FloatRange(0, 1, min_open=True),
        default=1.0,
        help="Shrink the workloads, to try them. The targets are for 1.",
    )
    @click.option(
        "--results",
        type=click.Path(path_type=Path, file_okay=False),
        help="Where each row's JSON goes. [default: benchmarks/results, at a scale of 1]",
    )
    def command(names: tuple[str, ...], scale: float, results: Path | None) -> None:
        folder, met = results or (RESULTS if scale == 1 else None), True
        for name in dict.fromkeys(names or named):
            try:
                row = run(named[name], scale)
            except LanesError as error:  # the other rows still run
                print(f"  failed: {error}", flush=True)
                met = False
                continue
            met &= all(figure.met for figure in row.figures)
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{name}.json").write_bytes(msgspec.json.format(msgspec.json.encode(row)) + b"\n")
        sys.exit(not met)

    command()
