"""What a report says of each task: how it ended, and every attempt with its response and its diff."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.model.attempts import Attempt, Outcome, Verdict
from lanes.model.events import GateFinished, TaskChanged
from lanes.model.tasks import DoneHow, Status, Task
from lanes.report import diffs
from lanes.report.page.patches import Patch, characters_each, found_a_secret, read_patches, waived_patch
from lanes.report.page.replay import Replay
from lanes.report.page.timeline import blockers_first
from lanes.report.records.long_answers import shortened
from lanes.report.records.task_record import (
    AttemptRecord,
    attempt_record,
    attempt_records,
    last_response,
    spend_of,
)

_WITH_ITS_COMMIT = (DoneHow.LANDED, DoneHow.BRANCHED)


class AttemptDigest(AttemptRecord, frozen=True, kw_only=True):
    diff: str | None = None  # None if it is the task's own diff
    diff_cut: bool = False
    diff_withheld: bool = False


class TaskDigest(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    status: Status  # when the last of the runs ended
    reason: str | None
    done_how: DoneHow | None
    checked: bool | None
    commit: str | None
    blocked_by: tuple[str, ...] = ()  # those of its blockers that are in the report
    depth: int = 0
    seconds: float | None = None  # in each run, from its first attempt to the end of its last
    cost_usd: float | None
    estimated_cost_usd: float
    unknown_cost_passes: int
    lost_passes: int  # They died with their run, so their cost is unknown too.
    response: str
    diff: str = ""
    diff_cut: bool = False
    diff_withheld: bool = False
    without_agent: bool  # What landed is a person's own commit, or a revert.
    gates: tuple[Verdict, ...] = ()  # on such a commit, since no attempt holds them
    attempts: tuple[AttemptDigest, ...]


def task_digests(
    board: Board, replays: Sequence[Replay], in_events: Mapping[str, Attempt], *, whole_responses: bool
) -> list[TaskDigest]:
    """The board may have changed since the runs, so an attempt is taken from `in_events` if it is there."""
    changes = {name: change for replay in replays for name, change in replay.changes.items()}
    named = dict.fromkeys(name for replay in replays for name in replay.task_ids)
    kept = None if whole_responses else characters_each(len(named) + len(in_events))
    live = {replay.status.run_id for replay in replays if replay.status.state == "running"}
    digests: dict[str, TaskDigest] = {}
    stored: list[Attempt] = []
    for task in filter(None, map(board.get, named)):
        now = board.attempts(task.id)
        then = [_as_in_events(each, in_events) for each in now if each.started_at <= replays[-1].end + 0.001]
        digests[task.id] = _task_digest(task, changes.get(task.id, task), then, live, kept)
        stored += (replace(each, report=None) for each in now)  # Long responses need not stay in memory.
    blockers = {name: tuple(filter(digests.__contains__, task.blocked_by)) for name, task in digests.items()}
    depths, seconds = _depths(blockers), _seconds_by_task(replays)
    commits = (each for task in digests.values() for each in (task.commit, *map(_commit_of, task.attempts)))
    patches = read_patches(Git(board.layout.checkout), filter(None, commits), stored)
    patches |= _waived_patches(digests, replays)
    return [
        replace(
            _with_diffs(task, patches),
            blocked_by=blockers[name],
            depth=depths.get(name, 0),
            seconds=seconds.get(name),
            gates=_verdicts_on(name, replays) if task.without_agent else (),
        )
        for name, task in digests.items()
    ]


def _depths(blockers: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """By task ID: the length of its longest chain of blockers."""
    depths: dict[str, int] = {}
    for name in blockers_first(blockers):
        depths[name] = max((depths[blocker] + 1 for blocker in blockers[name]), default=0)
    return depths


def _seconds_by_task(replays: Sequence[Replay]) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    for replay in replays:
        for name, (start, end) in replay.task_times().items():
            seconds[name] = round(seconds[name] + end - start, 3)
    return seconds


def _waived_patches(digests: Mapping[str, TaskDigest], replays: Sequence[Replay]) -> dict[str, Patch]:
    """Finds waived secrets in the events, because no attempt holds the verdicts on a person's own commit."""
    patches: dict[str, Patch] = {}
    for event in (each for replay in replays for each in replay.lanes if isinstance(each, GateFinished)):
        if event.verdict.passed and found_a_secret(event.verdict):
            commits = (digests[name].commit for name in event.task_ids if name in digests)
            patches |= {commit: waived_patch(commit) for commit in commits if commit}
    return patches


def _as_in_events(stored: Attempt, in_events: Mapping[str, Attempt]) -> Attempt:
    then = in_events.get(stored.id, stored)
    # An agent's report never changes, and only the board has a long response whole.
    return replace(then, report=then.report and (stored.report or then.report))


def _task_digest(
    task: Task, outcome: Task | TaskChanged, attempts: list[Attempt], live: set[str], kept: int | None
) -> TaskDigest:
    response = last_response(attempts) or task.response or ""
    if kept:
        response = shortened(response, kept)
        records = tuple(
            replace(each, response=shortened(each.response, kept)) for each in map(attempt_record, attempts)
        )
    else:
        records = attempt_records(attempts, response)
    spend = spend_of(attempts)
    lost = sum(not attempt.report and attempt.run_id not in live for attempt in attempts)
    has_landed = outcome.status is Status.DONE and outcome.done_how in _WITH_ITS_COMMIT and outcome.commit
    by_agent = any(each.landed_commit or each.outcome is Outcome.BRANCHED for each in attempts)
    return TaskDigest(
        id=task.id,
        title=task.label,
        status=outcome.status,
        reason=outcome.reason,
        done_how=outcome.done_how,
        checked=task.checked,
        commit=diffs.task_commit(replace(task, commit=outcome.commit), attempts),
        blocked_by=task.blocked_by,
        cost_usd=spend.total_cost_usd,
        estimated_cost_usd=spend.estimated_cost_usd,
        unknown_cost_passes=spend.unknown_cost_passes,
        lost_passes=lost,
        response=response,
        without_agent=bool(has_landed) and not by_agent,
        attempts=tuple(AttemptDigest(**asdict(record)) for record in records),
    )


def _commit_of(attempt: AttemptDigest) -> str | None:
    return attempt.landed_commit or attempt.commit


def _with_diffs(task: TaskDigest, patches: Mapping[str, Patch]) -> TaskDigest:
    attempts = []
    for attempt in task.attempts:
        commit = _commit_of(attempt)
        text, cut, withheld = patches.get(commit or "", Patch())
        is_own = not commit or commit != task.commit
        attempts.append(replace(attempt, diff=text if is_own else None, diff_cut=cut, diff_withheld=withheld))
    text, cut, withheld = patches.get(task.commit or "", Patch())
    return replace(task, diff=text, diff_cut=cut, diff_withheld=withheld, attempts=tuple(attempts))


def _verdicts_on(task_id: str, replays: Sequence[Replay]) -> tuple[Verdict, ...]:
    """The verdicts on the task in the run that landed it."""
    landed_in = next((replay for replay in reversed(replays) if task_id in replay.changes), replays[-1])
    gates = (event for event in landed_in.lanes if isinstance(event, GateFinished))
    return tuple(event.verdict for event in gates if task_id in event.task_ids)
