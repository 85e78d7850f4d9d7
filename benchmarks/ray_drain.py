"""Ray against local lanes, and what crosses the network for each task. The agents are scripts.

Run it from the top of the checkout: python -m benchmarks.ray_drain
It starts a head and two workers on this machine, in namespaces with no route out.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.executors.cluster.cluster import Cluster
from tests.executors.cluster.network import unavailable
from tests.executors.stories import script_agent
from tests.project import Project

LANES = 8
REPOSITORY_MB = (1, 50)
CHANGE_KB = (1, 100)
CHANGES = 8


def drain(project: Project, tasks: int, seconds: float) -> tuple[float, float]:
    """Seconds until the first attempt starts, and from then until the command has ended."""
    script_agent(project, f"sleep {seconds}; touch $LANES_TASK_ID", 'check = ["true"]')
    project.board(*({"id": f"t{number}"} for number in range(tasks)))
    launched = time.time()
    project.lanes("run", "-j", LANES)
    ended = time.time()
    assert len(project.landed()) == tasks
    first = project.events("attempt_started")[0]["at"]
    return first - launched, ended - first


def compare_rates(cluster: Cluster, tasks: int, seconds: float) -> None:
    print(f"{tasks} tasks of {seconds:g} s on {LANES} lanes\n")
    print("| Executor | Start-up | Drain | Tasks a second | Of the local rate |\n|---|---|---|---|---|")
    local = None
    for name in ("local", "Ray"):
        with cluster.project(cluster.top / name) as project:
            if name == "local":
                del project.env["LANES_RAY"]
            start_up, taken = drain(project, tasks, seconds)
        local = local or taken
        print(f"| {name} | {start_up:.1f} s | {taken:.1f} s | {tasks / taken:.2f} | {local / taken:.2f} |")


def transfer(cluster: Cluster, project: Project, tasks: int, kilobytes: int) -> tuple[int, int]:
    """Bytes in packs, and all the bytes that pass the user's network interface, for one run."""
    script_agent(project, f"head -c {kilobytes}000 /dev/urandom > $LANES_TASK_ID", 'check = ["true"]')
    project.board(*({"id": f"t{kilobytes}-{number}"} for number in range(tasks)))
    before = cluster.user.traffic()
    project.lanes("run", "-j", 2)
    traffic = cluster.user.traffic() - before
    lines = (project.path / ".lanes/latest/logs/packs.jsonl").read_text().splitlines()
    return sum(json.loads(line)["bytes"] for line in lines), traffic


def compare_sizes(cluster: Cluster) -> None:
    print("\n| Repository | First transfer | Change | Packs a task | All traffic a task |")
    print("|---|---|---|---|---|")
    for megabytes in REPOSITORY_MB:
        with cluster.project(cluster.top / f"size-{megabytes}") as project:
            for number in range(megabytes * 10):
                (project.path / f"data-{number % 10}").mkdir(exist_ok=True)
                (project.path / f"data-{number % 10}/{number}").write_bytes(os.urandom(100_000))
            project.git("add", ".")
            project.git("commit", "-qm", "Grow")
            first, _ = transfer(cluster, project, 1, 0)
            for kilobytes in CHANGE_KB:
                packed, traffic = (
                    size / CHANGES / 1000 for size in transfer(cluster, project, CHANGES, kilobytes)
                )
                row = f"{megabytes} MB | {first / 1e6:.1f} MB | {kilobytes} kB | {packed:.1f} kB"
                print(f"| {row} | {traffic:.0f} kB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=48)
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    if why := unavailable():
        sys.exit(f"It cannot run here: {why}")
    with tempfile.TemporaryDirectory() as top:
        cluster = Cluster(Path(top), worker_lanes=LANES // 2)
        try:
            cluster.start()
            compare_rates(cluster, options.tasks, options.seconds)
            compare_sizes(cluster)
        finally:
            cluster.close()


if __name__ == "__main__":
    main()
