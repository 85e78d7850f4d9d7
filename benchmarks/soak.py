"""Drains boards of scripted agents while `kill -9` hits the run at random, and checks what is left.

Run it from the top of the checkout: python -m benchmarks.soak [--kills 200] [--seed 1]
The seed fixes the boards, the victims and the pauses, but not the kernel's scheduling.
"""

import argparse
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from tests.project import Project
from tests.run.overnight import aftermath

TASKS = 40
EVENTS_PER_KILL = 50
ANYONE = ("scheduler", "worker", "fork-server", "git", "everything")
# Each board is drained under one of these, in turn. While workers live, no agent may run twice.
ROUNDS = (
    (("scheduler",), "target"),
    (ANYONE, "target"),
    (("worker", "everything"), "target"),
    (ANYONE, "branch"),
)
AGENT = """echo $LANES_TASK_ID >> $SCRATCH/starts
echo half > $LANES_TASK_ID
case $LANES_TASK_ID in *7) setsid sleep 600 > /dev/null 2>&1 & esac
sleep 0.0${LANES_TASK_ID#t}
echo $LANES_TASK_ID > $LANES_TASK_ID"""


def make_project(root: Path, chance: random.Random) -> Project:
    project = Project(root)
    project.env |= {name: os.environ[name] for name in ("LANES_PORTABLE",) if name in os.environ}
    project.agent(AGENT, 'lanes = 4\ncheck = ["! grep -qs half t[0-9]*"]')
    names = [f"t{number}" for number in range(TASKS)]
    project.board(
        *(
            {"id": name, "blocked_by": chance.sample(names[:at], min(at, chance.choice((0, 0, 1, 2))))}
            for at, name in enumerate(names)
        )
    )
    return project


def strike(project: Project, run_pid: int, victim: str, chance: random.Random) -> bool:
    """False if there was nobody of that kind to kill."""
    if victim == "everything":
        aftermath.kill_everything(project)
        return True
    if victim == "worker":
        found = aftermath.workers(project)
    elif victim == "fork-server":
        found = aftermath.fork_servers(project)
    elif victim == "git":
        found = aftermath.gits(project)
    else:
        found = [psutil.Process(run_pid)]
    if found:
        aftermath.kill([chance.choice(found)])
    return bool(found)


def count_events(project: Project, earlier: Path) -> int:
    """-1 while the newest run is still the earlier one."""
    if (folder := (project.path / ".lanes/latest").resolve()) == earlier:
        return -1
    events = folder / "events.jsonl"
    return events.read_bytes().count(b"\n") if events.exists() else 0


def soak(project: Project, victims: tuple[str, ...], land: str, chance: random.Random) -> Counter[str]:
    kills: Counter[str] = Counter()
    while True:
        earlier = (project.path / ".lanes/latest").resolve()
        run, gits_before = project.start("run", "--land", land), kills["git"]
        moment = 0
        while True:
            # By the run's progress, not by the clock, so that a slow machine is hit at the same places.
            moment += chance.randrange(2 * EVENTS_PER_KILL)
            while run.poll() is None and count_events(project, earlier) < moment:
                time.sleep(0.003)
            time.sleep(chance.uniform(0, 0.02))
            if run.poll() is not None:
                break
            victim = chance.choice(victims)
            kills[victim] += strike(project, run.pid, victim, chance)
            if victim in ("scheduler", "everything"):
                break
        code = run.wait()
        if code == 0:
            return kills
        # A git that dies under a living run may stop it with an error, which the next run gets over.
        if code != -9:
            aftermath.finish(run, 1 if kills["git"] > gits_before else 0)
            kills["runs that a dead git stopped"] += 1
        run.stdout.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    total: Counter[str] = Counter()
    started, boards = time.monotonic(), 0
    while sum(total[victim] for victim in ANYONE) < options.kills:
        victims, land = ROUNDS[boards % len(ROUNDS)]
        chance = random.Random(f"{options.seed} {boards}")
        root = Path(tempfile.mkdtemp(prefix="lanes-soak-")).resolve()
        project = make_project(root, chance)
        try:
            kills = soak(project, victims, land, chance)
            tasks = aftermath.assert_drained(project, on_branches=land == "branch")
            assert {task["attempts"] for task in tasks.values()} == {1}, "a kill was charged to a task"
            again = len(project.lines("starts")) - TASKS
            assert victims != ("scheduler",) or not again, "an agent ran twice"
        except AssertionError:
            print(f"Board {boards + 1} failed, and is kept in {root}")
            raise
        finally:
            aftermath.kill_everything(project)
        shutil.rmtree(root)
        boards += 1
        total += kills
        print(f"board {boards}, --land {land}: {dict(+kills)}; {again} agents started again", flush=True)
    print(f"Passed: {boards * TASKS} tasks, {dict(total)}, {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
