"""The stream of what a run did. Records, views and hooks read nothing else of the run."""

from enum import StrEnum
from typing import Literal, Protocol

from msgspec import Struct

from lanes.model.attempts import Attempt, Phase, Verdict
from lanes.model.hints import Hint
from lanes.model.overview import Overview
from lanes.model.tasks import DoneHow, Status
from lanes.model.workers import Worker

# For programs that read events: a `lane` from this number on is a checker.
FIRST_CHECKER = Worker.checker(1).number


class StopReason(StrEnum):
    DRAINED = "drained"
    MAX_ITERATIONS = "max_iterations"
    MAX_COST = "max_cost"
    MAX_TIME = "max_time"
    STOPPED = "stopped"
    BASELINE_RED = "baseline_red"
    NO_AGENT = "no_agent"
    ERROR = "error"
    STALE = "stale"
    STUCK = "stuck"
    INTERRUPTED = "interrupted"

    @property
    def exit_code(self) -> int:
        if self in (StopReason.BASELINE_RED, StopReason.NO_AGENT, StopReason.ERROR):
            return 1
        if self in (StopReason.STALE, StopReason.STUCK):
            return 2
        return 130 if self is StopReason.INTERRUPTED else 0


class AgentState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    DROPPED = "dropped"


class Limit(StrEnum):
    """What keeps a run from landing tasks sooner."""

    AGENTS = "agents"  # Every lane is at work, or the last tasks are.
    CHECKS = "checks"  # Lanes are idle until work has been checked, or work piles up before the checkers.
    CHAINS = "chains"  # Lanes are idle, and the tasks that are left wait for their blockers' agents.
    LOCKS = "locks"  # Ready tasks wait for a lock, or for a file that conflicted.
    AGENT_CAP = "agent_cap"  # Ready tasks wait for an agent that is at its cap.
    USAGE_LIMIT = "usage_limit"  # They wait for an agent that is paused, for any reason.
    MAX_COST = "max_cost"  # They wait because running passes may use up what is left of the run's budget.
    JUDGE = "judge"
    PAUSE = "pause"
    OBSTACLE = "obstacle"  # Something of the user's is in the way of a landing.


class _Event(Struct, frozen=True, kw_only=True, tag_field="event"):
    at: float  # Unix time


class RunStarted(_Event, frozen=True, kw_only=True, tag="run_started"):
    run_id: str
    pid: int
    target: str
    base: str
    lanes: int
    agents: tuple[str, ...]
    checks: tuple[str, ...]
    executor: str
    counts: dict[Status, int]  # of the tasks that this run may work on
    rerun: Hint | None = None  # the command that carries it on, if that is known
    extra_check_settings: tuple[str, ...] = ()  # those in force that make it check more often
    on_request: bool = False  # A command such as `accept` or `continue` started it, and not `lanes run`.


class RunAdjusted(_Event, frozen=True, kw_only=True, tag="run_adjusted"):
    lanes: int
    paused: bool
    stopping: StopReason | None


class TaskChanged(_Event, frozen=True, kw_only=True, tag="task_changed"):
    """A task's status or reason changed. The board holds the change before this is published."""

    task_id: str
    title: str
    status: Status
    previous: Status | None  # None for a task that joined the run
    reason: str | None = None
    commit: str | None = None
    done_how: DoneHow | None = None
    pull_request: str | None = None  # only in the event that tells that it was opened


class AttemptStarted(_Event, frozen=True, kw_only=True, tag="attempt_started"):
    attempt: Attempt
    title: str


class AgentFinished(_Event, frozen=True, kw_only=True, tag="agent_finished"):
    """The agent's process ended, so its report and cost are known. It is published once for each attempt."""

    attempt: Attempt


class AttemptFinished(_Event, frozen=True, kw_only=True, tag="attempt_finished"):
    """The attempt has an outcome. For held or saved work, this is published again when a run resumes it."""

    attempt: Attempt


class Spent(_Event, frozen=True, kw_only=True, tag="spent"):
    """One pass of an agent or a judge was paid for. A run's cost is the sum of these."""

    agent: str
    task_id: str
    cost_usd: float | None
    estimated_cost_usd: float = 0.0  # all of it, if it was worked out from tokens


class LaneChanged(_Event, frozen=True, kw_only=True, tag="lane_changed"):
    lane: int
    phase: Phase | None  # None is idle
    task_id: str | None = None
    agent: str | None = None


class AgentActed(_Event, frozen=True, kw_only=True, tag="agent_acted"):
    lane: int
    action: str


class GateFinished(_Event, frozen=True, kw_only=True, tag="gate_finished"):
    verdict: Verdict
    task_ids: tuple[str, ...]  # none for a check of the target itself
    lane: int | None


class CheckFlaked(_Event, frozen=True, kw_only=True, tag="check_flaked"):
    command: str
    task_id: str | None
    tests: tuple[str, ...] = ()  # if it named them


class QueueChanged(_Event, frozen=True, kw_only=True, tag="queue_changed"):
    tasks: int  # finished, and not yet landed
    checking: int  # candidates that are being checked
    batch: int
    awaiting_judge: int = 0  # tasks that cannot join it before a review


class LimitChanged(_Event, frozen=True, kw_only=True, tag="limit_changed"):
    limit: Limit
    check_jobs: int  # how many checks may run at once just now
    waits_for: str = ""  # what the free lanes wait for, if it has a name


class TargetAdvanced(_Event, frozen=True, kw_only=True, tag="target_advanced"):
    old: str
    new: str
    task_ids: tuple[str, ...]


class AgentChanged(_Event, frozen=True, kw_only=True, tag="agent_changed"):
    agent: str
    state: AgentState
    cap: int
    until: float | None = None
    reason: str = ""


class HookFinished(_Event, frozen=True, kw_only=True, tag="hook_finished"):
    hook: str
    command: str
    ok: bool
    detail: str
    log: str


class Notice(_Event, frozen=True, kw_only=True, tag="notice"):
    level: Literal["info", "warning"]
    text: str


class RunFinished(_Event, frozen=True, kw_only=True, tag="run_finished"):
    stop_reason: StopReason
    exit_code: int
    detail: str = ""
    needs_person: dict[str, str] = {}  # task ID: why
    parked_earlier: tuple[str, ...] = ()
    in_review: dict[str, str] = {}  # task ID: its pull request, or what that waits for
    overview: Overview = Overview()  # of the whole board, whichever tasks the run had


Event = (
    RunStarted
    | RunAdjusted
    | TaskChanged
    | AttemptStarted
    | AgentFinished
    | AttemptFinished
    | Spent
    | LaneChanged
    | AgentActed
    | GateFinished
    | CheckFlaked
    | QueueChanged
    | LimitChanged
    | TargetAdvanced
    | AgentChanged
    | HookFinished
    | Notice
    | RunFinished
)


class Listener(Protocol):
    """Called on the driver's thread, so it must never block."""

    def handle(self, event: Event) -> None: ...

    def flush(self, now: float) -> float | None:
        """Called after each burst of events. Returns the Unix time at which to call it again, if any."""
