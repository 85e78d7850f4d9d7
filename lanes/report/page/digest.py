"""Everything that a run's report says, gathered from its events, the board and git."""

from collections import Counter
from pathlib import Path

from msgspec import UNSET, Struct
from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.model import events
from lanes.model.attempts import Attempt, Gate, Phase
from lanes.model.errors import LanesError
from lanes.model.tasks import DoneHow, Status, Task
from lanes.model.workers import Role, role_of
from lanes.report import diffs
from lanes.report.follow import read_events
from lanes.report.page.timeline import Job, blockers_first, critical_path, jobs
from lanes.report.records.aggregation import AgentTotals, totals_by_agent
from lanes.report.records.folder import EVENTS_FILE, SCHEMA_VERSION
from lanes.report.records.long_answers import shortened
from lanes.report.records.runs import read_status
from lanes.report.records.status import RunStatus, died
from lanes.report.records.tally import Tally
from lanes.report.records.task_record import AttemptRecord, attempt_records, last_response, spend_of
from lanes.report.terminal.summary import rerun_hint

# Characters of diff in a whole report, and the least and most that one task gets. So too for responses.
_BUDGET, _LEAST, _MOST = 20_000_000, 2_000, 200_000


class TaskDigest(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    status: Status  # when the run ended
    reason: str | None
    done_how: DoneHow | None
    checked: bool | None
    commit: str | None
    blocked_by: tuple[str, ...]  # those of its blockers that are in the report
    depth: int = 0
    seconds: float | None = None  # from its first attempt in this run to the end of its last
    cost_usd: float | None
    unknown_cost_passes: int
    response: str
    diff: str = ""
    diff_cut: bool = False
    attempts: tuple[AttemptRecord, ...]


class Digest(Struct, frozen=True, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    project: str
    status: RunStatus
    seconds: float
    needs_person: dict[str, str]  # causes first
    warnings: tuple[str, ...]
    worth_a_look: dict[str, tuple[str, ...]]
    flaky_tests: dict[str, int]
    lane_seconds: float  # the lane time that was available to the run
    phase_seconds: dict[Phase, float]
    critical_path: tuple[str, ...]
    critical_seconds: float
    agents: dict[str, AgentTotals]
    timeline: tuple[Job, ...]
    tasks: tuple[TaskDigest, ...]


class _Replay:
    def __init__(self, folder: Path) -> None:
        stream = read_events(folder)
        started = next(stream, None)
        if not isinstance(started, events.RunStarted):
            raise LanesError(f"{folder / EVENTS_FILE} has lost its start, so this run has no report.")
        self.tally = Tally(started)
        self.changes: dict[str, events.TaskChanged] = {}
        self.attempts: dict[str, Attempt] = {}
        self.lanes: list[events.LaneChanged | events.GateFinished] = []
        self.warnings: dict[str, None] = {}
        for event in stream:
            self.tally.add(event)
            match event:
                case events.TaskChanged():
                    self.changes[event.task_id] = event
                case events.AttemptStarted() | events.AgentFinished() | events.AttemptFinished():
                    self.attempts[event.attempt.id] = event.attempt
                case events.LaneChanged() | events.GateFinished():
                    self.lanes.append(event)
                case events.Notice(level="warning"):
                    self.warnings[event.text] = None
                case events.HookFinished(ok=False):
                    self.warnings[f"The {event.hook} hook failed: {event.detail}"] = None
                case _:
                    pass


def digest(board: Board, folder: Path, *, whole_responses: bool = True) -> Digest:
    """Of the run in that folder, which may still be going on."""
    replay = _Replay(folder)
    status = replay.tally.status()
    if read_status(board.layout, folder).state == "died":
        status = died(status)
    start, end = status.started_at.timestamp(), status.updated_at.timestamp()
    finished = replay.tally.finished
    needs_person = status.needs_person | (finished.needs_person if finished else replay.tally.parked)
    named = dict.fromkeys(
        [*replay.changes, *(each.task_id for each in replay.attempts.values()), *needs_person]
    )
    tasks = {task.id: replace(task, response=None) for task in map(board.get, named) if task}
    kept = None if whole_responses else _share(len(tasks))
    blockers = {task.id: tuple(filter(tasks.__contains__, task.blocked_by)) for task in tasks.values()}
    depth: dict[str, int] = {}
    for task_id in blockers_first(blockers):
        depth[task_id] = max((depth[blocker] + 1 for blocker in blockers[task_id]), default=0)
    times: dict[str, tuple[float, float]] = {}
    for attempt in replay.attempts.values():
        began = times[attempt.task_id][0] if attempt.task_id in times else max(attempt.started_at, start)
        times[attempt.task_id] = began, max(began, attempt.finished_at or end)
    digests = [
        replace(
            _task_digest(board.task(task.id), board.attempts(task.id), replay, end, kept),
            seconds=round(times[task.id][1] - times[task.id][0], 3) if task.id in times else None,
            blocked_by=blockers[task.id],
            depth=depth.get(task.id, 0),
        )
        for task in tasks.values()
    ]
    path, path_seconds = critical_path(blockers, times)
    timeline = jobs(replay.lanes, start, end)
    return Digest(
        project=board.layout.checkout.name,
        status=status,
        seconds=round(end - start, 3),
        needs_person=needs_person,
        warnings=tuple(replay.warnings),
        worth_a_look=replay.tally.findings.worth_a_look,
        flaky_tests=dict(replay.tally.findings.flaky_tests.most_common()),
        lane_seconds=round(replay.tally.capacity(), 3),
        phase_seconds=_phase_seconds(timeline),
        critical_path=path,
        critical_seconds=round(path_seconds, 3),
        agents=totals_by_agent(replay.tally, replay.attempts.values()),
        timeline=tuple(timeline),
        tasks=_with_diffs(Git(board.layout.checkout), digests),
    )


def without_local_paths(found: Digest, *folders: Path) -> Digest:
    """Reasons and warnings name logs and files. Paths in these folders lose what tells of this machine.

    The last folder is the checkout, from whose top the command to carry on then works.
    """

    def short(text: str) -> str:
        for folder in folders:
            text = text.replace(f"{folder}/", "").replace(str(folder), folder.name)
        return text

    needs_person = {task_id: short(why) for task_id, why in found.needs_person.items()}
    detail = short(found.status.detail)
    failed_tests = {
        task_id: tuple(replace(test, message=short(test.message)) for test in tests)
        for task_id, tests in found.status.failed_tests.items()
    }
    if rerun := rerun_hint(found.status):
        rerun = replace(rerun, command=rerun.command.replace(f"{folders[-1]}/", "./"))
    return replace(
        found,
        status=replace(
            found.status, detail=detail, error=UNSET, needs_person={}, rerun=rerun, failed_tests=failed_tests
        ),
        needs_person=needs_person,
        warnings=tuple(map(short, found.warnings)),
        tasks=tuple(replace(task, reason=task.reason and short(task.reason)) for task in found.tasks),
    )


def _task_digest(
    task: Task, stored: list[Attempt], replay: _Replay, end: float, kept: int | None
) -> TaskDigest:
    """The board may have changed since the run, so the run's own events take precedence."""
    attempts = []
    for each in stored:
        if each.started_at <= end + 0.001:
            then = replay.attempts.get(each.id, each)
            # A report never changes, and the board has its response whole.
            attempts.append(replace(then, report=then.report and (each.report or then.report)))
    response = last_response(attempts) or task.response or ""
    records = attempt_records(attempts, response)
    if kept:
        response = shortened(response, kept)
        records = tuple(replace(record, response="") for record in records)
    outcome = replay.changes.get(task.id, task)
    spend = spend_of(attempts)
    return TaskDigest(
        id=task.id,
        title=task.label,
        status=outcome.status,
        reason=outcome.reason,
        done_how=outcome.done_how,
        checked=task.checked,
        commit=diffs.task_commit(replace(task, commit=outcome.commit), attempts),
        blocked_by=(),
        cost_usd=spend.total_cost_usd,
        unknown_cost_passes=spend.unknown_cost_passes,
        response=response,
        attempts=records,
    )


def _phase_seconds(timeline: list[Job]) -> dict[Phase, float]:
    seconds = Counter({Phase.WAIT: 0, Phase.CHECK: 0})  # No lane waits or checks, but programs read these.
    for span in (span for job in timeline if role_of(job.lane) is Role.LANE for span in job.spans):
        seconds[span.phase] += round((span.end - span.start) * 1000)
    return {phase: milliseconds / 1000 for phase, milliseconds in seconds.most_common()}


def _share(among: int) -> int:
    return max(_LEAST, min(_MOST, _BUDGET // max(among, 1)))


def _with_diffs(git: Git, tasks: list[TaskDigest]) -> tuple[TaskDigest, ...]:
    commits = list({task.commit for task in tasks if task.commit})
    most = _share(len(commits))
    patches = {commit: text[: most + 1] for commit, text in diffs.readable_patches(git, commits)}
    for gate in (gate for task in tasks for attempt in task.attempts for gate in attempt.gates):
        if gate.gate is Gate.SECRETS and not gate.passed:
            patches[gate.sha] = "Left out, since it holds a secret. `lanes diff` shows it.\n"
    found = ((task, patches.get(task.commit or "", "")) for task in tasks)
    return tuple(replace(task, diff=text[:most], diff_cut=len(text) > most) for task, text in found)
