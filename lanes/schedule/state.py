"""The states that a task can be in during a run, what each one holds, and which may follow which.

A state lasts only as long as the run. What must survive a restart is in the task's Progress, on the board.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

from lanes.model.attempts import Assignment, Check, Failure, Work


class Claim(NamedTuple):
    kind: Literal["lock", "path", "turn", "race"]
    name: str


class PassKind(NamedTuple):
    """Passes of one kind cost about the same. A review costs much less than an attempt."""

    agent: str
    model: str | None = None  # a task's own choice
    is_review: bool = False


class Presubmit(Struct, frozen=True, kw_only=True):
    """The checks of one task's work, before it may go on to land."""

    work: Work
    checks: tuple[Check, ...]
    # Set if the agent changed nothing. The task has then failed, and its own checks only decide the reason.
    no_change: Failure | None
    base_is_green: bool  # False if the base holds a blocker's work that the queue has yet to check
    is_partial: bool  # It has only the checks that need the task's variables.
    failed_in_part: bool = False  # Those failed by themselves, so now all of the checks run.


class Review(Struct, frozen=True, kw_only=True):
    """Work that passed its checks as `commit`, and needs a judge's verdict."""

    presubmit: Presubmit
    commit: str
    checked: bool  # whether any check ran
    unanswered: dict[str, str] = {}  # by judge: why it gave no verdict
    setup_failed: bool = False  # once, in a judge's lane


class Idle(Struct, frozen=True, kw_only=True):
    """Nothing is under way. The task is ready, waits for its blockers, or is not open."""

    # Whether it may start on a blocker's work that is in the merge queue and has not landed.
    may_speculate: bool = True


class Attempting(Struct, frozen=True, kw_only=True):
    """A lane runs its agent, or puts its saved work on a new base, and applies the quick gates."""

    assignment: Assignment
    claims: frozenset[Claim]
    agent: str | None  # None if there is only saved work to gate
    model: str | None  # the task's own choice
    started_at: float
    is_iteration: bool  # whether it counts toward this run's max_iterations
    base: str | None  # the newest green commit when it began; None for a job of an earlier run
    speculates: bool  # Blockers' work that has yet to pass is on top of that base.
    withdrawn: bool = False  # Somebody changed the task, so the job is being cancelled.


class AwaitingCheck(Struct, frozen=True, kw_only=True):
    """Its presubmit waits for a checker."""

    claims: frozenset[Claim]
    presubmit: Presubmit


class Checking(Struct, frozen=True, kw_only=True):
    claims: frozenset[Claim]
    presubmit: Presubmit
    job_id: str


class AwaitingJudge(Struct, frozen=True, kw_only=True):
    """It holds no lane, since a judge at its usage limit may be away for hours."""

    claims: frozenset[Claim]
    review: Review


class Judging(Struct, frozen=True, kw_only=True):
    lane: int
    claims: frozenset[Claim]
    review: Review
    job_id: str
    agent: str
    started_at: float


class Cancelling(Struct, frozen=True, kw_only=True):
    """Somebody changed the task. It keeps what it held until its check or its judge has ended."""

    previous: Checking | Judging


class Yielding(Struct, frozen=True, kw_only=True):
    """It changes a file in which another task is resolving a conflict, and must not overtake that task."""

    claims: frozenset[Claim]  # only its locks
    resolver: str
    presubmit: Presubmit | None  # that it passed


class Queued(Struct, frozen=True, kw_only=True):
    """It is in the merge queue, and no verdict says anything of it yet."""

    claims: frozenset[Claim]


class Suspected(Struct, frozen=True, kw_only=True):
    """It, or a blocker of its, may be why a candidate was red. No dependent starts on it."""

    claims: frozenset[Claim]


class Cleared(Struct, frozen=True, kw_only=True):
    """It is believed to be sound, and waits for a green candidate that can land."""

    claims: frozenset[Claim]


class Landing(Struct, frozen=True, kw_only=True):
    """The target is being moved past its commit. It is too late to withdraw it."""

    claims: frozenset[Claim]


class Publishing(Struct, frozen=True, kw_only=True):
    """Its work is leaving by a way that has no merge queue, such as a branch of its own."""

    claims: frozenset[Claim]
    checked: bool


class Behind(Struct, frozen=True, kw_only=True):
    """It conflicts with these tasks, and tries again once they have left the merge queue."""

    ahead: frozenset[str]


class Deferred(Struct, frozen=True, kw_only=True):
    """It failed a check that the target may fail too, so nobody is blamed yet."""

    failure: Failure


class Held(Struct, frozen=True):
    """The run can do no more for it just now. Its work is saved."""

    # The user's files that are in its way; none if nothing at all could land. None is no such obstacle.
    behind: tuple[str, ...] | None = None


State = (
    Idle
    | Attempting
    | AwaitingCheck
    | Checking
    | AwaitingJudge
    | Judging
    | Cancelling
    | Yielding
    | Queued
    | Suspected
    | Cleared
    | Landing
    | Publishing
    | Behind
    | Deferred
    | Held
)

IN_QUEUE = (Queued, Suspected, Cleared, Landing)
_DELIVERED = (Yielding, Queued, Publishing)

# A state may also be replaced by another of its own kind. Done and parked tasks are Idle.
SUCCESSORS: dict[type[State], tuple[type[State], ...]] = {
    Idle: (Attempting, *_DELIVERED, Held),
    Attempting: (AwaitingCheck, *_DELIVERED, Held, Idle),
    AwaitingCheck: (Checking, Idle),
    Checking: (AwaitingCheck, AwaitingJudge, *_DELIVERED, Deferred, Cancelling, Held, Idle),
    AwaitingJudge: (Judging, Held, Idle),
    Judging: (AwaitingJudge, *_DELIVERED, Cancelling, Held, Idle),
    Cancelling: (Idle,),
    Yielding: (Queued, Idle),
    Queued: (Suspected, Cleared, Behind, Idle),
    Suspected: (Queued, Cleared, Behind, Deferred, Held, Idle),
    Cleared: (Queued, Suspected, Landing, Behind, Held, Idle),
    Landing: (Cleared, Idle),
    Publishing: (Idle,),
    Behind: (Idle,),
    Deferred: (Idle,),
    Held: (Idle,),
}


class Holdings(NamedTuple):
    """What a state keeps from other tasks."""

    claims: frozenset[Claim] | None = None  # None if the task has no work under way
    lane: int | None = None
    job_id: str | None = None
    agent_pass: PassKind | None = None  # one of its agent's concurrent passes, and a share of the budget


def holdings(state: State) -> Holdings:
    match state:
        case Idle() | Behind() | Deferred() | Held():
            return Holdings()
        case Attempting():
            agent_pass = PassKind(state.agent, state.model) if state.agent else None
            return Holdings(state.claims, state.assignment.lane, state.assignment.job_id, agent_pass)
        case (
            AwaitingCheck() | AwaitingJudge() | Queued() | Suspected() | Cleared() | Landing() | Publishing()
        ):
            return Holdings(state.claims)
        case Yielding():
            return Holdings(state.claims)
        case Checking():
            return Holdings(state.claims, job_id=state.job_id)
        case Judging():
            return Holdings(state.claims, state.lane, state.job_id, PassKind(state.agent, is_review=True))
        case Cancelling():
            return holdings(state.previous)
