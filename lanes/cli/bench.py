"""`lanes bench`."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import product
from math import isfinite
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from lanes.bench import chart
from lanes.bench.compare import AgentComparison, Score
from lanes.bench.replay import History, replay
from lanes.bench.results import SCHEMA_VERSION, Baseline, describe_machine
from lanes.bench.sweep import compare_runners
from lanes.bench.tables import describe, results_table, shown
from lanes.bench.workloads import Shape, Workload
from lanes.board.access import board_to_change
from lanes.board.selection import Selection
from lanes.cli.options import LANE_COUNTS, CommaList, F
from lanes.cli.output import json_option, print_json, say
from lanes.model.errors import LanesError, UsageError
from lanes.model.events import Listener, StopReason
from lanes.model.text import listed, one_line
from lanes.process.signals import treat_as_ctrl_c
from lanes.report.tables import table
from lanes.report.terminal.view import open_view
from lanes.report.wording import counted, dollars, duration
from lanes.settings.resolve import load_settings

_RATE = click.FloatRange(0, 1)
_SECONDS = click.FloatRange(0, 3600)
_BASELINES = get_args(Baseline)
_SWEPT = ("shape", "tasks", "seconds", "spread", "failure_rate", "conflict_rate", "files", "seed")
_OPTIONS_OF = {
    "workloads": (*_SWEPT, "check_seconds", "estimates", "baselines", "ray", "chart_file"),
    "--replay": ("repository", "commits"),
    "--compare": ("contenders", "file", "ids", "tags", "check", "max_cost", "ray"),
}


def _swept(
    name: str, kind: "click.ParamType[Any]", default: str, text: str, metavar: str = "N"
) -> Callable[[F], F]:
    return click.option(
        name, type=CommaList(kind), default=default, metavar=f"{metavar},...", show_default=True, help=text
    )


@click.command("bench")
@click.argument("file", required=False, type=click.Path(path_type=Path, allow_dash=True, readable=False))
@click.option(
    "-j",
    "--lanes",
    "lane_counts",
    type=LANE_COUNTS,
    metavar="N,...",
    help="Numbers of lanes. [default: 2,4,8; 4 with --replay; the run's with --compare]",
)
@_swept("--shape", click.Choice([*map(str, Shape)]), "random", f"Of: {', '.join(Shape)}.", "SHAPE")
@_swept("--tasks", click.IntRange(min=1), "32", "Tasks on the board.")
@_swept("--seconds", _SECONDS, "0.25", "The median time of an agent's pass; 0 is instant.", "S")
@_swept("--spread", click.FloatRange(0, 3), "0.5", "The sigma of those times, which are log-normal.", "SIGMA")
@_swept("--failure-rate", _RATE, "0", "The share of tasks whose first attempt fails.", "SHARE")
@_swept("--conflict-rate", _RATE, "0", "The share of tasks that append to one file.", "SHARE")
@_swept("--files", click.IntRange(min=0), "100", "Files in the repository.")
@_swept("--seed", click.INT, "1", "The same seed gives the same board.")
@click.option("--check-seconds", type=_SECONDS, metavar="S", help="Add a check that sleeps this long.")
@click.option("--estimates", is_flag=True, help="Tell the scheduler how long each task will take.")
@_swept("--baselines", click.Choice([*_BASELINES, "none"]), ",".join(_BASELINES), "Or none.", "NAME")
@click.option("--ray", metavar="ADDRESS", help="Measure lanes on this Ray cluster too.")
@click.option(
    "--chart", "chart_file", type=click.Path(path_type=Path, dir_okay=False), help="Write an SVG chart."
)
@click.option(
    "--replay",
    "repository",
    metavar="REPO",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    help="Drain this repository's last commits as a board, and compare the final trees.",
)
@click.option(
    "--commits", type=click.IntRange(min=1), default=100, metavar="N", help="How many. [default: 100]"
)
@click.option(
    "--compare",
    "contenders",
    metavar="AGENT[=MODEL]",
    multiple=True,
    help="Run your board, or FILE, with this agent, on a scratch branch. It is paid for. Repeats.",
)
@click.option(
    "--id", "ids", metavar="ID", multiple=True, help="Compare on this task and its blockers. Repeats."
)
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Compare on these tasks. Repeats.")
@click.option("--check", metavar="CMD", multiple=True, help="As for a run, with --compare. Repeats.")
@click.option("--max-cost", metavar="USD", help="As for a run, for each agent that is compared.")
@json_option
def bench_command(as_json: bool, lane_counts: tuple[int, ...] | None, **options: Any) -> int:
    """Measure throughput, with scripted agents in throwaway repositories.

    Each flag that takes a list is swept: every combination is run, beside the baselines.
    Only --compare uses your repository, your board and real agents.
    """
    mode = "--compare" if options["contenders"] else "--replay" if options["repository"] else "workloads"
    _refuse_others(mode, options)
    if mode == "--compare":
        return _compare(options, lane_counts, as_json)
    treat_as_ctrl_c()
    if mode == "--replay":
        _replay(History(options["repository"], options["commits"]), lane_counts or (4,), as_json)
    else:
        _sweep(options, lane_counts or (2, 4, 8), as_json)
    return 0


def _refuse_others(mode: str, options: dict[str, Any]) -> None:
    context = click.get_current_context()
    for parameter in context.command.params:
        name = str(parameter.name)
        given = name in options and context.get_parameter_source(name) is not ParameterSource.DEFAULT
        if given and name not in _OPTIONS_OF[mode]:
            flag = "FILE" if name == "file" else parameter.opts[0]
            if mode != "workloads":
                raise UsageError(f"{flag} does not go with {mode}.")
            owner = next(each for each, names in _OPTIONS_OF.items() if name in names)
            raise UsageError(f"{flag} needs {owner}.")


def _print_record(**fields: object) -> None:
    record = {"schema_version": SCHEMA_VERSION, "machine": describe_machine()}
    print_json(record | fields)


def _sweep(options: dict[str, Any], lane_counts: tuple[int, ...], as_json: bool) -> None:
    if not isfinite(options["check_seconds"] or 0):
        raise UsageError("--check-seconds takes a number of seconds.")
    if (path := options["chart_file"]) and not os.access(path.parent, os.W_OK):
        raise UsageError(f"--chart cannot write to {path.parent}. Give a path in a folder that exists.")
    options["shape"] = map(Shape, options["shape"])
    fixed = {name: options[name] for name in ("check_seconds", "estimates")}
    comparisons = []
    for values in product(*(options[name] for name in _SWEPT)):
        workload = Workload(**dict(zip(_SWEPT, values, strict=True)), **fixed)
        click.echo(f"Scripted agents: {describe(workload)}", err=as_json)
        comparison = compare_runners(workload, lane_counts, options["baselines"], options["ray"], _announce)
        comparisons.append(comparison)
        if not as_json:
            say(f"\n{results_table(comparison.results)}\n")
    if as_json:
        _print_record(agents="scripted", workloads=comparisons)
    if path:
        path.write_text(chart.draw(comparisons))


def _announce(runner: str, lanes: int) -> None:
    if sys.stderr.isatty():
        click.echo(f"Running {runner}, {counted(lanes, 'lane')}\x1b[K\r", err=True, nl=False)


def _replay(history: History, lane_counts: tuple[int, ...], as_json: bool) -> None:
    replays = [replay(history, lanes) for lanes in lane_counts]
    first = replays[0]
    if as_json:
        _print_record(agents="scripted", replays=replays)
    else:
        say(
            f"Scripted agents: {counted(first.commits, 'commit')} as {counted(first.tasks, 'task')}, "
            f"with a longest chain of {first.longest_chain}"
        )
        if aside := [f"{path} ({why})" for path, why in first.set_aside.items()]:
            say(f"No task may land these, so the base has their final form: {listed(aside)}")
        say(f"\n{results_table([each.result for each in replays])}\n")
    for each in replays:
        if not each.equal:
            parked = "".join(f"\nParked: {title}: {why}" for title, why in list(each.parked.items())[:5])
            raise LanesError(f"The final tree is not the repository's own: {listed(each.differing)}{parked}")
    if not as_json:
        say(f"The final tree is the repository's own: {first.tree}")


def _compare(options: dict[str, Any], lane_counts: tuple[int, ...] | None, as_json: bool) -> int:
    if lane_counts and len(lane_counts) > 1:
        raise UsageError("--compare takes one number of lanes.")
    flags = {name: options[name] for name in ("check", "max_cost", "ray") if options[name]}
    flags |= {"lanes": lane_counts[0]} if lane_counts else {}
    selection = Selection(file=options["file"], ids=options["ids"], tags=options["tags"])
    with board_to_change() as board:
        settings = load_settings(board.layout, flags, os.environ)
        comparison = AgentComparison(board, settings, selection, options["contenders"])

    def view(contender: str) -> AbstractContextManager[Listener]:
        click.echo(f"Running {one_line(contender)} from {comparison.base[:10]}", err=True)
        return open_view(sys.stderr, hints=False)

    scores: list[Score] = []
    try:
        for score in comparison.scores(view):
            scores.append(score)
    finally:  # The scores that were paid for are shown, whatever stopped the next one.
        if as_json:
            _print_record(base=comparison.base, scores=scores)
        elif scores:
            _show_scores(scores)
    codes = (score.stop_reason.exit_code for score in scores)
    return max((code for code in codes if code != StopReason.STUCK.exit_code), default=0)


def _show_scores(scores: list[Score]) -> None:
    header = ("agent", "stop", "done", "pass", "first try", "time", "agent/done", "tokens/done", "cost/done")
    rows = [
        (
            one_line(score.contender),
            score.stop_reason.value,
            f"{score.done}/{score.tasks}",
            f"{score.pass_rate:.0%}",
            f"{score.first_try_rate:.0%}",
            duration(score.wall_time_seconds),
            "-" if score.agent_seconds_per_done_task is None else duration(score.agent_seconds_per_done_task),
            shown(score.tokens_per_done_task, ",.0f"),
            "-" if score.cost_usd_per_done_task is None else dollars(score.cost_usd_per_done_task),
        )
        for score in scores
    ]
    say(f"\n{table(header, rows, left=2)}\n")
    for score in scores:
        say(f"{one_line(score.contender)}: branch {score.branch}, records in {score.records}")
