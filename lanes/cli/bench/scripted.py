"""`lanes bench` on made-up boards: a sweep beside the baselines, or `--workload` behind a suite."""

from itertools import product
from typing import Any

import click
from msgspec.structs import replace

from lanes.bench import chart
from lanes.bench.checked import WORKLOADS, measure_checked
from lanes.bench.sweep import compare_runners
from lanes.bench.tables import checked_table, describe, describe_checked, results_table
from lanes.bench.workloads import Shape, Workload
from lanes.cli.bench.shared import announce, is_given, print_results, require_writable
from lanes.cli.output import say

SWEEP_OPTIONS = ("shape", "tasks", "seconds", "spread", "failure_rate", "conflict_rate", "files", "seed")
SUITE_OPTIONS = (
    "tasks",
    "seconds",
    "jitter",
    "check_jobs",
    "wrong_rate",
    "clash_rate",
    "flake_rate",
    "seed",
)


def run_sweep(options: dict[str, Any], lane_counts: tuple[int, ...], as_json: bool) -> None:
    require_writable("--chart", path := options["chart_file"])
    options["shape"] = map(Shape, options["shape"])
    fixed = {name: options[name] for name in ("check_seconds", "estimates")}
    comparisons = []
    for values in product(*(options[name] for name in SWEEP_OPTIONS)):
        workload = Workload(**dict(zip(SWEEP_OPTIONS, values, strict=True)), **fixed)
        click.echo(f"Scripted agents: {describe(workload)}", err=as_json)
        comparison = compare_runners(workload, lane_counts, options["baselines"], options["ray"], announce)
        comparisons.append(comparison)
        if not as_json:
            say(f"\n{results_table(comparison.results)}\n")
    if as_json:
        print_results(agents="scripted", workloads=comparisons)
    if path:
        path.write_text(chart.draw(comparisons))


def run_workloads(options: dict[str, Any], lane_counts: tuple[int, ...] | None, as_json: bool) -> None:
    swept = {name: options[name] for name in SUITE_OPTIONS if is_given(name)}
    swept |= {name: [options[name]] for name in ("check_seconds", "test_names") if is_given(name)}
    swept |= {"lanes": lane_counts} if lane_counts else {}
    results = []
    for name, *values in product(options["names"], *swept.values()):
        workload = replace(WORKLOADS[name], **dict(zip(swept, values, strict=True)))
        click.echo(f"Scripted agents, {name}: {describe_checked(workload)}", err=as_json)
        results.append(measure_checked(workload))
    if as_json:
        print_results(agents="scripted", checked=results)
    else:
        say(f"\n{checked_table(results)}")
