"""Puts one workload through each runner, every time in a new repository."""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from lanes.bench import baselines
from lanes.bench.arena import open_arena
from lanes.bench.measured_run import drain_chores
from lanes.bench.results import Baseline, Comparison, Result, Runner, result_of
from lanes.bench.workloads import Workload


def measure(workload: Workload, runner: Runner, lanes: int = 1, ray: str | None = None) -> Result:
    chores, check = workload.chores(), workload.check
    with open_arena() as arena:
        arena.fill(workload.files)
        match runner:
            case "lanes" | "lanes-ray":
                flags = [f"--check={check}"] * bool(check) + [f"--ray={ray}"] * (runner == "lanes-ray")
                drain = drain_chores(arena, chores, lanes, *flags, estimates=workload.estimates)
                sleeps = {chore.id: chore.seconds for chore in chores}
                return result_of(runner, lanes, drain.timing(sleeps, workload.check_seconds or 0), chores)
            case "serial":
                timing = baselines.serial(arena, chores, check)
            case "waves":
                timing = baselines.waves(arena, chores, check, lanes)
            case "bare-git":
                timing = baselines.bare_git(arena, chores)
        arena.verify(chores)
    return result_of(runner, lanes, timing, chores)


def compare_runners(
    workload: Workload,
    lane_counts: Sequence[int],
    against: Collection[Baseline],
    ray: str | None,
    announce: Callable[[Runner, int], None],
) -> Comparison:
    wanted = {"lanes", *against, *["lanes-ray"] * bool(ray)}
    runs: list[tuple[Runner, int]] = []
    for lanes in lane_counts:
        runs += [("lanes", lanes), ("lanes-ray", lanes), ("waves", lanes)]
    runs += [("serial", 1), ("bare-git", 1)]
    results = []
    for runner, lanes in runs:
        if runner in wanted:
            announce(runner, lanes)
            results.append(measure(workload, runner, lanes, ray))
    if serial := next((result for result in results if result.runner == "serial"), None):
        results = [
            replace(result, speed_up=round(result.tasks_per_hour / serial.tasks_per_hour, 2))
            if result.runner != "bare-git"
            else result
            for result in results
        ]
    return Comparison(workload, results)
