"""Where a run's time went: each lane's phases, what held the lanes up, and the critical path.

Times count seconds from an origin. That is the run's start, less the length of the report's earlier runs.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lanes.model.attempts import Phase, Span
from lanes.model.events import (
    AgentChanged,
    AgentState,
    GateFinished,
    LaneChanged,
    Limit,
    LimitChanged,
    RunAdjusted,
)
from lanes.model.workers import Role, role_of
from lanes.report.page.replay import Holdup

_MOST_NAMED = 5


class Checked(Struct, frozen=True, kw_only=True):
    """What came of a checker's job. A red batch is not yet any task's failure."""

    command: str | None  # the one that failed, or else the last
    passed: bool
    tasks: int
    task_ids: tuple[str, ...]  # the first of them


class Job(Struct):
    """A lane's unbroken work on one task, or a checker's job."""

    lane: int
    task_id: str | None
    spans: list[Span]
    checked: Checked | None = None


class Wait(Struct):
    """A stretch of time under one limit."""

    limit: Limit
    start: float
    end: float
    waits_for: str = ""


class Pause(Struct):
    """A stretch of time in which an agent could take no work, whether or not another could."""

    agent: str
    start: float
    end: float
    reason: str


class Step(Struct, frozen=True):
    """A task's part of the critical path. It starts no earlier than the step before it ends."""

    task_id: str
    start: float
    end: float


def jobs(changes: Sequence[LaneChanged | GateFinished], origin: float, ended_at: float) -> list[Job]:
    """Groups each worker's phases into jobs.

    A span lasts until its worker's next change, or else to the end of the run. A new job begins after an
    idle time or a checker's verdict, with another task, or when the worktree is prepared again.
    """
    found = []
    current: dict[int, Job] = {}
    for change in changes:
        if isinstance(change, GateFinished):
            if (job := current.get(change.lane or 0)) and role_of(job.lane) is Role.CHECKER:
                _add_verdict(job, change)
            continue
        at = round(change.at - origin, 3)
        if job := current.pop(change.lane, None):
            job.spans[-1] = replace(job.spans[-1], end=max(at, job.spans[-1].start))
        if change.phase:
            if job is None or job.checked or job.task_id != change.task_id or change.phase is Phase.PREPARE:
                job = Job(change.lane, change.task_id, [])
                found.append(job)
            job.spans.append(Span(change.phase, at, max(at, round(ended_at - origin, 3))))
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


def waits(holdups: Sequence[Holdup], origin: float, ended_at: float) -> list[Wait]:
    changes: list[tuple[float, Limit | None, str]] = [
        (each.at, each.limit, each.waits_for) for each in holdups if isinstance(each, LimitChanged)
    ]
    if not changes:  # The records of release 0.1 name no limit, but they do tell of `lanes pause`.
        adjusted = (each for each in holdups if isinstance(each, RunAdjusted))
        changes = [(each.at, Limit.PAUSE if each.paused else None, "") for each in adjusted]
    found: list[Wait] = []
    for (at, limit, waits_for), (until, _, _) in pairwise([*changes, (ended_at, None, "")]):
        start, end = round(at - origin, 3), round(until - origin, 3)
        if found and (found[-1].limit, found[-1].waits_for, found[-1].end) == (limit, waits_for, start):
            found[-1].end = end
        elif limit and end > start:
            found.append(Wait(limit, start, end, waits_for))
    return found


def pauses(holdups: Sequence[Holdup], origin: float, ended_at: float) -> list[Pause]:
    found: list[Pause] = []
    current: dict[str, Pause] = {}
    for change in (each for each in holdups if isinstance(each, AgentChanged)):
        at = round(change.at - origin, 3)
        if change.state is not AgentState.PAUSED:
            if pause := current.pop(change.agent, None):
                pause.end = at
        elif change.agent not in current:
            current[change.agent] = Pause(change.agent, at, round(ended_at - origin, 3), change.reason)
            found.append(current[change.agent])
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


class _Chain(NamedTuple):
    seconds: float = 0.0
    ended_at: float = 0.0
    last: str | None = None


def critical_path(
    blockers: Mapping[str, Sequence[str]], times: Mapping[str, tuple[float, float]], origin: float
) -> list[Step]:
    """The chain of dependent tasks that took longest, first task first.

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
    last = longest(chains.values()).last
    path = []
    while last is not None:
        path.append(last)
        last = before[last]
    steps, reached = [], origin
    for task_id in reversed(path):
        start, end = (max(at, reached) for at in times[task_id])
        steps.append(Step(task_id, round(start - origin, 3), round(end - origin, 3)))
        reached = end
    return steps
