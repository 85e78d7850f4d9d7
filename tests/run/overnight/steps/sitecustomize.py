"""Holds a process of `lanes` at a named step, until the test has killed whom it wants to.

The task with the ID `before-Class.method` or `after-Class.method` is held there, once. A further
`-word` picks the call whose arguments show that word.
"""

import os
from functools import wraps
from importlib import import_module
from pathlib import Path

MODULES = {
    "Advancer": "landing.advance",
    "BranchLander": "landing.branch",
    "Builder": "landing.builder",
    "CheckRunner": "lane.gates.checks",
    "Journal": "lane.journal",
    "Lane": "lane.lane",
    "AttemptLog": "run.driver.attempt_log",
    "LocalExecutor": "executors.local.executor",
    "Records": "report.records.writer",
    "Worktree": "lane.worktree.worktree",
}
SCRATCH = Path(os.environ["SCRATCH"])


def hold(step):
    try:
        (SCRATCH / f"next/{step}").rename(SCRATCH / "held")
    except FileNotFoundError:
        return
    with open(SCRATCH / "held") as gate:
        (SCRATCH / "reached").write_text(f"{step}\n")
        gate.readline()


def watch(step):
    when, place, *words = step.split("-")
    class_name, name = place.split(".")
    owner = getattr(import_module(f"lanes.{MODULES[class_name]}"), class_name)
    original = getattr(owner, name)

    @wraps(original)
    def watched(self, *args, **options):
        shown = repr(args).replace(step, "")
        # A lane's inner parts are not told the task, which is the one that its worker was last given.
        is_the_task = step in repr(args) or os.environ.get("STEP") == step
        wanted = is_the_task and all(f"{word}(" in shown for word in words)
        if wanted and when == "before":
            hold(step)
        result = original(self, *args, **options)
        if wanted and when == "after":
            hold(step)
        return result

    setattr(owner, name, watched)


def remember_the_task():
    from lanes.lane.lane import Lane

    run = Lane.run

    def remembering(self, job, *args):
        task = getattr(job, "task", None)
        os.environ["STEP"] = task.id if task else ""
        return run(self, job, *args)

    Lane.run = remembering


def main():
    import sys

    in_fork_server = "lanes.executors.local.fork_server" in sys.orig_argv
    for step in os.environ["STEPS"].split():
        module = MODULES.get(step.split("-")[1].partition(".")[0])
        if module and module.startswith("lane.") == in_fork_server:
            watch(step)
    if in_fork_server:
        remember_the_task()


main()
