"""`lanes plan`."""

from math import isfinite
from typing import Any

import click
import msgspec

from lanes.actions.infer import infer
from lanes.actions.plan import predict
from lanes.cli.options import LANE_COUNTS
from lanes.cli.output import json_option, print_json, say, warn
from lanes.cli.plan_display import show_inference, show_plan, show_sizing
from lanes.cli.selection import SelectingCommand, pop_selection, selection_options
from lanes.git.discover import find_layout
from lanes.model.errors import UsageError
from lanes.plan import sprint
from lanes.settings.values import BadValue, read_seconds


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else read_seconds(text)
    except BadValue as error:
        raise click.BadParameter(str(error)) from None


def _capacity(_context: click.Context, _option: click.Parameter, text: str | None) -> sprint.Capacity | None:
    if text is None:
        return None
    try:
        if not text.strip()[-1:].isdigit():
            return sprint.Capacity(read_seconds(text), "seconds")
        if isfinite(points := float(text)) and points > 0:
            return sprint.Capacity(points, "points")
    except (BadValue, ValueError):
        pass
    raise click.BadParameter("give points above zero, such as 20, or a time with its unit, such as 8h.")


@click.command("plan", cls=SelectingCommand)
@selection_options
@click.option(
    "-j",
    "--lanes",
    "--parallel",
    "lane_counts",
    type=LANE_COUNTS,
    metavar="N,...",
    help="Numbers of lanes; the order is for the first. [default: the run's, and some around the knee]",
)
@click.option("-s", "--service", metavar="MIX", help="The agents and their caps. [default: the run's]")
@click.option("--escalate", metavar="MIX", multiple=True, help="As for a run. Repeats.")
@click.option("--check", metavar="CMD", multiple=True, help="As for a run. It is not run here. Repeats.")
@click.option(
    "--check-time", metavar="TIME", callback=_seconds, help="How long the checks take. [default: as recorded]"
)
@click.option(
    "--capacity",
    metavar="POINTS|TIME",
    callback=_capacity,
    help="Print a sprint plan in Markdown, cut at these points (S 1, M 3, L 6) or at a time such as 8h.",
)
@click.option("--estimate", is_flag=True, help="Pay for one agent pass, which sizes the tasks with no size.")
@click.option(
    "--infer",
    "infers",
    is_flag=True,
    help="Pay for one agent pass, which proposes blockers, scopes and sizes.",
)
@click.option("--write", is_flag=True, help="With --infer: write the proposals into the checklist.")
@click.option("-m", "--model", metavar="MODEL", help="For --estimate or --infer. [default: the run's]")
@click.option("--timeout", metavar="TIME", help="The deadline of that pass. [default: the run's]")
@click.option("--max-turns", metavar="N", help="The most turns of that pass. [default: the run's]")
@click.option("--max-attempt-cost", metavar="USD", help="The most that it may cost. [default: the run's]")
@json_option
def plan_command(
    lane_counts: tuple[int, ...] | None,
    check_time: float | None,
    capacity: sprint.Capacity | None,
    estimate: bool,
    infers: bool,
    write: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Predict a run of the board, or of FILE: its order, critical path, time and cost.

    The real scheduler runs in a simulator. Without --estimate or --infer, nothing is spent or changed.
    """
    selection = pop_selection(options)
    flags = {key: value for key, value in options.items() if value}
    if write and not infers:
        raise UsageError("--write saves what --infer proposes. Give both.")
    if infers and (estimate or capacity):
        raise UsageError("--infer sizes the tasks too, and prints no sprint. Drop --estimate and --capacity.")
    if infers:
        plan, inference = infer(
            find_layout(),
            flags,
            selection,
            lane_counts=lane_counts or (),
            check_seconds=check_time,
            write=write,
            warn=warn,
        )
        if as_json:
            print_json(
                msgspec.structs.asdict(plan) | {"sprint": None, "sizing": None, "inference": inference}
            )
        else:
            show_plan(plan)
            show_inference(inference, plan, write=write)
        return
    plan, cut, sizing, sizes_kept = predict(
        find_layout(),
        flags,
        selection,
        lane_counts=lane_counts or (),
        check_seconds=check_time,
        capacity=capacity,
        estimate=estimate,
        warn=warn,
    )
    if sizing:
        show_sizing(sizing, kept=sizes_kept)
    if as_json:
        record = msgspec.structs.asdict(plan)
        print_json(record | {"sprint": cut, "sizing": sizing, "inference": None})
    elif cut:
        say(sprint.as_markdown(cut, plan))
    else:
        show_plan(plan)
