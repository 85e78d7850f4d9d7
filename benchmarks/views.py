"""What watching and recording cost: start-up time, records on a large board, and an idle run's CPU.

Run it from the top of the checkout: python -m benchmarks.views
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from tests.project import Project
from tests.report.stories import Story, stuck_run
from tests.report.terminal import Terminal

ROUNDS = 21
TASKS_A_ROUND = 100
IDLE_SECONDS = 20


def start_up(root: Path) -> None:
    project = Project(root)
    stuck_run(project)
    commands = {
        "import click, orjson": [sys.executable, "-c", "import click, orjson"],
        "lanes --help": ["lanes", "--help"],
        "lanes status": ["lanes", "status"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, argv in commands.items():
            began = time.perf_counter()
            subprocess.run(argv, cwd=project.path, env=project.env, check=True, capture_output=True)
            times[name].append(time.perf_counter() - began)
    _compare(times)


def records(root: Path) -> None:
    """Made-up events go through the real board and records. The boards take turns, to share any noise."""
    stories = {
        f"a task among {size:,}": Story(Project(root / str(size)), *map(str, range(size)))
        for size in (10_000, 100_000)
    }
    times: dict[str, list[float]] = {name: [] for name in stories}
    for first in range(0, ROUNDS * TASKS_A_ROUND, TASKS_A_ROUND):
        for name, story in stories.items():
            began = time.process_time()
            for number in range(first, first + TASKS_A_ROUND):
                story.work(str(number))
            times[name].append((time.process_time() - began) / TASKS_A_ROUND)
    _compare(times)


def idle(root: Path) -> None:
    """Eight scripted agents wait, while the run draws its live view."""
    project = Project(root)
    started, go = project.signal("started"), project.signal("go")
    project.agent('echo > $SCRATCH/started; read go < $SCRATCH/go; touch "$LANES_TASK_ID"')
    project.board(*({"id": str(number)} for number in range(8)))
    with Terminal() as terminal:
        run = terminal.start(project, "run", "-j", "8")
        for _ in range(8):
            started.wait()
        tree = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        before = _cpu_seconds(tree)
        end = time.monotonic() + IDLE_SECONDS
        while (left := end - time.monotonic()) > 0:
            terminal.read(left)
        print(
            f"{'an idle run of 8 lanes':<24}{(_cpu_seconds(tree) - before) / IDLE_SECONDS:8.2%} of one core"
        )
        go.send(8)
        terminal.wait_for("Drained the board")


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _compare(times: dict[str, list[float]]) -> None:
    medians = {name: median(each) for name, each in times.items()}
    for name, seconds in medians.items():
        print(f"{name:<24}{seconds * 1000:8.2f} ms  {seconds / next(iter(medians.values())):.2f}x")


if __name__ == "__main__":
    for measure in (start_up, records, idle):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder))
