"""What the verdicts so far have proved of the changes in the queue.

A change that was in a green candidate is cleared, and joins the line. That is not yet enough to land, since
the target may have moved, and changes that were cleared by different candidates may clash. The start of the
line becomes landable when it has been green as a whole, on the target as it is.

A red candidate is kept until one of its changes is taken out of the queue, or a green candidate has all of
its changes. Its suspects are those of its changes that are not cleared, so every green verdict narrows them
down. If it has no suspect left, then some of its changes clash.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from lanes.schedule.graph import Graph
from lanes.schedule.verify.candidates import Aim, Candidate, Change, Red, by_rank
from lanes.schedule.verify.risk import Risks


class Search(NamedTuple):
    """A red candidate that no smaller one explains, with those of its changes that are not yet landable."""

    red: Red
    suspects: list[Change]
    cleared: list[Change]


class Evidence:
    def __init__(self, graph: Graph) -> None:
        self.changes: dict[str, Change] = {}  # by task ID
        # In the order of landing. True if the change has been checked together with those ahead of it.
        self.line: dict[Change, bool] = {}
        self.landable: tuple[Change, ...] = ()  # the start of the line, whose tree is green and may land
        self.reds: list[Red] = []
        self.risks = Risks()
        self.moves = 0  # of the target: one for each change that landed, and each commit of somebody else's
        self._graph = graph
        self._overlaps: list[Candidate] = []  # those that were red, in this round
        self._overlapped: dict[Change, None] = {}

    def is_current(self, candidate: Candidate) -> bool:
        """Whether the candidate has all that is on the target: only its own changes have landed since."""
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
        """Also forgets the red candidates that had the change, since it may be why they were red."""
        change.is_queued = False
        del self.changes[change.node.id]
        self.line.pop(change, None)
        if change in self.landable:
            self.landable = ()
        self.reds = [red for red in self.reds if change not in red.candidate.changes]

    def clear(self, changes: Iterable[Change], now: float, *, together: bool) -> None:
        """Puts at the end of the line each of the changes whose blockers are in it.

        `together` says that they were checked with the whole line, so that they cannot clash with it.
        """
        for change in (each for each in changes if each.is_queued):
            if change in self.line:
                self.line[change] |= together
            elif all(self.changes[name] in self.line for name in change.node.unmet):
                if change.cleared_at is None:
                    self.risks.note_outcome(change, failed=False)
                if not together:
                    self.risks.note_combination(clashed=False)
                change.cleared_at, self.line[change] = now, together

    def take_out_of_line(self, changes: Iterable[Change]) -> None:
        """The changes, and all that builds on them, are no longer cleared. Landable ones stay."""
        for change in self.with_dependents(changes):
            if change not in self.landable:
                self.line.pop(change, None)

    def set_apart(self, change: Change) -> None:
        change.apart = True

    def contains_line(self, candidate: Candidate) -> bool:
        """Whether the candidate has the target as it is, and every change of the line."""
        return self.is_current(candidate) and self.line.keys() <= set(candidate.changes)

    def note_pass(self, changes: Iterable[Change], now: float) -> None:
        for change in changes:
            change.passed_at = now

    def note_green(self, candidate: Candidate, now: float) -> list[Red]:
        """Clears its changes. Drops and returns the red candidates all of whose changes it has."""
        self.note_pass(candidate.changes, now)
        if candidate.aim is Aim.OWN_BASE:
            return []
        self.clear(candidate.changes, now, together=self.contains_line(candidate))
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
        """Keeps the verdict, unless all of its changes have landed, or one was taken out meanwhile."""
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
        """Concludes from a finished round of overlaps, which `Strategy._overlap` explains.

        Each block that was red by itself leaves the line, and then the later block of each red pair that is
        still whole. Their changes will be screened again. The blocks that stay have passed in pairs, so they
        count as checked together.
        """
        if not self._overlapped:
            return
        for candidate in sorted(self._overlaps, key=lambda each: len(each.blocks)):
            if all(change in self.line for change in candidate.unlanded):
                for block in reversed(candidate.blocks):
                    in_line = [change for change in block if change in self.line]
                    if in_line and in_line[-1] not in self.landable:
                        self.take_out_of_line(in_line)
                        break
                self.risks.note_combination(clashed=True)
        self.line.update((change, True) for change in self._overlapped if change in self.line)
        self.reds = [red for red in self.reds if self._overlapped.keys().isdisjoint(red.candidate.changes)]
        self._overlaps, self._overlapped = [], {}

    def searches(self, accused: Collection[Change]) -> list[Search]:
        """The red candidates that still need an explanation, those with the fewest suspects first.

        One that has an `accused` change is left to the retests. If one has no suspects and a single cleared
        change, that change clashes with what is landable or has landed. It leaves the line, and so becomes
        the suspect.
        """
        while True:
            found = self._smallest_reds(accused)
            alone = [each.cleared[0] for each in found if not each.suspects and len(each.cleared) == 1]
            if not alone:
                return found
            self.take_out_of_line(alone)

    def _smallest_reds(self, accused: Collection[Change]) -> list[Search]:
        """Leaves out each red candidate that has all the possible culprits of a smaller one."""
        landable, searches = set(self.landable), []
        for red in reversed(self.reds):
            left = [change for change in red.candidate.unlanded if change not in landable]
            if left and not any(change in accused for change in left):
                suspects = [change for change in left if change not in self.line]
                searches.append(Search(red, suspects, [change for change in left if change in self.line]))
        smallest: list[Search] = []
        for search in sorted(searches, key=lambda each: (len(each.suspects), len(each.cleared))):
            members = {*search.suspects, *search.cleared}
            if not any(members.issuperset(each.suspects or each.cleared) for each in smallest):
                smallest.append(search)
        return smallest

    def set_landable(self, changes: tuple[Change, ...]) -> None:
        """Moves the changes to the front of the line. They begin with those that were landable before."""
        self.landable = changes
        front = dict.fromkeys(changes, True)
        self.line = front | self.line | front  # The first `front` sets the order, and the second the values.

    def note_landed(self, changes: tuple[Change, ...]) -> None:
        for change in changes:
            self.moves += 1
            change.landed_as, change.is_queued = self.moves, False
            del self.changes[change.node.id], self.line[change]
        self.landable = self.landable[len(changes) :]
        self.reds = [red for red in self.reds if red.candidate.unlanded]

    def note_target_moved(self) -> None:
        self.moves += 1
        self.landable = ()

    def validate(self) -> None:
        assert tuple(self.line)[: len(self.landable)] == self.landable
        ahead: set[str] = set()
        for change in self.line:
            assert change.is_queued
            assert change in self.landable or change.node.unmet <= ahead, f"{change.node.id} lacks a blocker"
            ahead.add(change.node.id)
        assert all(change.is_queued for red in self.reds for change in red.candidate.unlanded)
