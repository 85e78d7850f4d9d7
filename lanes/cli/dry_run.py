"""`lanes run --dry-run`."""

import shlex

from lanes.cli.output import print_json, say, warn
from lanes.model.text import listed, one_line
from lanes.plan.dry_run import DryRun
from lanes.report.wording import counted


def show_dry_run(dry: DryRun, *, as_json: bool) -> None:
    if as_json:
        print_json(dry)
        return
    for warning in dry.warnings:
        warn(warning)
    tasks, lanes = counted(len(dry.order), "task"), counted(dry.lanes, "lane")
    remote = dry.remote
    way = (
        f"open pull requests for {remote.base}"
        if remote.proposes
        else f"land on {dry.target} ({dry.base[:10]})"
    )
    say(f"A run would start {tasks} in {lanes}, and {way}.")
    if remote.base and not remote.proposes:
        say(f"It would keep {dry.target} up to date with {remote.base}.")
    if remote.pushed_to:
        say(f"It would push to {remote.pushed_to}.")
    if dry.order:
        say("\nOrder, if every attempt passes:")
    for number, step in enumerate(dry.order, 1):
        title = f": {one_line(step.title, 70)}" if step.title != step.task_id else ""
        say(f"{number:>4}  lane {step.lane:<3} {step.agent}  {one_line(step.task_id)}{title}")
    if dry.saved:
        say(f"\nSaved work, which needs no agent: {listed(dry.saved, 20)}")
    if dry.left_out:
        say("\nLeft out:")
    for task_id, why in dry.left_out.items():
        say(f"  {one_line(task_id)} {why}")
    lines = [("copy", listed(dry.copy, 10))] if dry.copy else []
    lines += [("setup", command) for command in dry.setup]
    lines += [(agent, shlex.join(argv)) for agent, argv in dry.commands.items()]
    lines += [("check", command) for command in dry.checks]
    if lines:
        say("\nIn each lane:")
    for name, line in lines:
        say(f"  {name:<7} {line}")
    if dry.first_prompt:
        say(f"\nThe first prompt:\n\n{dry.first_prompt.rstrip()}")
