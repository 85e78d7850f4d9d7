"""kill -9 at each step between claim and done. Each task is named after the step at which it is hit."""

import os
import select
from collections import Counter
from pathlib import Path

import pytest

from tests.run.overnight import aftermath
from tests.run.overnight.aftermath import assert_drained, finish
from tests.run.overnight.scripts import while_refs_are_locked

UP_TO_THE_AGENT_S_END = [
    "before-AttemptLog.start_attempt",  # claimed, in a transaction that is still open
    "before-LocalExecutor.submit-AttemptJob",
    "before-Lane.run-AttemptJob",
    "after-Journal.write-Begun",
    "in-agent",
    "before-Journal.write-AgentReport",
]
UP_TO_PASSED = [
    "after-Journal.write-AgentReport",
    "after-Worktree.snapshot",
    "in-hook",
    "before-Journal.write-AttemptResult",
    "after-Lane.run-AttemptJob",
    "after-AttemptLog.attempted",
    "in-check",
]
LANDING = [
    "after-Builder.build",
    "before-Advancer.land",
    "in-checkout",  # git has written some of the task's files, and holds index.lock
    "in-refs",  # the files and the index are new, and git holds the lock of a branch that is still old
    "after-Advancer.land",
    "after-AttemptLog.conclude",
    "before-Records.handle-AttemptFinished",
]
BRANCHING = ["before-BranchLander.land", "in-refs", "after-BranchLander.land", "after-AttemptLog.conclude"]

# As `hold` in steps/sitecustomize.py.
HOLD = """
if [ -p "$SCRATCH/next/$1" ] && mv "$SCRATCH/next/$1" "$SCRATCH/held"; then
    exec 3< "$SCRATCH/held"; echo "$1" > "$SCRATCH/reached"; read _ <&3
fi"""


def prepare(project, steps):
    hold = project.script("hold", HOLD)
    (project.scratch / "next").mkdir()
    project.commit({".gitattributes": "in-checkout filter=hold\n", "a-file": "old\n"})
    project.git(
        "config", "filter.hold.smudge", f'[ "$PWD" != {project.path.resolve()} ] || {hold} in-checkout; cat'
    )
    project.script("repo/.git/hooks/pre-commit", f"[ ! -e in-hook ] || {hold} in-hook")
    path = while_refs_are_locked(
        project,
        f"""while read _ new ref; do
            case $ref in refs/heads/*) git log -1 --format=%s $new | grep -q in-refs && {hold} in-refs; esac
        done""",
    )
    project.agent(
        f"""echo $LANES_TASK_ID >> $SCRATCH/starts
        [ -e $LANES_TASK_ID ] && echo $LANES_TASK_ID >> $SCRATCH/found-its-files
        echo $LANES_TASK_ID > $LANES_TASK_ID; echo $LANES_TASK_ID > a-file
        [ $LANES_TASK_ID != in-agent ] || {{ setsid sleep 600 > /dev/null 2>&1 & {hold} in-agent; }}""",
        f'lanes = 1\ncheck = ["[ ! -e in-check ] || {hold} in-check"]',
    )
    project.board(*({"id": step, "locks": ["one at a time"]} for step in steps))
    return {
        "STEPS": " ".join(steps),
        "PYTHONPATH": str(Path(__file__).with_name("steps")),
        "PATH": path,
    }


def drain_with_kills(project, steps, victim, *flags):
    env = prepare(project, steps)
    gates = [project.signal(f"next/{step}") for step in steps]
    reached = project.signal("reached")
    run = project.start("run", *flags, env=env)
    for step, gate in zip(steps, gates, strict=True):
        while not select.select([reached.fd], [], [], 0.2)[0]:
            assert run.poll() is None, f"{step} was never reached:\n{run.stdout.read()}"
        assert reached.wait() == step
        if victim == "everything":
            aftermath.kill_everything(project)
        elif victim == "scheduler":
            run.kill()
        else:
            victims = aftermath.workers(project) if victim == "workers" else aftermath.fork_servers(project)
            aftermath.kill(victims)
        gate.send()
        if victim in ("everything", "scheduler"):
            run.wait()
            run = project.start("run", *flags, env=env)
    finish(run)
    for gate in gates:
        os.close(gate.fd)
    tasks = assert_drained(project, on_branches="branch" in flags)
    assert {task["attempts"] for task in tasks.values()} == {1}
    return sorted(name for name, starts in Counter(project.lines("starts")).items() if starts > 1)


@pytest.mark.parametrize("victim", ["scheduler", "fork-server"])
def test_no_agent_runs_twice_while_its_worker_lives(project, victim):
    assert drain_with_kills(project, UP_TO_THE_AGENT_S_END + UP_TO_PASSED + LANDING, victim) == []


@pytest.mark.parametrize("victim", ["workers", "everything"])
def test_only_an_agent_that_was_cut_short_runs_again_and_it_finds_its_files(project, victim):
    twice = drain_with_kills(project, UP_TO_THE_AGENT_S_END + UP_TO_PASSED + LANDING, victim)
    assert (
        twice == sorted(project.lines("found-its-files")) == ["before-Journal.write-AgentReport", "in-agent"]
    )


@pytest.mark.parametrize("victim", ["scheduler", "everything"])
def test_each_task_gets_one_branch(project, victim):
    assert drain_with_kills(project, BRANCHING, victim, "--land", "branch") == []
