"""An attempt, the work it leaves, and how far a task has come."""

from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from lanes.model.agents import AgentReport, Session
from lanes.model.tasks import DoneHow
from lanes.model.text import listed

ATTEMPT_REFS = "refs/lanes/attempts/"
HEAD_REFS = "refs/lanes/heads/"  # the commits that an agent made itself
RECEIVED_REFS = "refs/lanes/received/"  # on a cluster's node, which has no branches
PULL_REFS = "refs/lanes/pulls/"  # by the name of a pull request's branch: its newest commit
START_REFS = "refs/lanes/starts/"  # by lane: saved work on a newer base, for as long as an attempt is on it
BY_HAND = "a person"  # in place of an agent's name


class Purpose(StrEnum):
    FIRST = "first"
    REPAIR = "repair"
    CONFLICT = "conflict"
    RESAMPLE = "resample"
    ESCALATE = "escalate"  # the first pass of an agent that takes over from another
    RESUME = "resume"  # carries on from saved files after an interruption
    CONTINUE = "continue"  # a person takes up an earlier conversation
    ANSWER = "answer"  # a person has answered its question
    NOTE = "note"  # a person's note came after the last pass had begun


class Outcome(StrEnum):
    LANDED = "landed"
    BRANCHED = "branched"
    PROPOSED = "proposed"  # as a pull request
    ANSWERED = "answered"
    HELD = "held"
    SAVED = "saved"  # finished, and waiting for its gates or its landing
    FAILED = "failed"
    CONFLICT = "conflict"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    LIMITED = "limited"
    OVERLOADED = "overloaded"
    UNUSABLE = "unusable"
    BROKEN = "broken"
    # What its agent said in place of finishing.
    QUESTION = "question"
    ALREADY_DONE = "already_done"
    SPLIT = "split"
    GAVE_UP = "gave_up"


class Phase(StrEnum):
    PREPARE = "prepare"
    SETUP = "setup"
    AGENT = "agent"
    COMMIT = "commit"
    WAIT = "wait"  # for a merge, or for its turn to be checked or judged
    CHECK = "check"
    JUDGE = "judge"
    QUEUE = "queue"


class Gate(StrEnum):
    """What gave a verdict, or what a failure came from. The values are stored, and shown in records."""

    # Before the work is committed.
    TASK = "task"  # The task cannot be attempted as it is written.
    SETUP = "setup"
    AGENT = "agent"
    NO_CHANGE = "no-change"
    RESPONSE = "response"
    CONFLICT = "conflict"
    REGENERATE = "regenerate"
    BOARD_FILE = "board-file"  # It never fails, and says which edits were left out.
    # The agent's own outcomes.
    QUESTION = "question"
    ALREADY_DONE = "already_done"
    SPLIT = "split"
    GAVE_UP = "gave_up"
    # The quick gates, which read the change in its lane.
    SECRETS = "secrets"
    FILES = "files"
    CASE = "case"
    IGNORED = "ignored"
    PROTECT = "protect"
    SCOPE = "scope"
    TESTS = "tests"
    MARKERS = "markers"
    MERGE = "merge"  # A merge of the base must keep what the team has pushed.
    PRE_COMMIT = "pre-commit"
    COMMIT_MSG = "commit-msg"
    # The slow gates, which are jobs of their own.
    CHECK = "check"
    TASK_CHECK = "task-check"
    HELD_OUT = "held-out"
    JUDGE = "judge"
    # At any step.
    INTERNAL = "internal"  # A bug in lanes raised an exception.


AGENT_OUTCOMES = (Gate.QUESTION, Gate.ALREADY_DONE, Gate.SPLIT, Gate.GAVE_UP)
# A person may overrule these. The others guard the target, or say that there is nothing whole to land.
WAIVABLE = (
    *(Gate.TESTS, Gate.PROTECT, Gate.SCOPE, Gate.MARKERS, Gate.CASE, Gate.IGNORED, Gate.SECRETS),
    *(Gate.PRE_COMMIT, Gate.COMMIT_MSG, Gate.TASK_CHECK, Gate.JUDGE),
)


class Span(Struct, frozen=True):
    phase: Phase
    start: float
    end: float


