"""`lanes plan`."""

from math import isfinite
from typing import Any

import click
import msgspec

from lanes.actions.infer import infer
from lanes.actions.plan import predict
from lanes.cli.inference import show_inference
from lanes.cli.options import LANE_COUNTS
from lanes.cli.output import json_option, print_json, say, warn
from lanes.cli.selection import SelectingCommand, pop_selection, selection_options
from lanes.git.discover import find_layout
from lanes.model.errors import UsageError
from lanes.model.text import listed, one_line
from lanes.plan import sprint
from lanes.plan.planner import KNEE_TOLERANCE, Pace, Plan
from lanes.plan.sizing import Sizing
from lanes.report.limits import NAMES, share_sentences
from lanes.report.tables import table
from lanes.report.wording import cost_cell, counted, dollars, duration
from lanes.settings.values import BadValue, read_seconds

_SHOWN = 40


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
@click.option("-m", "--model", metavar="MODEL", help="The model of that pass. [default: the run's]")
@click.option("--timeout", metavar="TIME", help="Its deadline. [default: the run's]")
@click.option("--max-turns", metavar="N", help="Its turns. [default: the run's]")
@click.option("--max-attempt-cost", metavar="USD", help="Its estimated spend. [default: the run's]")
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
            _show(plan)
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
        _show_sizing(sizing, kept=sizes_kept)
    if as_json:
        record = msgspec.structs.asdict(plan)
        print_json(record | {"sprint": cut, "sizing": sizing, "inference": None})
    elif cut:
        say(sprint.as_markdown(cut, plan))
    else:
        _show(plan)


def _show_sizing(sizing: Sizing, *, kept: bool) -> None:
    cost = "cost unknown" if sizing.cost_usd is None else dollars(sizing.cost_usd, sizing.estimated_cost_usd)
    fate = "The board keeps these." if kept else "They are not kept: to keep sizes, import the tasks first."
    sizes = ", ".join(f"{one_line(task_id)} {size}" for task_id, size in sizing.sizes.items())
    click.echo(f"An agent sized {counted(len(sizing.sizes), 'task')} ({cost}): {sizes}. {fate}", err=True)
    if sizing.unsized:
        warn(f"These still have no size: {listed(sizing.unsized)}.")


def _show(plan: Plan) -> None:
    if plan.order:
        say(f"{counted(len(plan.order), 'task')}, {duration(plan.work_seconds)} of agents' work. Simulated.")
        say(f"\nOrder on {counted(plan.lanes, 'lane')}\n{_order_table(plan)}")
        if len(plan.order) > _SHOWN:
            say(f"... and {len(plan.order) - _SHOWN:,} more, which --json lists")
        path = [one_line(task_id) for task_id in plan.critical_path]
        path = path if len(path) <= 12 else [*path[:8], f"({len(path) - 10:,} more)", *path[-2:]]
        say(f"\nCritical path, {duration(plan.critical_path_seconds)}: {' > '.join(path)}")
        say(f"\n{_options_table(plan)}")
        say(f"\nMore than {counted(plan.knee, 'lane')} would save under {KNEE_TOLERANCE:.0%}.")
        if sentences := share_sentences(plan.limits):
            say(f"On {counted(plan.lanes, 'lane')}: " + "\n".join(sentences))
        say(_basis(plan.pace))
    else:
        say("There is no task that a run would start.")
    if plan.pace.per_landed_task:
        say("\nRecorded for each landed task, with the passes that landed nothing")
        say(_agents_table(plan.pace))
    if plan.left_out:
        say("\nLeft out:")
        for task_id, why in list(plan.left_out.items())[:_SHOWN]:
            say(f"  {one_line(task_id)} {one_line(why, 200)}")
        if len(plan.left_out) > _SHOWN:
            say(f"  ... and {len(plan.left_out) - _SHOWN:,} more, which --json lists")


def _order_table(plan: Plan) -> str:
    rows = [
        (
            one_line(step.task_id, 30),
            one_line(step.title, 44),
            step.size or "-",
            str(step.lane),
            duration(step.start_seconds),
            duration(step.seconds),
        )
        for step in plan.order[:_SHOWN]
    ]
    return table(("task", "title", "size", "lane", "starts", "takes"), rows, left=2)


def _options_table(plan: Plan) -> str:
    rows = [
        (
            str(option.lanes),
            duration(option.seconds),
            f"{option.utilisation:.0%}",
            "unknown" if option.cost_usd is None else dollars(option.cost_usd, option.estimated_cost_usd),
            NAMES[option.limit] if option.limit else "",
            "<- the knee" if option.lanes == plan.knee else "",
        )
        for option in plan.options
    ]
    return table(("lanes", "time", "busy", "cost", "limited by", ""), rows, left=0)


def _agents_table(pace: Pace) -> str:
    rows = [
        (
            one_line(agent, 30),
            f"{each.landed:,} of {each.tried:,}",
            "-" if each.seconds is None else duration(each.seconds),
            cost_cell(each.cost_usd, each.estimated_cost_usd, each.unknown_cost_passes)
            if each.landed
            else "-",
        )
        for agent, each in pace.per_landed_task.items()
    ]
    return table(("agent", "landed", "time", "cost"), rows)


def _basis(pace: Pace) -> str:
    estimates = pace.estimates
    sizes = ", ".join(f"{size} {duration(seconds)}" for size, seconds in estimates.by_size.items())
    source = f"from {counted(estimates.samples, 'done task')}" if estimates.samples else "a guess until a run"
    checks = ""
    if pace.check_seconds is None:
        checks = " Checks count as instant: none is recorded, and --check-time would say."
    elif pace.check_seconds:
        checks = f" Checks take {duration(pace.check_seconds)}."
    return f"Unless a task states its time: {sizes} ({source}).{checks}"
