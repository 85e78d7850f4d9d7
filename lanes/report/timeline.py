"""Where a run's time went: each lane's phases, and the critical path."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct
from msgspec.structs import replace

from lanes.model.attempts import Phase, Span
from lanes.model.events import LaneChanged


class Job(Struct):
    """An unbroken stay of one lane on one task. Its spans count seconds from the run's start."""

    lane: int
    task_id: str | None
    spans: list[Span]


def jobs(changes: Sequence[LaneChanged], started_at: float, ended_at: float) -> list[Job]:
    found = []
    current: dict[int, Job] = {}
    for change in changes:
        at = round(change.at - started_at, 3)
        if job := current.pop(change.lane, None):
            job.spans[-1] = replace(job.spans[-1], end=max(at, job.spans[-1].start))
        if change.phase:
            if job is None or job.task_id != change.task_id or change.phase is Phase.PREPARE:
                job = Job(change.lane, change.task_id, [])
                found.append(job)
            job.spans.append(Span(change.phase, at, max(at, round(ended_at - started_at, 3))))
            current[change.lane] = job
    return found


def blockers_first(blockers: Mapping[str, Sequence[str]]) -> list[str]:
    """Leaves out the tasks in a cycle, and those that wait on one."""
    sorter = TopologicalSorter(blockers)
    with suppress(CycleError):
        sorter.prepare()
    order: list[str] = []
    while ready := sorter.get_ready():
        order += ready
        sorter.done(*ready)
    return order


def critical_path(blockers: Mapping[str, Sequence[str]], seconds: Mapping[str, float]) -> list[str]:
    """The chain of dependent tasks that took longest, first task first."""
    total: dict[str, float] = {}
    before: dict[str, str | None] = {}
    for task_id in blockers_first(blockers):
        slowest = before[task_id] = max(blockers[task_id], key=total.__getitem__, default=None)
        total[task_id] = seconds.get(task_id, 0.0) + (0.0 if slowest is None else total[slowest])
    path = []
    last = max(total, key=total.__getitem__, default=None)
    while last is not None:
        path.append(last)
        last = before[last]
    return [task_id for task_id in reversed(path) if task_id in seconds]
