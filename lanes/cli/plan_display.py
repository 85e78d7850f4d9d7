"""Prints a plan, and the sizes or dependencies that an agent proposed for it."""

import shlex
import sys

import click

from lanes.actions.infer import Inference
from lanes.cli.output import say, warn
from lanes.model.text import listed, one_line
from lanes.plan.planner import KNEE_TOLERANCE, Pace, Plan
from lanes.plan.sizing import Sizing
from lanes.report.limits import NAMES, share_sentences
from lanes.report.tables import table
from lanes.report.wording import cost_cell, counted, dollars, duration

_SHOWN = 40


def show_sizing(sizing: Sizing, *, kept: bool) -> None:
    cost = "cost unknown" if sizing.cost_usd is None else dollars(sizing.cost_usd, sizing.estimated_cost_usd)
    fate = "The board keeps these." if kept else "They are not kept: to keep sizes, import the tasks first."
    sizes = ", ".join(f"{one_line(task_id)} {size}" for task_id, size in sizing.sizes.items())
    click.echo(f"An agent sized {counted(len(sizing.sizes), 'task')} ({cost}): {sizes}. {fate}", err=True)
    if sizing.unsized:
        warn(f"These still have no size: {listed(sizing.unsized)}.")


def show_plan(plan: Plan) -> None:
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


def show_inference(inference: Inference, plan: Plan, *, write: bool) -> None:
    spent = inference.cost_usd
    cost = "cost unknown" if spent is None else dollars(spent, inference.estimated_cost_usd)
    say(f"\nThe agent's proposals ({'from the last pass, at no cost' if inference.reused else cost}):")
    for task_id, proposal in inference.proposals.items():
        size = (proposal.size,) if proposal.size else ()
        fields = (("depends on", proposal.depends_on), ("scope", proposal.scope), ("size", size))
        said = "; ".join(f"{name}: {', '.join(map(one_line, values))}" for name, values in fields if values)
        say(f"  {one_line(task_id)}  {said or 'nothing new'}")
    before, after = inference.seconds_before, inference.seconds_after
    change = f"{duration(before - after)} saved" if after < before else "no time saved"
    say(
        f"\nOn {counted(plan.lanes, 'lane')}: {duration(after)} with these, {duration(before)} now; {change}."
    )
    if inference.file is None:
        say("Nothing was changed. `lanes task edit ID` sets --blocked-by, --scope and --size on the board.")
    elif inference.written:
        run = shlex.join(["lanes", "run", inference.file, "--independent"])
        say(f"They are now sub-bullets in {inference.file}. To run it that way: {run}")
    elif write:
        say(f"There was nothing to add to {inference.file}.")
    else:
        again = shlex.join(["lanes", *sys.argv[1:], "--write"])
        say(f"Nothing was changed. To write these into the file, with no second pass: {again}")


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
