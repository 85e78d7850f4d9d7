"""The figures of one measured run, for lanes or for a baseline."""

import os
import platform
from collections.abc import Sequence
from importlib.metadata import version
from math import ceil
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from lanes.bench.workloads import ScriptedTask, Workload, bound
from lanes.git.command import Git

SCHEMA_VERSION = 1

Baseline = Literal["serial", "waves", "bare-git"]
Runner = Literal["lanes", "lanes-ray"] | Baseline


class Percentiles(Struct, frozen=True):
    p50: float
    p99: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Percentiles":
        ranked = sorted(values)
        return cls(*(round(ranked[ceil(share * len(ranked)) - 1], 5) for share in (0.5, 0.99)))


class Timing(NamedTuple):
    seconds: float
    done: int
    attempts: int
    agent_seconds: float
    startup_seconds: float | None = None
    steady_tasks_per_second: float | None = None
    overhead_seconds: dict[str, Percentiles] | None = None
    peak_memory_mb: float | None = None


class Result(Struct, frozen=True, kw_only=True):
    runner: Runner
    lanes: int
    done: int
    attempts: int
    makespan_seconds: float
    tasks_per_hour: float
    speed_up: float | None = None  # over the serial loop of the same run
    utilisation: float | None
    bound_seconds: float | None
    efficiency: float | None
    startup_seconds: float | None
    steady_tasks_per_hour: float | None  # after the start-up
    overhead_seconds: dict[str, Percentiles] | None  # of a task, by phase
    peak_memory_mb: float | None


class Comparison(Struct, frozen=True):
    workload: Workload
    results: list[Result]


def result_of(runner: Runner, lanes: int, timing: Timing, scripted: list[ScriptedTask]) -> Result:
    """Tasks that take no time, or that were not all done, have no bound to be measured against."""
    least = (
        bound(scripted, lanes) if scripted and timing.agent_seconds and timing.done == len(scripted) else 0
    )
    steady = timing.steady_tasks_per_second
    return Result(
        runner=runner,
        lanes=lanes,
        done=timing.done,
        attempts=timing.attempts,
        makespan_seconds=round(timing.seconds, 3),
        tasks_per_hour=round(timing.done * 3600 / timing.seconds, 1),
        utilisation=round(timing.agent_seconds / lanes / timing.seconds, 3) if timing.agent_seconds else None,
        bound_seconds=round(least, 3) if least else None,
        efficiency=round(least / timing.seconds, 3) if least else None,
        startup_seconds=timing.startup_seconds and round(timing.startup_seconds, 3),
        steady_tasks_per_hour=round(steady * 3600, 1) if steady else None,
        overhead_seconds=timing.overhead_seconds,
        peak_memory_mb=timing.peak_memory_mb and round(timing.peak_memory_mb, 1),
    )


def describe_machine() -> dict[str, str | int | None]:
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "git": Git(Path("/"))("version").split()[2],
        "lanes": version("lanes-executor"),
    }
