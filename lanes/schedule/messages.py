"""What the scheduler is told, and what it commands."""

from enum import Enum, auto

from msgspec import Struct

from lanes.model.attempts import Assignment, Check, Failure, Outcome, Progress, Work
from lanes.model.events import Event, StopReason
from lanes.model.jobs import CancelJob, CheckResult, Result
from lanes.model.tasks import DoneHow, Task
from lanes.model.workers import Worker


class TaskUpdated(Struct, frozen=True):
    """Somebody else created or changed the task."""

    task: Task
    progress: Progress


class LaneOpened(Struct, frozen=True):
    lane: int
    agents: frozenset[str] | None = None  # those that it can run; None is all


class LaneClosed(Struct, frozen=True):
    lane: int


class CoresCounted(Struct, frozen=True):
    """How many cores the machines that run checks have together."""

    cores: float


class WorkerLost(Struct, frozen=True):
    """The worker died with a job in hand. The next job for its lane gets a new one."""

    job_id: str


class Built(Struct, frozen=True):
    id: str
    results: tuple[str | Failure, ...]  # for each work, its commit or its conflict
    kept_both: dict[str, tuple[str, ...]] = {}  # by commit: the files in which it kept both sides' lines


class Landed(Struct, frozen=True):
    seconds: float = 0.0
    rest: float = 0.0  # the least seconds until the next landing, while all lanes are busy
    pushed: str | None = None  # the commit, if the remote has it too


class TargetMoved(Struct, frozen=True):
    """Somebody else moved the target. If a landing was under way, nothing landed."""

    tip: str


class LandingBlocked(Struct, frozen=True):
    reason: str
    paths: tuple[str, ...] = ()  # none if nothing at all can land
    remote_moved: bool = False
    may_be_its_work: bool = False  # The remote has refused these commits, and may take others.


class Inspected(Struct, frozen=True):
    cleared: frozenset[str]  # the paths that are no longer in the way


class ObjectsLost(Struct, frozen=True):
    """git no longer has the merge queue's commits, nor the work of these attempts."""

    attempt_ids: frozenset[str]


class CommitsOutdated(Struct, frozen=True):
    """The merge queue's commits would now be made differently, so it must build them again."""


class Published(Struct, frozen=True, kw_only=True):
    """One task's work has left by a way that does not move the target."""

    task_id: str
    how: DoneHow | None  # None if the task is not done before its pull request is merged
    branch: str
    commit: str


class Synced(Struct, frozen=True, kw_only=True):
    """A `Sync` has ended. What became of pull requests is on the board by now."""

    heads: dict[str, str] = {}  # of the remote's branches that the target has to take in, by name
    trouble: str | None = None
    is_unsent: bool = False  # The push, or a pull request, did not go out.
    is_refused: bool = False  # Trying that again is of no use.
    retry_at: float = 0.0
    poll_again: bool = False
    publication_is_open: bool = False


class UpstreamMerged(Struct, frozen=True, kw_only=True):
    commit: str | None  # None if they conflict, or there is a `refusal`
    refusal: str | None = None  # why only a person can bring the two together
    work: Work | None = None  # the remote's changes, unless one side holds the other
    may_land: bool = True  # False if the branch has commits which that one lacks
    landed: dict[str, str] = {}  # by attempt ID: this run's own work, which the remote turns out to have


class Stop(Struct, frozen=True):
    reason: StopReason
    detail: str = ""
    at_once: bool = False
    halts: bool = False  # Nothing more may land, whatever the reason.


class Adjust(Struct, frozen=True, kw_only=True):
    paused: bool | None = None
    lanes: int | None = None


Message = (
    TaskUpdated
    | LaneOpened
    | LaneClosed
    | CoresCounted
    | WorkerLost
    | Result
    | Built
    | Landed
    | TargetMoved
    | LandingBlocked
    | Inspected
    | ObjectsLost
    | CommitsOutdated
    | Published
    | Synced
    | UpstreamMerged
    | Stop
    | Adjust
)


class Store(Struct, frozen=True):
    task: Task
    progress: Progress


class StartAttempt(Struct, frozen=True, kw_only=True):
    assignment: Assignment
    task: Task
    progress: Progress
    base: str
    blockers: tuple[Work, ...] = ()  # in the merge queue, and to be put on top of `base`
    agent: str | None  # None only gates the saved work


class Recover(Struct, frozen=True):
    assignment: Assignment
    task_id: str


class CheckKind(Enum):
    TARGET = auto()  # of the target as it is
    PRESUBMIT = auto()  # of one task's work
    PROBE = auto()  # of a candidate of the merge queue


class StartCheck(Struct, frozen=True, kw_only=True):
    job_id: str
    kind: CheckKind
    worker: Worker
    base: str
    commit: str
    checks: tuple[Check, ...]
    retries: int
    works: dict[str, Work] = {}  # by task ID: what `commit` adds to `base`
    held_out: bool = False
    task: Task | None = None  # set if the checks are to get one task's variables
    every_check: bool = False  # None is left out for its paths.
    tests: tuple[str, ...] = ()  # If there are any, only these tests of the last check run.
    needs_judge: bool = False  # If a judge has passed this work before, the result is to say so.


class StartJudge(Struct, frozen=True, kw_only=True):
    job_id: str
    lane: int
    agent: str
    task: Task
    work: Work
    commit: str  # the work as it was checked


class Build(Struct, frozen=True):
    """Commits each work on top of the last that merged."""

    id: str
    onto: str
    works: tuple[Work, ...]
    with_own_checks: frozenset[str] = frozenset()  # attempt IDs


class Land(Struct, frozen=True):
    """Hands the commits after `old`, up to `new`, to the run's way to land.

    With no works, it only moves the target to what others have pushed, whatever that way is.
    """

    old: str
    new: str
    works: dict[str, Work]  # by task ID, one for each commit, the oldest first

    @property
    def task_ids(self) -> tuple[str, ...]:
        return tuple(self.works)


class Inspect(Struct, frozen=True):
    """Asks whether these paths are still in the way of a landing."""

    paths: tuple[str, ...]


class Sync(Struct, frozen=True, kw_only=True):
    """Sends the pull requests that wait, after a look at the remote and the forge if it is to `poll`."""

    poll: bool
    push: str | None = None  # a green commit of the target


class MergeUpstream(Struct, frozen=True):
    name: str
    head: str
    onto: str
    branch_tip: str


class RecordCheck(Struct, frozen=True):
    """Adds a check of the merge queue to one attempt's record."""

    attempt_id: str
    result: CheckResult


class Conclude(Struct, frozen=True):
    attempt_id: str
    outcome: Outcome
    failure: Failure | None = None
    landed_commit: str | None = None


Command = (
    Store
    | StartAttempt
    | Recover
    | StartCheck
    | StartJudge
    | CancelJob
    | Build
    | Land
    | Inspect
    | Sync
    | MergeUpstream
    | RecordCheck
    | Conclude
    | Event
)


class Outbox:
    """The commands of one step, and its time."""

    def __init__(self, token: str, now: float) -> None:
        self.now = now
        self._token = token
        self._serial = 0
        self._commands: list[Command] = []

    def set_time(self, now: float) -> None:
        self.now = now

    def send(self, command: Command) -> None:
        self._commands.append(command)

    def take(self) -> list[Command]:
        commands, self._commands = self._commands, []
        return commands

    def new_id(self) -> str:
        self._serial += 1
        return f"{self._token}{self._serial}"
