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
from msgspec.structs import replace

from lanes.bench import chart
from lanes.bench.checked import WORKLOADS, measure_checked
from lanes.bench.compare import AgentComparison, Score
from lanes.bench.history import History
from lanes.bench.replay import Conditions, Replayed, plan, replay
from lanes.bench.results import SCHEMA_VERSION, Baseline, describe_machine
from lanes.bench.sweep import compare_runners
from lanes.bench.tables import checked_table, describe, describe_checked, replays_table, results_table, shown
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
_CHECKED = ("tasks", "seconds", "jitter", "check_jobs", "wrong_rate", "clash_rate", "flake_rate", "seed")
_CONDITIONS = ("check_jobs", "seconds", "wrong_rate", "seed")
_OPTIONS_OF = {
    "workloads": (*_SWEPT, "check_seconds", "estimates", "baselines", "ray", "chart_file"),
    "--workload": ("names", *_CHECKED, "check_seconds", "test_names"),
    "--replay": ("repository", "commits", *_CONDITIONS, "check", "setup", "survey_file", "executables"),
    "--compare": ("contenders", "file", "ids", "tags", "check", "max_cost", "ray"),
}


def _swept(
    name: str, kind: "click.ParamType[Any]", default: str | None, text: str, metavar: str = "N"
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
    help="Numbers of lanes. [default: 2,4,8; 4 with --replay; else the workload's or the run's]",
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
    "--workload",
    "names",
    type=CommaList(click.Choice(list(WORKLOADS))),
    metavar="NAME,...",
    help=f"Run behind a suite that sleeps; other flags alter it. Of: {', '.join(WORKLOADS)}.",
)
@_swept("--jitter", _RATE, None, "A workload's agents take --seconds, give or take this share.", "SHARE")
@_swept("--wrong-rate", _RATE, None, "The share of tasks whose first work fails the suite.", "SHARE")
@_swept("--clash-rate", _RATE, None, "Pairs of tasks that fail only together, for each task.", "SHARE")
@_swept("--flake-rate", _RATE, None, "The share of the suite's runs that fail by chance.", "SHARE")
@_swept("--check-jobs", click.IntRange(min=1), None, "As for a run, with --workload or --replay.")
@click.option(
    "--test-names/--no-test-names", default=None, help="The suite names its tests, and can rerun single ones."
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
@click.option("--setup", metavar="CMD", multiple=True, help="As for a run, with --replay. Repeats.")
@click.option(
    "--survey",
    "survey_file",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Keep here what the check said of the history, for the next replay.",
)
@click.option(
    "--executable",
    "executables",
    type=click.Path(path_type=Path, exists=True, dir_okay=False, executable=True),
    multiple=True,
    help="Drain the replay with this `lanes`. Repeats, to compare releases. [default: this one]",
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
@click.option(
    "--check", metavar="CMD", multiple=True, help="As for a run, with --compare or --replay. Repeats."
)
@click.option("--max-cost", metavar="USD", help="As for a run, for each agent that is compared.")
@json_option
def bench_command(as_json: bool, lane_counts: tuple[int, ...] | None, **options: Any) -> int:
    """Measure throughput, with scripted agents in throwaway repositories.

    Each flag that takes a list is swept: every combination is run, beside the baselines.
    Only --compare uses your repository, your board and real agents.
    """
    chosen = {"--compare": "contenders", "--replay": "repository", "--workload": "names"}
    mode = next((flag for flag, name in chosen.items() if options[name]), "workloads")
    _refuse_others(mode, options)
    if mode == "--compare":
        return _compare(options, lane_counts, as_json)
    treat_as_ctrl_c()
    if not isfinite(options["check_seconds"] or 0):
        raise UsageError("--check-seconds takes a number of seconds.")
    if mode == "--replay":
        _replay(options, lane_counts or (4,), as_json)
    elif mode == "--workload":
        _checked(options, lane_counts, as_json)
    else:
        _sweep(options, lane_counts or (2, 4, 8), as_json)
    return 0


def _is_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def _refuse_others(mode: str, options: dict[str, Any]) -> None:
    for parameter in click.get_current_context().command.params:
        name = str(parameter.name)
        if name in options and _is_given(name) and name not in _OPTIONS_OF[mode]:
            flag = "FILE" if name == "file" else parameter.opts[0]
            if mode != "workloads":
                raise UsageError(f"{flag} does not go with {mode}.")
            owners = (each for each, names in _OPTIONS_OF.items() if name in names)
            raise UsageError(f"{flag} needs {' or '.join(owners)}.")


def _print_record(**fields: object) -> None:
    record = {"schema_version": SCHEMA_VERSION, "machine": describe_machine()}
    print_json(record | fields)


def _need_writable(flag: str, path: Path | None) -> None:
    if path and not os.access(path.parent, os.W_OK):
        raise UsageError(f"{flag} cannot write to {path.parent}. Give a path in a folder that exists.")


def _sweep(options: dict[str, Any], lane_counts: tuple[int, ...], as_json: bool) -> None:
    _need_writable("--chart", path := options["chart_file"])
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
    _show_progress(f"Running {runner}, {counted(lanes, 'lane')}")


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"{one_line(text)}\x1b[K\r", err=True, nl=False)


def _checked(options: dict[str, Any], lane_counts: tuple[int, ...] | None, as_json: bool) -> None:
    swept = {name: options[name] for name in _CHECKED if _is_given(name)}
    swept |= {name: [options[name]] for name in ("check_seconds", "test_names") if _is_given(name)}
    swept |= {"lanes": lane_counts} if lane_counts else {}
    results = []
    for name, *values in product(options["names"], *swept.values()):
        workload = replace(WORKLOADS[name], **dict(zip(swept, values, strict=True)))
        click.echo(f"Scripted agents, {name}: {describe_checked(workload)}", err=as_json)
        results.append(measure_checked(workload))
    if as_json:
        _print_record(agents="scripted", checked=results)
    else:
        say(f"\n{checked_table(results)}")


def _conditions(options: dict[str, Any]) -> Conditions:
    for name in filter(_is_given, _CONDITIONS):
        if len(options[name]) > 1:
            raise UsageError(f"--{name.replace('_', '-')} takes one value with --replay.")
    if not options["check"] and any(map(_is_given, ("wrong_rate", "check_jobs", "survey_file"))):
        raise UsageError("With --replay, --wrong-rate, --check-jobs and --survey need --check.")
    given = {name: options[name][0] for name in filter(_is_given, _CONDITIONS)}
    return Conditions(check=options["check"], setup=options["setup"], **given)


def _replay(options: dict[str, Any], lane_counts: tuple[int, ...], as_json: bool) -> None:
    conditions = _conditions(options)
    _need_writable("--survey", options["survey_file"])
    history = History(options["repository"], options["commits"])
    tasks = plan(history, conditions, options["survey_file"], _show_progress)
    replays: list[Replayed] = []
    for lanes in lane_counts:
        drains = []
        for executable in [path.absolute() for path in options["executables"]] or [None]:
            _announce(str(executable or "lanes"), lanes)
            drains.append(replay(history, tasks, conditions, lanes, executable))
        seconds = drains[0].result.makespan_seconds
        replays += (replace(e, speed_up=round(seconds / e.result.makespan_seconds, 2)) for e in drains)
    first = replays[0]
    if as_json:
        _print_record(agents="scripted", replays=replays)
    else:
        say(
            f"Scripted agents: {counted(first.commits, 'commit')} as {counted(first.tasks, 'task')}, "
            f"with a longest chain of {first.longest_chain}"
        )
        if conditions.check:
            say(
                f"{counted(first.broken, 'task')} wrong at first, "
                f"{counted(first.red_commits, 'red commit')} joined to the next, "
                f"{counted(first.hidden_blockers, 'blocker')} that only the check showed"
            )
        if aside := [f"{path} ({why})" for path, why in first.set_aside.items()]:
            say(f"No task may land these, so the base has their final form: {listed(aside)}")
        if conditions.check or options["executables"]:
            say(f"\n{replays_table(replays)}\n")
        else:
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
            "-"
            if score.cost_usd_per_done_task is None
            else dollars(score.cost_usd_per_done_task, score.estimated_cost_usd),
        )
        for score in scores
    ]
    say(f"\n{table(header, rows, left=2)}\n")
    for score in scores:
        say(f"{one_line(score.contender)}: branch {score.branch}, records in {score.records}")
