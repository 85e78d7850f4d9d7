"""Where a run's time went: each lane's phases, and the critical path."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct

from lanes.model.attempts import Phase
from lanes.model.events import LaneChanged


class Stretch(Struct, frozen=True, array_like=True):
    lane: int
    phase: Phase
    task_id: str | None
    start: float  # seconds into the run
    end: float


def stretches(changes: Sequence[LaneChanged], started_at: float, ended_at: float) -> list[Stretch]:
    found = []
    next_change: dict[int, float] = {}
    for change in reversed(changes):
        if change.phase:
            end = next_change.get(change.lane, ended_at)
            times = (round(change.at - started_at, 3), round(max(end, change.at) - started_at, 3))
            found.append(Stretch(change.lane, change.phase, change.task_id, *times))
        next_change[change.lane] = change.at
    return found[::-1]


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
