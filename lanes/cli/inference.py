"""Prints what `lanes plan --infer` proposes, and what that saves."""

import shlex
import sys

from lanes.actions.infer import Inference
from lanes.cli.output import say
from lanes.model.text import one_line, printable
from lanes.plan.planner import Plan
from lanes.report.wording import counted, dollars, duration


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
        say(printable(f"They are now sub-bullets in {inference.file}. To run it that way: {run}"))
    elif write:
        say(printable(f"There was nothing to add to {inference.file}."))
    else:
        again = shlex.join(["lanes", *sys.argv[1:], "--write"])
        say(printable(f"Nothing was changed. To write these into the file, with no second pass: {again}"))
