"""The status record: a run at one moment. Every view is drawn from it, in the run's process or another."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from lanes.model.attempts import FailedTest, Phase, Purpose
from lanes.model.events import AgentState, StopReason
from lanes.model.hints import Hint
from lanes.model.overview import Overview
from lanes.model.tasks import DoneHow, Status
from lanes.model.workers import Role, role_of
from lanes.report.limits import Limits
from lanes.report.records.folder import SCHEMA_VERSION


def moment(unix_time: float) -> datetime:
    """Local time, with its offset."""
    return datetime.fromtimestamp(unix_time, UTC).astimezone()


class LaneStatus(Struct, frozen=True, kw_only=True):
    lane: int
    phase: Phase | None = None
    task_id: str | None = None
    title: str | None = None
    agent: str | None = None
    purpose: Purpose | None = None
    since: datetime | None = None  # when it took the task up
    action: str | None = None


class AgentStatus(Struct, frozen=True, kw_only=True):
    state: AgentState = AgentState.ACTIVE
    cap: int | None = None
    until: datetime | None = None
    reason: str = ""


class QueueStatus(Struct, frozen=True):
    tasks: int = 0
    checking: int = 0
    batch: int = 0
    awaiting_judge: int = 0


class DoneTask(Struct, frozen=True):
    task_id: str
    title: str
    done_how: DoneHow | None
    commit: str | None


class RunStatus(Overview, Struct, frozen=True, kw_only=True):
    """The fields of `Overview` are recorded at the run's end, and `lanes status` reads them afresh."""

    schema_version: int = SCHEMA_VERSION
    run_id: str
    state: Literal["running", "completed", "died"]  # only a reader can tell that it died
    exit_code: int | None
    stop_reason: StopReason | None
    detail: str
    error: str | UnsetType = UNSET
    mode: str = "headless"
    pid: int
    log_path: str = ""
    status_path: str = ""
    started_at: datetime
    updated_at: datetime
    finished_at: datetime | None
    estimated_finish_at: datetime | None
    target: str
    base: str
    tip: str
    executor: str
    checks: tuple[str, ...]
    parallelism: int
    paused: bool
    stopping: StopReason | None
    counts: dict[Status, int]
    done: dict[DoneHow, int]  # in this run
    last_done: tuple[DoneTask, ...]
    attempts: int
    total_cost_usd: float | None
    estimated_cost_usd: float = 0.0  # the part of it that was worked out from tokens
    unknown_cost_passes: int
    lanes: tuple[LaneStatus, ...]
    agents: dict[str, AgentStatus]
    queue: QueueStatus
    flaky_checks: tuple[str, ...]
    needs_person: dict[str, str]  # the first of them; the aggregation file has all
    needs_person_count: int
    parked: tuple[str, ...]  # which of `needs_person` this run parked
    parked_earlier: tuple[str, ...]
    rerun: Hint | None = None  # the command that carries the run on, if that is known
    limits: Limits | None = None
    flaky_tests: dict[str, int] = {}  # how often each flaked, the most often first
    known_failures: int = 0
    known_tests: tuple[str, ...] = ()  # the first of them, for each check
    failed_tests: dict[str, tuple[FailedTest, ...]] = {}  # the first, for each of `parked`
    worth_a_look: dict[str, tuple[str, ...]] = {}  # by task ID: the first; the aggregation file has all
    worth_a_look_count: int = 0
    in_review: dict[str, str] = {}  # at the end, by task ID: the first pull requests, or what they wait for
    in_review_count: int = 0
    parked_count: int | None = None  # how many this run parked; the records of release 0.1 lack it
    on_request: bool = False  # as in RunStarted
    questions: int = 0  # how many of the tasks that this run parked wait for an answer


def parked_by_run(status: RunStatus) -> int:
    if status.parked_count is None:  # The records of release 0.1 do not count them.
        return status.counts.get(Status.PARKED, 0) - len(status.parked_earlier)
    return status.parked_count


def died(status: RunStatus) -> RunStatus:
    """The status of a run whose process ended before the run could finish."""
    phases = (lane.phase for lane in status.lanes if role_of(lane.lane) is Role.LANE)
    unreported = sum(phase in (Phase.PREPARE, Phase.AGENT, Phase.COMMIT) for phase in phases)
    return replace(
        status,
        state="died",
        exit_code=1,
        estimated_finish_at=None,
        unknown_cost_passes=status.unknown_cost_passes + unreported,
        lanes=(),
    )
