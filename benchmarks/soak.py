"""Drains boards of scripted agents while kills hit the run at random, and checks what is left.

The tasks conflict, and some are wrong at first. The user commits meanwhile, and puts an older board back.

Run it from the top of the checkout: python -m benchmarks.soak [--kills 1000] [--seed 1]
The seed fixes the boards, the victims and the pauses, but not the kernel's scheduling.
"""

import argparse
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psutil

from lanes.board.store import Board
from lanes.model.attempts import Gate
from lanes.model.layout import Layout
from tests.project import Project
from tests.run.overnight import aftermath

TASKS = 40
EVENTS_PER_KILL = 80
ANYONE = ("scheduler", "worker", "fork-server", "git", "everything", "shutdown")
ENDING_THE_RUN = ("scheduler", "everything", "shutdown")


class Mix(NamedTuple):
    victims: tuple[str, ...]
    land: str = "target"
    older_boards: bool = False


# Each board is drained under one of these, in turn. While workers live, no agent may run twice.
MIXES = (
    Mix(("scheduler",)),
    Mix(ANYONE, older_boards=True),
    Mix(("worker", "everything", "shutdown")),
    Mix(ANYONE),
    Mix(ANYONE, land="branch"),
)
# By its last digit, a task appends to `log`, changes the one line of `line`, or is wrong at first.
APPENDS, SAME_LINE, WRONG = "0248", "3", "45"
AGENT = f"""me=$LANES_TASK_ID
echo $me >> $SCRATCH/starts
git cat-file -e main:$me 2> /dev/null && echo $me >> $SCRATCH/paid-again
echo half > $me
case $me in *7) setsid sleep 600 > /dev/null 2>&1 & esac
sleep 0.0${{me#t}}
save() {{ cat > $TMPDIR/new; grep -qw $me $TMPDIR/new && mv $TMPDIR/new $1; }}
with_me() {{
    awk -v me=$me '!/^[<=>|]/ {{ for (n = 1; n <= NF; n++) if ($n != me && !seen[$n]++) print $n }}
        END {{ print me }}' $1
}}
case $me in *[{APPENDS}]) [ ! -e log ] || with_me log | save log; esac
case $me in *[{SAME_LINE}]) [ ! -e line ] || with_me line | xargs | save line; esac
case $me$LANES_ATTEMPT in *[{WRONG}]1) echo wrong > $me;; *) echo $me > $me; esac"""
IS_RED = "^(half|wrong)$"


def make_project(root: Path, land: str, chance: random.Random) -> Project:
    project = Project(root)
    project.env |= {name: os.environ[name] for name in ("LANES_PORTABLE",) if name in os.environ}
    project.agent(AGENT, f"""lanes = 4\ncheck = ["! grep -Eqs '{IS_RED}' t[0-9]*"]""")
    if land == "target":  # Branches that conflict are for a person to merge.
        project.commit({"log": "start\n", "line": "start\n", "mine": "start\n"})
    names = [f"t{number}" for number in range(TASKS)]
    project.board(
        *(
            {"id": name, "blocked_by": chance.sample(names[:at], min(at, chance.choice((0, 0, 1, 2))))}
            for at, name in enumerate(names)
        )
    )
    return project


def commit_as_the_user(project: Project) -> bool:
    """It may meet a landing, or the lock of a git that was killed, and then the edit waits for the next."""
    with (project.path / "mine").open("a") as file:
        file.write("more\n")
    command = ("git", "commit", "-qm", "Mine", "--only", "mine")
    return not subprocess.run(command, cwd=project.path, env=project.env, capture_output=True).returncode


def copy_board(source: Path, destination: Path) -> None:
    for old in destination.parent.glob(f"{destination.name}*"):
        old.unlink()
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(destination)) as copy:
        original.backup(copy)


def strike(project: Project, run_pid: int, victim: str, chance: random.Random) -> bool:
    """False if there was nobody of that kind to kill."""
    if victim == "everything":
        aftermath.kill_everything(project)
        return True
    if victim == "shutdown":
        everyone = aftermath.processes(project)
        aftermath.send(chance.sample(everyone, len(everyone)), signal.SIGTERM)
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


