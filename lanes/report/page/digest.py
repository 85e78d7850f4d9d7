"""Everything that a report says, gathered from its runs' events, the board and git."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from lanes.board.review import review_items
from lanes.board.store import Board
from lanes.model.attempts import Phase
from lanes.model.errors import LanesError
from lanes.model.events import GateFinished, StopReason
from lanes.model.hints import Hint
from lanes.model.review import ReviewItem
from lanes.model.tasks import OPEN, Status
from lanes.model.workers import Role, role_of
from lanes.report.page.choice import Choice
from lanes.report.page.replay import Replay
from lanes.report.page.task_digest import TaskDigest, task_digests
from lanes.report.page.timeline import (
    Job,
    Pause,
    Step,
    Wait,
    blockers_first,
    critical_path,
    jobs,
    pauses,
    waits,
)
from lanes.report.page.totals import agent_totals, lost_passes, summed_status
from lanes.report.records.aggregation import AgentTotals
from lanes.report.records.folder import SCHEMA_VERSION
from lanes.report.records.overview import overview_of
from lanes.report.records.per_landed import PerLandedTask, per_landed_task
from lanes.report.records.status import RunStatus, parked_by_run
from lanes.report.terminal.next_steps import rerun_hint

_UNDONE = (*OPEN, Status.PARKED)


class RunDigest(Struct, frozen=True, kw_only=True):
    """A run's row in a report. Unlike a `RunSummary` it names no folder, since reports are shared."""

    run_id: str
    state: str
    stop_reason: StopReason | None
    started_at: datetime
    seconds: float
    offset: float | None  # where it starts on the timeline, if it is on it
    done: int
    parked: int
    attempts: int
    total_cost_usd: float | None
    estimated_cost_usd: float
    unknown_cost_passes: int


