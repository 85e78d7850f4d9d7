"""How near a run stays to its agents' rate behind a test suite, with scripted agents.

Run it from the top of the checkout: python -m benchmarks.checked [ROW]...
"""

from collections.abc import Iterator

from msgspec.structs import replace

from benchmarks.rows import Benchmark, Figure, main, scaled
from lanes.bench.checked import WORKLOADS, measure_checked


def laptop_clean(scale: float) -> Iterator[Figure]:
    """120 tasks, 8 lanes, agents of 1 to 3 s; a suite of 1 s, 2 at once; every task right."""
    return _figures("laptop-clean", scale, share=0.75, suites=0.7)


def laptop_exit_codes(scale: float) -> Iterator[Figure]:
    """The same, with 15% wrong at first and 2.5% clashing; exit codes only."""
    return _figures("laptop-exit-codes", scale, share=0.5, suites=1.2)


def laptop_test_names(scale: float) -> Iterator[Figure]:
    """The same, with test names."""
    return _figures("laptop-test-names", scale, share=0.72, suites=0.8)


def workstation(scale: float) -> Iterator[Figure]:
    """The same faults, with up to 8 suites at once; exit codes only."""
    return _figures("workstation", scale, share=0.75, suites=1.8)


def wide(scale: float) -> Iterator[Figure]:
    """240 tasks, 32 lanes, agents of 3 to 5 s; a suite of 2 s; 5% wrong, 3% clashing; test names."""
    return _figures("wide", scale, share=0.6, suites=1.3)


def _figures(name: str, scale: float, *, share: float, suites: float) -> Iterator[Figure]:
    workload = WORKLOADS[name]
    result = measure_checked(replace(workload, tasks=scaled(workload.tasks, scale)))
    yield Figure("Share of the agents' rate", result.share_of_agents_rate, "", "≥", share)
    yield Figure("Whole suites a task", result.suites_per_task, "", "≤", suites)
    yield Figure("Wasted passes", result.wasted_passes, "", "≤", 2)


ROWS: tuple[Benchmark, ...] = (laptop_clean, laptop_exit_codes, laptop_test_names, workstation, wide)

if __name__ == "__main__":
    main(*ROWS)