def soak(project: Project, mix: Mix, chance: random.Random) -> Counter[str]:
    kills: Counter[str] = Counter()
    board, older = project.path / ".git/lanes/board.sqlite3", project.root / "older.sqlite3"
    while True:
        if mix.older_boards and older.exists() and chance.random() < 0.3:
            copy_board(older, board)
            kills["older boards"] += 1
        elif mix.older_boards and chance.random() < 0.3:
            copy_board(board, older)
        earlier = (project.path / ".lanes/latest").resolve()
        run, gits_before = project.start("run", "--land", mix.land), kills["git"]
        moment = 0
        while True:
            # By the run's progress, not by the clock, so that a slow machine is hit at the same places.
            moment += chance.randrange(2 * EVENTS_PER_KILL)
            while run.poll() is None and count_events(project, earlier) < moment:
                time.sleep(0.003)
            time.sleep(chance.uniform(0, 0.02))
            if run.poll() is not None:
                break
            if mix.land == "target" and chance.random() < 0.3:
                kills["user's commits"] += commit_as_the_user(project)
                if run.poll() is not None:
                    break
            victim = chance.choice(mix.victims)
            kills[victim] += strike(project, run.pid, victim, chance)
            if victim in ENDING_THE_RUN:
                break
        said, code = run.stdout.read(), run.wait()
        run.stdout.close()
        assert "Traceback" not in said, said
        if code == 0:
            return kills
        if code not in (-signal.SIGKILL, -signal.SIGTERM, 130):
            # A git that dies under a living run may stop it with an error, which the next run gets over.
            assert code == 1 and kills["git"] > gits_before, f"exit {code}:\n{said}"
            kills["runs that a dead git stopped"] += 1


def check_the_end(project: Project, mix: Mix, kills: Counter[str]) -> int:
    """Returns how many passes were cut short, and had to be made again."""
    if mix.land == "target":
        assert commit_as_the_user(project), "a lock was left in the user's way"
    tasks = aftermath.assert_drained(project, on_branches=mix.land == "branch")
    assert not project.lines("paid-again"), "an agent started on a task that had landed"
    with Board(Layout(project.path, project.path / ".git")) as board:
        failed = [(each.task_id, each.failure) for each in board.attempts() if each.failure]
    for name, failure in failed:
        digits = {Gate.CHECK: WRONG, Gate.CONFLICT: APPENDS + SAME_LINE}.get(failure.gate, "")
        assert name[-1] in digits, f"a kill was charged to {name}: {failure.summary}"
    for name, task in tasks.items():
        if kills["older boards"] and name[-1] in APPENDS + SAME_LINE + WRONG:
            continue  # The record of its failure may have gone with the newer board.
        assert task["attempts"] <= 1 + sum(name == other for other, _ in failed), f"{name} was charged"
    if mix.land == "target":
        for file, digits in (("log", APPENDS), ("line", SAME_LINE)):
            expected = ["start", *(name for name in tasks if name[-1] in digits)]
            assert sorted((project.path / file).read_text().split()) == sorted(expected), file
        assert project.git("log", "--format=%s").split().count("Mine") == 1 + kills["user's commits"]
        positions = project.git("rev-list", "--walk-reflogs", "main").split()
        search = subprocess.run(["git", "grep", "-E", IS_RED, *positions], cwd=project.path, env=project.env)
        assert search.returncode == 1, "the target was red"
    again = len(project.lines("starts")) - sum(task["attempts"] for task in tasks.values())
    assert mix.victims != ("scheduler",) or not again, "an agent ran twice"
    return again


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    total: Counter[str] = Counter()
    started, boards = time.monotonic(), 0
    while sum(total[victim] for victim in ANYONE) < options.kills:
        mix = MIXES[boards % len(MIXES)]
        chance = random.Random(f"{options.seed} {boards}")
        root = Path(tempfile.mkdtemp(prefix="lanes-soak-")).resolve()
        project = make_project(root, mix.land, chance)
        try:
            kills = soak(project, mix, chance)
            again = check_the_end(project, mix, kills)
        except AssertionError:
            print(f"Board {boards + 1} failed, and is kept in {root}")
            raise
        finally:
            aftermath.kill_everything(project)
        shutil.rmtree(root)
        boards += 1
        total += kills
        print(f"board {boards}, --land {mix.land}: {dict(+kills)}; {again} agents started again", flush=True)
    print(f"Passed: {boards * TASKS} tasks, {dict(total)}, {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
