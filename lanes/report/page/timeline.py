"""Where a run's time went: each lane's phases, and the critical path."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lanes.model.attempts import Phase, Span
from lanes.model.events import GateFinished, LaneChanged
from lanes.model.workers import Role, role_of

_MOST_NAMED = 5


class Checked(Struct, frozen=True, kw_only=True):
    """What came of a checker's job. A red batch is not yet any task's failure."""

    command: str | None  # the one that failed, or else the last
    passed: bool
    tasks: int
    task_ids: tuple[str, ...]  # the first of them


class Job(Struct):
    """A lane's unbroken work on one task, or a checker's job. Spans count seconds from the run's start."""

    lane: int
    task_id: str | None
    spans: list[Span]
    checked: Checked | None = None


def jobs(changes: Sequence[LaneChanged | GateFinished], started_at: float, ended_at: float) -> list[Job]:
    found = []
    current: dict[int, Job] = {}
    for change in changes:
        if isinstance(change, GateFinished):
            if (job := current.get(change.lane or 0)) and role_of(job.lane) is Role.CHECKER:
                _add_verdict(job, change)
            continue
        at = round(change.at - started_at, 3)
        if job := current.pop(change.lane, None):
            job.spans[-1] = replace(job.spans[-1], end=max(at, job.spans[-1].start))
        if change.phase:
            if job is None or job.checked or job.task_id != change.task_id or change.phase is Phase.PREPARE:
                job = Job(change.lane, change.task_id, [])
                found.append(job)
            job.spans.append(Span(change.phase, at, max(at, round(ended_at - started_at, 3))))
            current[change.lane] = job
    return found


def _add_verdict(job: Job, event: GateFinished) -> None:
    if not event.verdict.remembered and (job.checked is None or job.checked.passed):
        job.checked = Checked(
            command=event.verdict.command,
            passed=event.verdict.passed,
            tasks=len(event.task_ids),
            task_ids=event.task_ids[:_MOST_NAMED],
        )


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


class _Chain(NamedTuple):
    seconds: float = 0.0
    ended_at: float = 0.0
    last: str | None = None


def critical_path(
    blockers: Mapping[str, Sequence[str]], times: Mapping[str, tuple[float, float]]
) -> tuple[tuple[str, ...], float]:
    """The chain of dependent tasks that took longest, first task first, and its seconds.

    Tasks are visited blockers first. Each extends the longest chain that ends at one of its blockers, and
    remembers that blocker in `before`. A task that did not run passes the chain on unchanged. The path is
    then read backwards from the end of the longest chain.
    """
    chains: dict[str, _Chain] = {}
    before: dict[str, str | None] = {}

    def longest(options: Iterable[_Chain]) -> _Chain:
        return max(options, key=lambda chain: (chain.seconds, chain.ended_at), default=_Chain())

    for task_id in blockers_first(blockers):
        options = [chains[blocker] for blocker in blockers[task_id]] or [_Chain()]
        if task_id not in times:
            chains[task_id] = longest(options)
            continue
        start, end = times[task_id]
        # A task may start while its blocker is still landing, and that time counts once.
        seconds, _, before[task_id] = longest(
            chain._replace(seconds=chain.seconds + max(0.0, end - max(start, chain.ended_at)))
            for chain in options
        )
        chains[task_id] = _Chain(seconds, end, task_id)
    seconds, _, last = longest(chains.values())
    path = []
    while last is not None:
        path.append(last)
        last = before[last]
    return tuple(reversed(path)), seconds