class Check(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    command: str
    paths: tuple[str, ...] = ()  # it runs only when one of these changed
    task_id: str | None = None  # None for a check of the run's
    retest: str | None = None  # a command that runs only the tests in $LANES_TESTS
    junit: str | None = None  # a pattern for the reports that it writes anyway

    @property
    def gate(self) -> Gate:
        return Gate.CHECK if self.task_id is None else Gate.TASK_CHECK

    @property
    def reads_the_task(self) -> bool:
        return any(word in self.command for word in ("TASK_ID", "LANES_ATTEMPT", "LANES_RESPONSE_FILE"))

    @property
    def reads_the_change(self) -> bool:
        return any(word in self.command for word in ("LANES_BASE_SHA", "LANES_CHANGED_FILES"))


class Verdict(Struct, frozen=True, kw_only=True):
    gate: Gate
    sha: str
    passed: bool
    detail: str = ""
    command: str | None = None
    exit_code: int | None = None
    seconds: float = 0.0
    log: str | None = None
    flaky: bool = False
    remembered: bool = False  # this tree had passed before, so nothing ran
    node: str | None = None  # of the cluster
    flaky_tests: tuple[str, ...] = ()  # They failed and then passed, in whole runs on this tree.
    known_failures: int = 0  # tests that failed, and do not count since they fail on the target too
    remarks: tuple[str, ...] = ()  # what passed, but a person should look at
    known_tests: tuple[str, ...] = ()  # the first of `known_failures`
    test_count: int = 0  # that ran, if the check names them
    retest: bool = False  # Only some tests ran, so this says little of the commit.


class FailedTest(Struct, frozen=True):
    id: str  # the class name, a tab, the name
    message: str = ""


class Failure(Struct, frozen=True, kw_only=True, omit_defaults=True):
    gate: Gate
    summary: str  # one line, for a person
    output: str = ""  # the end of the log, for a repair; or all that the agent said of its outcome
    log: str | None = None
    check: Check | None = None
    paths: tuple[str, ...] = ()
    clashed_with: tuple[str, ...] = ()
    final: bool = False  # no further attempt can help
    beyond_repair: bool = False  # Only a fresh start can help.
    tests: tuple[FailedTest, ...] = ()
    lost_race: bool = False  # The work passes by itself, and fails only with what landed first.
    kept_both: bool = False  # It is a conflict, since a check failed with both sides' lines kept.

    def verdict_on(self, sha: str) -> Verdict:
        return Verdict(gate=self.gate, sha=sha, passed=False, detail=self.summary, log=self.log)

    def as_conflict(self, paths: tuple[str, ...]) -> "Failure":
        summary = f"Both sides added lines to {listed(paths)}, and it fails with both kept: {self.summary}"
        return replace(self, gate=Gate.CONFLICT, summary=summary, paths=paths, kept_both=True)


def kept_both_verdict(sha: str, paths: tuple[str, ...]) -> Verdict:
    detail = f"Both sides added lines to {listed(paths, 50)}, and both were kept"
    return Verdict(gate=Gate.CONFLICT, sha=sha, passed=True, detail=detail)


class Work(Struct, frozen=True, kw_only=True):
    """The change from `base` to `commit`, which is its child, or is `base` itself if nothing changed."""

    attempt_id: str
    base: str
    commit: str
    paths: tuple[str, ...]
    agent: str
    message: str = ""  # of the commit that will land
    response: str = ""
    accounts: tuple[str, ...] = ()  # what its passes said, as the commit's body has it
    session_id: str | None = None
    ignored: tuple[str, ...] = ()  # new source that an ignore rule hides, which is kept beside the lanes
    kept_both: tuple[str, ...] = ()  # files in which a move to `base` kept both sides, unseen by its agent
    merges: str | None = None  # a commit of the remote's, which is the second parent of the one that lands
    merges_from: str | None = None  # where the changes of that commit begin
    accepted: str | None = None  # a commit that people pushed, for whose files no agent answers
    left_out: tuple[str, ...] = ()  # files of the pass that could not be committed
    board_edits: tuple[str, ...] = ()  # what to say of its passes' edits of the board's own files
    waived: tuple[Gate, ...] = ()  # by a person, for exactly this work
    installed: tuple[str, ...] = ()  # packages that its passes added to their lanes

    @property
    def is_by_hand(self) -> bool:
        return self.agent == BY_HAND

    def emptied(self, attempt_id: str) -> "Work":
        """The same work with no change to any file. Its message and response stay."""
        return replace(
            self, attempt_id=attempt_id, commit=self.base, paths=(), accounts=(), ignored=(), left_out=()
        )


class Stage(StrEnum):
    """What a task needs next."""

    AGENT = "agent"
    GATES = "gates"
    LANDING = "landing"
    REVIEW = "review"  # of its pull request


class Assignment(Struct, frozen=True):
    """A job that a lane was given and has not answered. It is stored before the job is sent."""

    job_id: str
    lane: int
    attempt_id: str
    outdated: bool = False  # the task's text has changed since


class ManualRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A person asked for exactly this, so any run takes it up, and its first failure parks it."""

    message: str = ""  # for the agent
    may_only_answer: bool = False  # changing no file is no failure
    # These let a run with other settings carry it out.
    agent: str | None = None
    model: str | None = None
    timeout: float | None = None
    terminal: str | None = None  # on which the person talks to the agent, for as long as their command waits


class Exchange(Struct, frozen=True):
    question: str
    answer: str


class Handover(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What was learnt from an agent that could not do the task."""

    agent: str
    failure: Failure  # its last
    response: str = ""  # the end of its last
    commit: str | None = None  # its last work, if that changed any file


class Progress(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that the scheduler must remember of a task across a restart."""

    stage: Stage = Stage.AGENT
    purpose: Purpose = Purpose.FIRST  # of the next pass
    work: Work | None = None
    failure: Failure | None = None
    rejected: bool = False  # the judge refused exactly this work, and is not paid to see it again
    broke: tuple[Check, ...] = ()  # other tasks' checks, which its later attempts must pass too
    repairs: int = 0
    repair_changed_nothing: bool = False  # so another repair would be wasted
    resamples: int = 0
    conflicts: int = 0
    races: int = 0  # repairs after a lost race, which do not count among `repairs`
    tried: tuple[str, ...] = ()  # agents, the latest last
    escalated_to: str | None = None  # the agent of `escalate` that has it now
    handovers: tuple[Handover, ...] = ()  # the latest last
    lane: int | None = None  # where it last ran
    session: Session | None = None
    feedback: str = ""  # from its pull request, for each pass until the answer has gone out
    left_target: bool = False  # It was done, and is parked because the target no longer has its work.
    exchanges: tuple[Exchange, ...] = ()  # its agents' questions that a person has answered
    joins_live_run: bool = False  # It was answered while a run was landing on its target.
    unread_note: bool = False  # No pass has begun since the task's note changed, so its work may not land.
    # It needs no change of its own, and is done in this way once its blockers are and its own checks pass.
    done_unchanged: DoneHow | None = None
    # Boards store these two under other names.
    assignment: Assignment | None = field(default=None, name="flight")
    manual_request: ManualRequest | None = field(default=None, name="errand")

    @property
    def conversation(self) -> Session | None:
        """The session that the next pass should resume, because a person has written to its agent."""
        return self.session if self.purpose in (Purpose.CONTINUE, Purpose.ANSWER, Purpose.NOTE) else None

    @property
    def needs_no_change(self) -> bool:
        return self.done_unchanged is not None and self.work is not None and not self.work.paths

    @property
    def needs_its_work(self) -> bool:
        """Whether a clean start would lose a merge, what people pushed, or the subject of a review."""
        return bool(self.feedback or (self.work and (self.work.merges or self.work.accepted)))

    @property
    def was_found_done(self) -> bool:
        """Whether its agent saw nothing to do on a clean start. Any files that it left are then not work."""
        starts_clean = self.purpose in (Purpose.FIRST, Purpose.RESAMPLE, Purpose.ESCALATE)
        is_fresh = starts_clean and not self.needs_its_work
        return is_fresh and self.failure is not None and self.failure.gate is Gate.ALREADY_DONE

    def for_note(self, failure: Failure | None) -> "Progress":
        """Sends the task back to its agent, with its work, to read a person's note."""
        return replace(self, stage=Stage.AGENT, purpose=Purpose.NOTE, failure=failure, rejected=False)

    def without_work(self) -> "Progress":
        return replace(
            self, work=None, failure=None, stage=Stage.AGENT, purpose=Purpose.FIRST, rejected=False
        )


class JudgeCall(Struct, frozen=True):
    agent: str
    started_at: float


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    task_id: str
    run_id: str
    number: int  # from 1; a pass that cost no attempt shares its number with the next
    purpose: Purpose
    lane: int
    agent: str
    program: str
    base: str
    started_at: float
    prompt: str  # paths, as is `log`
    log: str
    model: str | None = None
    node: str | None = None
    directory: str | None = None
    finished_at: float | None = None
    outcome: Outcome | None = None  # None while it is under way
    charged: bool = False
    report: AgentReport | None = None
    commit: str | None = None  # its work, kept under `ref`
    landed_commit: str | None = None
    gates: tuple[Verdict, ...] = ()
    failure: Failure | None = None
    spans: tuple[Span, ...] = ()
    judge_cost_usd: float | None = None
    judge_estimated_cost_usd: float = 0.0  # the part of that which was worked out from tokens
    judge_calls: tuple[JudgeCall, ...] = ()

    @property
    def ref(self) -> str | None:
        return ATTEMPT_REFS + self.id if self.commit else None

    @property
    def session_id(self) -> str | None:
        return self.report.session_id if self.report else None

    def seconds_in(self, *phases: Phase) -> float:
        return sum(span.end - span.start for span in self.spans if span.phase in phases)
