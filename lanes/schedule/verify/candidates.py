"""What the merge queue reasons about: changes, the candidates that hold them, and verdicts on those."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from lanes.model.attempts import Check, Failure, Span, Work
from lanes.model.jobs import CheckResult
from lanes.schedule.graph import Node


@dataclass(slots=True, eq=False)
class Change:
    """One task's work, while it is in the queue. `Evidence` writes what becomes known of it."""

    node: Node
    work: Work
    checks: tuple[Check, ...]  # that it must pass, beside the run's
    blockers: frozenset[str]  # those that were not done when it joined
    presubmitted: bool
    joined_at: float
    # Its commit on each parent. All candidates that begin with the same changes share their commits.
    commits: dict[str, str] = field(default_factory=dict)
    kept_both: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by parent, as in `Built`
    broke: set[str] = field(default_factory=set)  # the tests that reruns have traced to it
    passed_at: float | None = None  # when a tree that holds it was last green
    cleared_at: float | None = None
    landed_as: int | None = None  # the number of the target's move that landed it
    is_queued: bool = True
    apart: bool = False  # It conflicts with unchecked work, so it is screened by itself.

    @property
    def has_passed(self) -> bool:
        return self.passed_at is not None


class Aim(Enum):
    SCREEN = auto()  # to learn whether some changes are sound
    CONFIRM = auto()  # to land cleared changes
    OVERLAP = auto()  # to learn which blocks of cleared changes clash
    OWN_BASE = auto()  # to learn whether a change fails where its agent left it
    RETEST = auto()  # Only some tests run, so it can never land.


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    aim: Aim
    base: str
    changes: tuple[Change, ...]
    moves: int  # how many the target had made when this was chosen
    checks: tuple[Check, ...] = ()  # beside the run's and the changes' own; for a retest, its one check
    tests: tuple[str, ...] = ()
    blocks: tuple[tuple[Change, ...], ...] = ()  # the one or two parts of the line that an OVERLAP checks

    @property
    def unlanded(self) -> tuple[Change, ...]:
        return tuple([change for change in self.changes if change.landed_as is None])

    def parent_of(self, change: Change) -> str | None:
        """The commit that the change is put on in this candidate, if that has been built."""
        return head(self.base, self.changes[: self.changes.index(change)])

    def kept_on_top_of(self, change: Change) -> tuple[str, ...]:
        """The files of this change in which a later one's lines were kept beside what was there."""
        parent, kept = self.parent_of(change) or "", set[str]()
        for each in self.changes[self.changes.index(change) :]:
            kept.update(each.kept_both.get(parent, ()))
            parent = each.commits.get(parent, "")
        return tuple(sorted(kept.intersection(change.work.paths)))


class Green(NamedTuple):
    candidate: Candidate
    commit: str
    result: CheckResult


@dataclass(frozen=True, slots=True, eq=False)
class Red:
    candidate: Candidate
    failure: Failure
    result: CheckResult
    span: Span
    killed_worker: bool = False


class Conviction(NamedTuple):
    change: Change
    red: Red
    failure: Failure
    parent: str | None  # the commit on which it failed


def head(base: str, changes: Iterable[Change]) -> str | None:
    """The commit of these changes on that base, if it has been built."""
    for change in changes:
        if not (commit := change.commits.get(base)):
            return None
        base = commit
    return base


def by_rank(changes: Iterable[Change]) -> list[Change]:
    """The most urgent first, which puts a blocker before its dependents."""
    return sorted(changes, key=lambda change: change.node.rank)
