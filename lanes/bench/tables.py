"""Results as plain tables."""

from collections.abc import Sequence

from lanes.bench.results import Result
from lanes.bench.workloads import Workload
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