class Digest(Struct, frozen=True, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    project: str
    status: RunStatus
    seconds: float  # without the time between runs
    needs_person: dict[str, str]  # as the runs ended, causes first
    warnings: tuple[str, ...]
    worth_a_look: dict[str, tuple[str, ...]]
    flaky_tests: dict[str, int]
    lane_seconds: float  # the lane time that was available to the runs
    phase_seconds: dict[Phase, float]
    critical_path: tuple[str, ...]
    critical_seconds: float
    critical_steps: tuple[Step, ...]
    agents: dict[str, AgentTotals]
    per_landed_task: dict[str, PerLandedTask]  # by agent
    lost_passes: dict[str, int]  # by agent: those that died with their run, and are not in its cost
    timeline: tuple[Job, ...]
    waits: tuple[Wait, ...]
    pauses: tuple[Pause, ...]
    checked_commits: dict[str, tuple[str, ...]]  # the tasks whose work was on top in each
    since: datetime | None
    runs: tuple[RunDigest, ...]
    other_runs: tuple[RunDigest, ...]
    carry_on: Hint | None
    queued: tuple[str, ...]  # the first of the tasks that need only a run
    queued_count: int
    run_queued: Hint | None
    board: dict[Status, int]  # now, as are the next two
    review: tuple[ReviewItem, ...]
    still_waiting: dict[str, str]  # those of `needs_person` that no item of `review` explains
    tasks: tuple[TaskDigest, ...]

    def commands(self) -> list[tuple[str, Hint]]:
        """The commands to type next, each after the words that introduce it."""
        found = []
        if self.carry_on:
            found.append(("To carry on, from the top of the checkout:", self.carry_on))
        if self.run_queued and self.run_queued != self.carry_on:
            found.append(("To run what is queued, from the top of the checkout:", self.run_queued))
        return found

    def agents_with_lost_passes(self) -> dict[str, AgentTotals]:
        """Counts lost passes among those of unknown cost. The JSON report keeps the two apart."""
        totals = {name: AgentTotals() for name in self.lost_passes} | self.agents
        return {
            name: replace(each, unknown_cost_passes=each.unknown_cost_passes + self.lost_passes.get(name, 0))
            for name, each in totals.items()
        }


def digest(board: Board, choice: Choice, *, whole_responses: bool = True) -> Digest:
    """The newest of the runs may still be going on."""
    replays, warnings = _read(board, choice)
    attempts = {name: attempt for replay in replays for name, attempt in replay.attempts.items()}
    lost = lost_passes(replays, attempts)
    with board.snapshot():
        statuses, review = board.statuses(), review_items(board)
        now = overview_of(board, review, {})
    counts = dict.fromkeys(Status, 0) | Counter(statuses.values())
    needs_person = _needs_person(replays)
    tasks = task_digests(board, replays, attempts, whole_responses=whole_responses)
    blockers = {task.id: task.blocked_by for task in tasks}
    runs, timeline, steps, held, paused = [], [], [], [], []
    offset = 0.0
    for replay in replays:
        origin = replay.start - offset
        runs.append(replace(_run_digest(replay.status), offset=round(offset, 3)))
        timeline += jobs(replay.lanes, origin, replay.end)
        held += waits(replay.holdups, origin, replay.end)
        paused += pauses(replay.holdups, origin, replay.end)
        steps += critical_path(blockers, replay.task_times(), origin)
        offset += replay.seconds
    flaky: Counter[str] = sum((replay.tally.findings.flaky_tests for replay in replays), Counter())
    return Digest(
        project=board.layout.checkout.name,
        status=summed_status(replays, lost.total(), counts) if choice.since else replays[0].status,
        seconds=round(offset, 3),
        needs_person=needs_person,
        warnings=tuple(dict.fromkeys([*warnings, *(text for each in replays for text in each.warnings)])),
        worth_a_look={
            name: remarks
            for replay in replays
            for name, remarks in replay.tally.findings.worth_a_look.items()
        },
        flaky_tests=dict(flaky.most_common()),
        lane_seconds=round(sum(replay.tally.capacity() for replay in replays), 3),
        phase_seconds=_phase_seconds(timeline),
        critical_path=tuple(dict.fromkeys(step.task_id for step in steps)),
        critical_seconds=round(sum(step.end - step.start for step in steps), 3),
        critical_steps=tuple(steps),
        agents=agent_totals(replays, attempts),
        per_landed_task=per_landed_task(attempts.values()),
        lost_passes=dict(lost),
        timeline=tuple(timeline),
        waits=tuple(held),
        pauses=tuple(paused),
        checked_commits={
            event.verdict.sha: event.task_ids
            for replay in replays
            for event in replay.lanes
            if isinstance(event, GateFinished) and event.verdict.command
        },
        since=choice.since,
        runs=tuple(runs),
        other_runs=tuple(map(_run_digest, choice.others)),
        carry_on=_carry_on(replays, statuses),
        run_queued=now.run_queued,
        queued=now.queued,
        queued_count=now.queued_count,
        board=counts,
        review=tuple(review),
        still_waiting=_still_waiting(needs_person, tasks, statuses, review),
        tasks=tuple(tasks),
    )


def _read(board: Board, choice: Choice) -> tuple[list[Replay], list[str]]:
    """One damaged run among several gives a warning."""
    replays, errors = [], list(choice.errors)
    for folder in choice.folders:
        try:
            replays.append(Replay(board.layout, folder))
        except LanesError as error:
            errors.append(error)
    if not replays:
        raise errors[-1]
    return replays, [f"{error} Its work and its cost are left out." for error in errors]


def _run_digest(status: RunStatus) -> RunDigest:
    return RunDigest(
        run_id=status.run_id,
        state=status.state,
        stop_reason=status.stop_reason,
        started_at=status.started_at,
        seconds=round((status.updated_at - status.started_at).total_seconds(), 3),
        offset=None,
        done=sum(status.done.values()),
        parked=parked_by_run(status),
        attempts=status.attempts,
        total_cost_usd=status.total_cost_usd,
        estimated_cost_usd=status.estimated_cost_usd,
        unknown_cost_passes=status.unknown_cost_passes,
    )


def _needs_person(replays: Sequence[Replay]) -> dict[str, str]:
    """An earlier run's reason is dropped once a later run has changed that task."""
    found: dict[str, str] = {}
    for replay in replays:
        found = {name: why for name, why in found.items() if name not in replay.changes}
        found |= replay.needs_person
    return found


def _carry_on(replays: Sequence[Replay], statuses: Mapping[str, Status]) -> Hint | None:
    """A short run, such as that of `lanes accept`, may have followed the one that left its tasks undone."""
    *earlier, newest = replays
    if newest.status.state == "running":
        return None
    left = (each for each in earlier[::-1] if any(statuses.get(name) in _UNDONE for name in each.task_ids))
    return next(filter(None, (rerun_hint(replay.status) for replay in (newest, *left))), None)


def _still_waiting(
    needs_person: Mapping[str, str],
    tasks: Sequence[TaskDigest],
    statuses: Mapping[str, Status],
    review: Sequence[ReviewItem],
) -> dict[str, str]:
    """The runs' reasons that still hold, and that the board cannot show, such as a cycle.

    A reason no longer holds once its task, or any task that it waits for, has changed its status.
    """
    explained = {name for item in review for name in (item.task_id, *item.waiting)}
    moved = defaultdict(bool, {task.id: statuses.get(task.id) is not task.status for task in tasks})
    blockers = {task.id: task.blocked_by for task in tasks}
    for name in blockers_first(blockers):
        moved[name] |= any(moved[blocker] for blocker in blockers[name])
    return {
        name: why
        for name, why in needs_person.items()
        if statuses.get(name) in OPEN and name not in explained and not moved[name]
    }


def _phase_seconds(timeline: list[Job]) -> dict[Phase, float]:
    seconds = Counter({Phase.WAIT: 0, Phase.CHECK: 0})  # No lane waits or checks, but programs read these.
    for span in (span for job in timeline if role_of(job.lane) is Role.LANE for span in job.spans):
        seconds[span.phase] += round((span.end - span.start) * 1000)
    return {phase: milliseconds / 1000 for phase, milliseconds in seconds.most_common()}
