"""Results as plain tables."""

from collections.abc import Sequence

from lanes.bench.checked import CheckedResult, CheckedWorkload
from lanes.bench.replay import Replayed
from lanes.bench.results import Result
from lanes.bench.workloads import Workload
from lanes.model.text import one_line
from lanes.report.tables import table
from lanes.report.wording import counted


def shown(value: float | None, form: str, unit: str = "") -> str:
    return "-" if value is None else f"{value:{form}}{unit}"


def describe(workload: Workload) -> str:
    parts = [
        counted(workload.tasks, "task"),
        workload.shape.value,
        f"{workload.seconds:g} s" if workload.seconds else "instant",
        f"spread {workload.spread:g}" if workload.spread and workload.seconds else "",
        f"{workload.failure_rate:.0%} fail once" if workload.failure_rate else "",
        f"{workload.conflict_rate:.0%} share a file" if workload.conflict_rate else "",
        f"a check of {workload.check_seconds:g} s" if workload.check else "",
        "durations stated" if workload.estimates else "",
        counted(workload.files, "file"),
        f"seed {workload.seed}",
    ]
    return ", ".join(filter(None, parts))


def results_table(results: Sequence[Result]) -> str:
    header = "runner lanes done attempts makespan tasks/hour speed-up utilisation efficiency start-up memory"
    rows = [
        (
            result.runner,
            str(result.lanes),
            str(result.done),
            str(result.attempts),
            shown(result.makespan_seconds, ".2f", " s"),
            shown(result.tasks_per_hour, ",.0f"),
            shown(result.speed_up, ".2f", "x"),
            shown(result.utilisation, ".2f"),
            shown(result.efficiency, ".2f"),
            shown(result.startup_seconds, ".2f", " s"),
            shown(result.peak_memory_mb, ".0f", " MB"),
        )
        for result in results
    ]
    return f"{table(header.split(), rows)}\n\n{_overhead_table(results)}"


def _overhead_table(results: Sequence[Result]) -> str:
    measured = [(result, result.overhead_seconds) for result in results if result.overhead_seconds]
    phases = list(dict.fromkeys(phase for _, overhead in measured for phase in overhead))
    rows = [
        [result.runner, str(result.lanes)]
        + [
            f"{each.p50 * 1e3:.1f}/{each.p99 * 1e3:.1f}" if each else "-"
            for each in map(overhead.get, phases)
        ]
        for result, overhead in measured
    ]
    return f"Overhead of a task, in ms (p50/p99)\n{table(['runner', 'lanes', *phases], rows)}"


def describe_checked(workload: CheckedWorkload) -> str:
    low, high = (workload.seconds * (1 + sign * workload.jitter) for sign in (-1, 1))
    parts = [
        counted(workload.tasks, "task"),
        counted(workload.lanes, "lane"),
        f"agents of {low:g} to {high:g} s",
        f"a suite of {workload.check_seconds:g} s",
        f"{workload.check_jobs} at once" if workload.check_jobs else "",
        f"{workload.wrong_rate * 100:g}% wrong at first" if workload.wrong_rate else "",
        f"{workload.clash_rate * 100:g}% clashing" if workload.clash_rate else "",
        f"{workload.flake_rate * 100:g}% of its runs flaky" if workload.flake_rate else "",
        "test names" if workload.test_names else "exit codes only",
        f"seed {workload.seed}",
    ]
    return ", ".join(filter(None, parts))


def checked_table(results: Sequence[CheckedResult]) -> str:
    header = ("workload", "makespan", "of the agents' rate", "suites/task", "retests", "wasted passes")
    rows = [
        (
            result.workload.name,
            f"{result.makespan_seconds:.2f} s",
            f"{result.share_of_agents_rate:.2f}",
            f"{result.suites_per_task:.2f}",
            str(result.retests),
            str(result.wasted_passes),
        )
        for result in results
    ]
    return table(header, rows)


def replays_table(replays: Sequence[Replayed]) -> str:
    header = ("executable", "lanes", "makespan", "speed-up", "suites", "retests", "passes", "final tree")
    rows = [
        (
            one_line(each.executable or "this one"),
            str(each.result.lanes),
            f"{each.result.makespan_seconds:.2f} s",
            f"{each.speed_up:.2f}x",
            str(each.suites),
            str(each.retests),
            str(each.result.attempts),
            "equal" if each.equal else "differs",
        )
        for each in replays
    ]
    return table(header, rows)
