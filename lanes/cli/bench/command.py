"""The flags of `lanes bench`, and which kind of measurement they ask for."""

from collections.abc import Callable
from math import isfinite
from pathlib import Path
from typing import Any, get_args

import click

from lanes.bench.checked import WORKLOADS
from lanes.bench.results import Baseline
from lanes.bench.workloads import Shape
from lanes.cli.bench.compare import run_comparison
from lanes.cli.bench.replay import CONDITION_OPTIONS, run_replay
from lanes.cli.bench.scripted import SUITE_OPTIONS, SWEEP_OPTIONS, run_sweep, run_workloads
from lanes.cli.bench.shared import is_given
from lanes.cli.options import FILE_OR_STDIN, LANE_COUNTS, CommaList, F
from lanes.cli.output import json_option
from lanes.model.errors import UsageError
from lanes.process.signals import treat_as_ctrl_c

_RATE = click.FloatRange(0, 1)
_SECONDS = click.FloatRange(0, 3600)
_BASELINES = get_args(Baseline)
_OPTIONS_OF = {
    "workloads": (*SWEEP_OPTIONS, "check_seconds", "estimates", "baselines", "ray", "chart_file"),
    "--workload": ("names", *SUITE_OPTIONS, "check_seconds", "test_names"),
    "--replay": ("repository", "commits", *CONDITION_OPTIONS, "check", "setup", "survey_file", "executables"),
    "--compare": ("contenders", "file", "ids", "tags", "check", "max_cost", "ray"),
}


def _swept(
    name: str, kind: "click.ParamType[Any]", default: str | None, text: str, metavar: str = "N"
) -> Callable[[F], F]:
    return click.option(
        name, type=CommaList(kind), default=default, metavar=f"{metavar},...", show_default=True, help=text
    )


@click.command("bench")
@click.argument("file", required=False, type=FILE_OR_STDIN)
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
        return run_comparison(options, lane_counts, as_json)
    treat_as_ctrl_c()
    if not isfinite(options["check_seconds"] or 0):
        raise UsageError("--check-seconds takes a number of seconds.")
    if mode == "--replay":
        run_replay(options, lane_counts or (4,), as_json)
    elif mode == "--workload":
        run_workloads(options, lane_counts, as_json)
    else:
        run_sweep(options, lane_counts or (2, 4, 8), as_json)
    return 0


def _refuse_others(mode: str, options: dict[str, Any]) -> None:
    for parameter in click.get_current_context().command.params:
        name = str(parameter.name)
        if name in options and is_given(name) and name not in _OPTIONS_OF[mode]:
            flag = "FILE" if name == "file" else parameter.opts[0]
            if mode != "workloads":
                raise UsageError(f"{flag} does not go with {mode}.")
            owners = (each for each, names in _OPTIONS_OF.items() if name in names)
            raise UsageError(f"{flag} needs {' or '.join(owners)}.")
