"""What a slow suite and 1,000 lanes would do, simulated, and the measured cost of the driving process.

Run it from the top of the checkout: python -m benchmarks.thousand [ROW]...
"""

import time
from collections.abc import Iterator
from statistics import mean

from benchmarks.rows import Benchmark, Figure, main, scaled
from benchmarks.simulated_night import Faults, Night
from lanes.bench.measured_run import drain_scripted
from lanes.bench.scratch_repo import open_scratch_repo
from lanes.bench.workloads import Workload
from lanes.model.errors import LanesError

HOUR = 3600


def _seconds(tasks: int) -> list[float]:
    return [task.seconds for task in Workload(tasks=tasks, seconds=300, spread=0.7).scripted_tasks()]


def slow_suite(scale: float) -> Iterator[Figure]:
    """Simulated: 8 lanes, a 10 min suite, 2 at once; 15% wrong at first, 2.5% clashing; 24 hours after 3."""
    lanes, hours = 8, scaled(24, scale)
    for what, names, goal in (("with test names", True, ("≥", 0.7)), ("with exit codes only", False, ())):
        night = Night(_seconds(4000), lanes, 600, Faults(0.15, 0.025), names=names, check_jobs=2)
        landed = night.landed_between(3 * HOUR, (3 + hours) * HOUR)
        share = sum(map(night.work_seconds, landed)) / (lanes * hours * HOUR)
        yield Figure(f"Share of the agents' rate, {what}", share, "", *goal)


def simulated(scale: float) -> Iterator[Figure]:
    """Simulated: tasks that 1,000 lanes land in an hour, after 90 minutes."""
    lanes = scaled(1000, scale)
    seconds = _seconds(30 * lanes)
    yield Figure("What the agents finish in an average hour", round(lanes * HOUR / mean(seconds)))
    rivals = Faults(clashing=0.01)
    for what, suite_seconds, faults, names, goal in (
        ("With no check", 0, Faults(), False, ()),
        ("With a 5 min suite", 300, Faults(), False, ()),
        ("With that, and 1 in 100 red only with a rival; test names", 300, rivals, True, ("≥", 5 * lanes)),
        ("The same, with exit codes only", 300, rivals, False, ("≥", 3 * lanes)),
    ):
        night = Night(seconds, lanes, suite_seconds, faults, names=names)
        began = time.process_time()
        yield Figure(what, len(night.landed_between(1.5 * HOUR, 2.5 * HOUR)), "", *goal)
    share = (time.process_time() - began) / night.now
    yield Figure("Whole suites a landed task, in that last run", night.suites / len(night.landings))
    yield Figure("The scheduler's share of one core, in that last run", share * 100, "%")


def driver(scale: float) -> Iterator[Figure]:
    """Measured: the process that drives a real run of 1,000 instant tasks and checks; 16 lanes."""
    with open_scratch_repo() as repo:
        repo.fill(100)
        drain = drain_scripted(repo, Workload(tasks=scaled(1000, scale)).scripted_tasks(), 16, "--check=true")
    landings = sorted(drain.landings.values())
    samples = [sample for sample in drain.process.samples if landings[0] < sample.at < landings[-1]]
    if len(samples) < 2:
        raise LanesError("The run was over before it was sampled twice. Use a larger --scale.")
    first, last = samples[0], samples[-1]
    seconds = (last.own_cpu_seconds - first.own_cpu_seconds) / sum(
        first.at < at <= last.at for at in landings
    )
    yield Figure("Its CPU time a task, records and landing included", seconds * 1000, " ms")
    yield Figure("Tasks an hour that would fill its one core", 3600 / seconds)


ROWS: tuple[Benchmark, ...] = (slow_suite, simulated, driver)

if __name__ == "__main__":
    main(*ROWS)
