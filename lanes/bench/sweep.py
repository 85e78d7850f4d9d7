"""Puts one workload through each runner, every time in a new repository."""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from lanes.bench import baselines
from lanes.bench.measured_run import drain_scripted
from lanes.bench.results import Baseline, Comparison, Result, Runner, result_of
from lanes.bench.scratch_repo import open_scratch_repo
from lanes.bench.workloads import Workload


def measure(workload: Workload, runner: Runner, lanes: int = 1, ray: str | None = None) -> Result:
    scripted, check = workload.scripted_tasks(), workload.check
    with open_scratch_repo() as repo:
        repo.fill(workload.files)
        match runner:
            case "lanes" | "lanes-ray":
                flags = [f"--check={check}"] if check else []
                if runner == "lanes-ray":
                    flags.append(f"--ray={ray}")
                measured = drain_scripted(repo, scripted, lanes, *flags, estimates=workload.estimates)
                sleeps = {task.id: task.seconds for task in scripted}
                return result_of(
                    runner, lanes, measured.timing(sleeps, workload.check_seconds or 0), scripted
                )
            case "serial":
                timing = baselines.serial(repo, scripted, check)
            case "waves":
                timing = baselines.waves(repo, scripted, check, lanes)
            case "bare-git":
                timing = baselines.bare_git(repo, scripted)
        repo.verify(scripted)
    return result_of(runner, lanes, timing, scripted)


def compare_runners(
    workload: Workload,
    lane_counts: Sequence[int],
    against: Collection[Baseline],
    ray: str | None,
    announce: Callable[[Runner, int], None],
) -> Comparison:
    wanted = {"lanes", *against}
    if ray:
        wanted.add("lanes-ray")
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
