"""What the verdicts so far have proved of the changes in the queue.

A change that was in a green candidate is cleared, and joins the line: the changes that wait only for a check
of all of them together, on the target as it is. A red candidate is kept until one of its changes leaves, or a
green one holds them all. Its suspects are those of its changes that are not cleared. If it has none, then
changes that passed apart clash.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from lanes.schedule.graph import Graph
from lanes.schedule.verify.candidates import Aim, Candidate, Change, Red, by_rank
from lanes.schedule.verify.risk import Risks


class Search(NamedTuple):
    """A red candidate that no smaller one explains."""

    red: Red
    suspects: list[Change]
    cleared: list[Change]


class Evidence:
    def __init__(self, graph: Graph) -> None:
        self.changes: dict[str, Change] = {}  # by task ID
        # In the order of landing. True if the change has been checked together with those ahead of it.
        self.line: dict[Change, bool] = {}
        self.passed: tuple[Change, ...] = ()  # the start of the line, whose tree is green and may land
        self.reds: list[Red] = []
        self.risks = Risks()
        self.moves = 0  # of the target: one for each change that landed, and each commit of somebody else's
        self._graph = graph
        self._overlaps: list[Candidate] = []  # those that were red, in this round
        self._overlapped: dict[Change, None] = {}

    def is_current(self, candidate: Candidate) -> bool:
        """Whether it holds all that is on the target."""
        landed = len(candidate.changes) - len(candidate.unlanded)
        return candidate.aim is not Aim.OWN_BASE and candidate.moves + landed == self.moves

    def has_dependents(self, change: Change) -> bool:
        return bool(self._graph.dependents(change.node))

    def with_blockers(self, changes: Iterable[Change], present: Collection[Change]) -> list[Change]:
        """These changes and all that they build on, less those that are `present`, in an order to apply."""
        found = dict.fromkeys(change for change in changes if change not in present)
        unseen = list(found)
        while unseen:
            for blocker in map(self.changes.__getitem__, unseen.pop().node.unmet):
                if blocker not in found and blocker not in present:
                    found[blocker] = None
                    unseen.append(blocker)
        return by_rank(found)

    def with_dependents(self, changes: Iterable[Change]) -> list[Change]:
        found = dict.fromkeys(changes)
        unseen = list(found)
        while unseen:
            for node in self._graph.dependents(unseen.pop().node):
                if (dependent := self.changes.get(node.id)) and dependent not in found:
                    found[dependent] = None
                    unseen.append(dependent)
        return list(found)

    def add(self, change: Change, now: float, *, passed: bool, needs_check: bool) -> None:
        self.changes[change.node.id] = change
        change.passed_at = now if passed else None
        if passed or not needs_check:
            self.clear([change], now, together=not needs_check)

    def remove(self, change: Change) -> None:
        """It may be why a candidate was red, so those now prove nothing."""
        change.is_queued = False
        del self.changes[change.node.id]
        self.line.pop(change, None)
        if change in self.passed:
            self.passed = ()
        self.reds = [red for red in self.reds if change not in red.candidate.changes]

    def clear(self, changes: Iterable[Change], now: float, *, together: bool) -> None:
        for change in (each for each in changes if each.is_queued):
            if change in self.line:
                self.line[change] |= together
            elif all(self.changes[name] in self.line for name in change.node.unmet):
                if change.cleared_at is None:
                    self.risks.note_outcome(change, failed=False)
                if not together:
                    self.risks.note_combination(clashed=False)
                change.cleared_at, self.line[change] = now, together

    def doubt(self, changes: Iterable[Change]) -> None:
        """Takes them out of the line, with all that builds on them."""
        for change in self.with_dependents(changes):
            if change not in self.passed:
                self.line.pop(change, None)

    def set_apart(self, change: Change) -> None:
        change.apart = True

    def holds_the_line(self, candidate: Candidate) -> bool:
        return self.is_current(candidate) and self.line.keys() <= set(candidate.changes)

    def note_pass(self, changes: Iterable[Change], now: float) -> None:
        for change in changes:
            change.passed_at = now

    def note_green(self, candidate: Candidate, now: float) -> list[Red]:
        """Returns the red candidates that it contradicts."""
        self.note_pass(candidate.changes, now)
        if candidate.aim is Aim.OWN_BASE:
            return []
        self.clear(candidate.changes, now, together=self.holds_the_line(candidate))
        members, is_current = set(candidate.changes), self.is_current(candidate)

        def is_covered(red: Red) -> bool:
            held = (
                change in members or (change.landed_as is not None and change.landed_as <= candidate.moves)
                for change in red.candidate.changes
            )
            return (is_current or candidate.moves >= red.candidate.moves) and all(held)

        contradicted = list(filter(is_covered, self.reds))
        self.reds = [red for red in self.reds if red not in contradicted]
        return contradicted

    def note_red(self, red: Red) -> None:
        candidate, unlanded = red.candidate, red.candidate.unlanded
        if not (unlanded and all(change.is_queued for change in unlanded)):
            return
        if candidate.aim is Aim.OVERLAP:
            self._overlaps.append(candidate)
            return
        if candidate.aim is Aim.CONFIRM and not any(each.candidate.aim is Aim.CONFIRM for each in self.reds):
            self.risks.note_combination(clashed=True)
        self.reds.append(red)

    def forget_reds(self) -> None:
        self.reds, self._overlaps, self._overlapped = [], [], {}

    def begin_overlaps(self, changes: Iterable[Change]) -> None:
        self._overlapped = dict.fromkeys(changes)

    def end_overlaps(self) -> None:
        """One block of each red pair is screened again, on top of the others, which go together."""
        if not self._overlapped:
            return
        for candidate in sorted(self._overlaps, key=lambda each: len(each.blocks)):
            if all(change in self.line for change in candidate.unlanded):
                free = ([each for each in block if each in self.line] for block in reversed(candidate.blocks))
                self.doubt(next((block for block in free if block and block[-1] not in self.passed), ()))
                self.risks.note_combination(clashed=True)
        self.line.update((change, True) for change in self._overlapped if change in self.line)
        self.reds = [red for red in self.reds if self._overlapped.keys().isdisjoint(red.candidate.changes)]
        self._overlaps, self._overlapped = [], {}

    def searches(self, explaining: Collection[Change]) -> list[Search]:
        """The smallest first. A red candidate that holds one of the `explaining` changes needs no search."""
        while True:
            found = self._smallest_reds(explaining)
            alone = [each.cleared[0] for each in found if not each.suspects and len(each.cleared) == 1]
            if not alone:
                return found
            self.doubt(alone)

    def _smallest_reds(self, explaining: Collection[Change]) -> list[Search]:
        passed, searches = set(self.passed), []
        for red in reversed(self.reds):
            left = [change for change in red.candidate.unlanded if change not in passed]
            if left and not any(change in explaining for change in left):
                suspects = [change for change in left if change not in self.line]
                searches.append(Search(red, suspects, [change for change in left if change in self.line]))
        smallest: list[Search] = []
        for search in sorted(searches, key=lambda each: (len(each.suspects), len(each.cleared))):
            members = {*search.suspects, *search.cleared}
            if not any(members.issuperset(each.suspects or each.cleared) for each in smallest):
                smallest.append(search)
        return smallest

    def note_passed(self, changes: tuple[Change, ...]) -> None:
        """Their tree is green, and begins with those that had passed."""
        self.passed = changes
        first = dict.fromkeys(changes, True)
        self.line = first | self.line | first

    def note_landed(self, changes: tuple[Change, ...]) -> None:
        for change in changes:
            self.moves += 1
            change.landed_as, change.is_queued = self.moves, False
            del self.changes[change.node.id], self.line[change]
        self.passed = self.passed[len(changes) :]
        self.reds = [red for red in self.reds if red.candidate.unlanded]

    def note_target_moved(self) -> None:
        self.moves += 1
        self.passed = ()

    def validate(self) -> None:
        assert tuple(self.line)[: len(self.passed)] == self.passed
        ahead: set[str] = set()
        for change in self.line:
            assert change.is_queued
            assert change in self.passed or change.node.unmet <= ahead, f"{change.node.id} lacks a blocker"
            ahead.add(change.node.id)
        assert all(change.is_queued for red in self.reds for change in red.candidate.unlanded)
