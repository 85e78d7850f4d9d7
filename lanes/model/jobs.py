"""What a worker is asked to do, and what it answers. Each job gets exactly one result."""

from msgspec import Struct, field

from lanes.model.agents import AgentReport, AgentSpec, Session
from lanes.model.attempts import Check, Exchange, Failure, Gate, Phase, Progress, Span, Verdict, Work
from lanes.model.reports import Report
from lanes.model.settings import Settings
from lanes.model.tasks import Task


class LaneConfig(Struct, frozen=True, kw_only=True):
    """What all of a run's workers have in common, wherever they are."""

    run_id: str
    settings: Settings
    logs: str  # the folder in which the user finds them
    author: str  # "Name <address>"
    target: str | None = None
    protected: tuple[str, ...] = ()  # patterns
    copied: tuple[str, ...] = ()  # the files that `copy` names
    own_files: tuple[str, ...] = ()  # write-back edits these, so a task's change to them is dropped
    hidden: tuple[str, ...] = ()  # the run's own private files, for a node that shares its disk
    agent_files: tuple[str, ...] = ()  # the instruction files and agent settings that git does not track
    checkout_spellings: tuple[str, ...] = ()  # the paths by which a task's text may name the user's checkout


class Site(Struct, frozen=True, kw_only=True):
    """Where the workers of one machine keep their things."""

    git_dir: str
    checkout: str  # where copied files come from
    worktrees: str
    logs: str
    secrets: tuple[tuple[bytes, str], ...] = ()  # each with a name that is safe to show
    has_forge_login: bool = False  # A worker cannot tell, since it lacks the token's variable.
    held_out: str | None = None
    node: str | None = None


class AgentChoice(Struct, frozen=True):
    spec: AgentSpec
    model: str | None


class AttemptJob(Struct, frozen=True, kw_only=True, tag=True):
    """Puts the saved work on `base`, runs the agent if there is one, commits, and applies the quick gates."""

    id: str
    attempt_id: str
    number: int
    task: Task
    progress: Progress
    base: str
    agent_choice: AgentChoice | None = field(default=None, name="performer")
    instructions: str = ""
    blockers: tuple[Task, ...] = ()
    resume: Session | None = None
    terminal: str | None = None
    whole: Task | None = None  # of which the task is a part
    may_split: bool = False
    board_files: tuple[str, ...] = ()  # files and folders, whose edits are left out of the work

    @property
    def waived(self) -> tuple[Gate, ...]:
        """A waiver holds for the work that the person saw, and not for what an agent makes of it."""
        return self.progress.work.waived if self.progress.work and not self.agent_choice else ()


class RecoverJob(Struct, frozen=True, tag=True):
    """Asks what became of the AttemptJob with this ID. The answer is that job's result."""

    id: str


class Owner(Struct, frozen=True, kw_only=True):
    """The task whose own check runs in a job that is not about that task alone."""

    commit: str | None = None  # Its change is this commit's; None if it changed nothing.
    landed: bool = False
    number: int = 1
    response: str = ""


class CheckJob(Struct, frozen=True, kw_only=True, tag=True):
    """Runs the checks and the held-out tests on `commit`, in order, until one fails."""

    id: str
    base: str
    commit: str
    paths: tuple[str, ...]
    checks: tuple[Check, ...]
    retries: int
    held_out_for: tuple[str, ...] = ()  # task IDs
    task: Task | None = None  # These three are set for a presubmit.
    work: Work | None = None
    number: int | None = None
    tests: tuple[str, ...] = ()  # If there are any, only these tests of the last check run.
    flaky: tuple[str, ...] = ()  # tests that get more reruns
    known: dict[str, tuple[str, ...]] = {}  # by command: tests whose failure does not count
    sets_known: bool = False  # In a check that `known` lacks, a test that fails every time does not count.
    owners: dict[str, Owner] = {}  # by task ID


class JudgeJob(Struct, frozen=True, kw_only=True, tag=True):
    """Asks one judge about work that passed its checks as `commit`."""

    id: str
    commit: str
    task: Task
    work: Work
    number: int
    agent_choice: AgentChoice
    exchanges: tuple[Exchange, ...] = ()
    whole: Task | None = None  # of which the task is a part
    parts: tuple[Task, ...] = ()  # Their commits are the work, if the task was split.


class AttemptResult(Struct, frozen=True, kw_only=True, tag=True):
    job_id: str
    report: AgentReport | None = None  # None if no agent started
    work: Work | None = None  # None leaves the saved work as it was
    unchanged: bool = False  # the agent left the files as it found them
    failure: Failure | None = None
    verdicts: tuple[Verdict, ...] = ()
    spans: tuple[Span, ...] = ()
    follow_ups: str = ""
    directory: str | None = None
    node: str | None = None
    cancelled: bool = False
    broken: str | None = None  # the lane cannot work, through no fault of the task
    unsaved: bool = False  # the work is still only in the lane, for a later RecoverJob


class CheckResult(Struct, frozen=True, kw_only=True, tag=True):
    job_id: str
    failure: Failure | None = None
    verdicts: tuple[Verdict, ...] = ()
    spans: tuple[Span, ...] = ()
    # The failed tests that also fail when they run by themselves, so that reruns can find their culprits.
    reproducible: tuple[str, ...] = ()
    can_retest: bool = False  # Some check named its tests, and can run single ones.
    cpu_seconds: float = 0.0  # of the checks' processes
    reports: dict[str, Report] = {}  # by command; the report checker takes them out
    cancelled: bool = False
    broken: str | None = None


class JudgeResult(Struct, frozen=True, kw_only=True, tag=True):
    job_id: str
    report: AgentReport | None = None  # None if the judge did not start
    failure: Failure | None = None
    verdicts: tuple[Verdict, ...] = ()
    spans: tuple[Span, ...] = ()
    unanswered: str | None = None  # why it gave no verdict, if asking again would not help
    cancelled: bool = False
    broken: str | None = None

    @property
    def passed(self) -> bool:
        return any(verdict.passed for verdict in self.verdicts)


class Activity(Struct, frozen=True, tag=True):
    """A sign of life from a job: a new phase, or something that its agent did."""

    job_id: str
    phase: Phase | None = None
    action: str | None = None


class CancelJob(Struct, frozen=True, tag=True):
    lane: int
    job_id: str
    at_once: bool = False


Job = AttemptJob | RecoverJob | CheckJob | JudgeJob
Result = AttemptResult | CheckResult | JudgeResult
Answer = Result | Activity


# By the job's tag, so that even a job that cannot be decoded gets the right kind of result.
RESULT_TYPES: dict[str, type[Result]] = {
    "AttemptJob": AttemptResult,
    "RecoverJob": AttemptResult,
    "CheckJob": CheckResult,
    "JudgeJob": JudgeResult,
}


def empty_result(job: Job) -> Result:
    return RESULT_TYPES[type(job).__name__](job_id=job.id)
