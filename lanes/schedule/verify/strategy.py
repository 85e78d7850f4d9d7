"""Chooses the candidates for the free checkers. It changes no task, and starts nothing.

Most candidates are screens, which do two jobs. They *carry* the line, that is, begin with it, so that it
lands if they pass. On top of it they have a batch of unchecked changes, at most as large as gives even odds
of passing. So a run with few failures pays one check for many tasks, and one with many has small batches.

In each round the free checkers are given out in this order:

1. Retests, which are short.
2. Checks of a last suspect by itself, which `Culprits` asks for.
3. A check of the line alone, if the line has a clash, is overdue, or keeps a suspect waiting.
4. One part of each red candidate's suspects. If that is green they are cleared, and if it is red it is a
   smaller red candidate. Either way the search narrows.
5. Overlaps, for a long line with several clashes.
6. Screens of the unchecked changes.
7. With checkers still to spare: the other parts of the suspects, and then the line alone.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations, takewhile
from math import ceil, isqrt
from typing import NamedTuple

from lanes.schedule.verify.blame import Blame
from lanes.schedule.verify.candidates import Aim, Candidate, Change, Green, by_rank
from lanes.schedule.verify.culprits import Culprits
from lanes.schedule.verify.evidence import Evidence, Search
from lanes.schedule.verify.plan import Plan
from lanes.schedule.verify.retests import Retests
from lanes.schedule.verify.risk import EVEN_ODDS, is_repair

# These are risks, as risk.py defines them.
_CARRIED = 0.15  # A screen carries as much of the line as stays within this.
_LIKELY_GREEN = 0.55  # A candidate within this is expected to pass.
_CLASH = 1.3  # This is shared among cleared changes that are red together, so even odds take half of them.
_LINE_CUTS = (0.4, EVEN_ODDS, 1.0)  # Spare checkers check the line up to each of these.

_OVERDUE = 3.0  # A cleared change is overdue after this many times the length of a check.
_MOST_CARRIERS = 32  # With more checks at once, one clash in the line would waste them all.
_FEWEST_TO_OVERLAP = 32
_FEWEST_BLOCKS = 4


class Conditions(NamedTuple):
    now: float
    check_seconds: float
    hanging: list[Candidate]  # screens that have taken so long that they probably hang
    batch: int  # the most changes that may land on one green check
    target_is_red: bool  # Then each change is checked alone, so that the first to land is one that fixes it.
    more_coming: bool  # Some work is on its way to the queue.
    presubmits_wait: bool
    gap: float  # Checks start this many seconds apart, so that changes gather into batches.
    last_screen_at: float


class Strategy:
    """Makes the choices of one round. The queue builds a new one for each."""

    def __init__(
        self,
        evidence: Evidence,
        retests: Retests,
        blame: Blame,
        searches: list[Search],
        greens: list[Green],
        conditions: Conditions,
    ) -> None:
        self._evidence = evidence
        self._retests = retests
        self._blame = blame
        self._greens = greens
        self._conditions = conditions
        self._searches = [search for search in searches if search.suspects]
        self._line = list(evidence.line)
        # A cleared change is a risk only if it has not been checked together with those ahead of it.
        clashing = evidence.risks.of_clashing
        risks = {change: 0.0 if together else clashing for change, together in evidence.line.items()}
        for search in searches:
            if not search.suspects:
                risks.update(dict.fromkeys(search.cleared, _CLASH / len(search.cleared)))
        self._has_clash = len(searches) > len(self._searches)
        self._line_risks = list(accumulate(risks.values()))  # of the line up to each of its changes
        self._carried = self._line[: self._line_within(_CARRIED)]
        self._search_risks = evidence.risks.of_a_search(len(self._searches))
        suspects = (change for search in self._searches for change in search.suspects)
        self.suspected = set(evidence.with_dependents((*suspects, *retests.accused)))
        # A dependent would bring along the change that may hang, and its check would be cancelled as futile.
        hanging = (change for each in conditions.hanging for change in each.changes)
        unproven = (change for change in hanging if change.is_queued and change not in evidence.line)
        self._behind_a_hang = set(evidence.with_dependents(unproven))

    def fill(self, plan: Plan, culprits: Culprits) -> None:
        self._choose(plan, culprits)
        culprits.ask_for_control(plan)

    def _choose(self, plan: Plan, culprits: Culprits) -> None:
        self._retests.plan(plan)
        unchecked = self._unchecked(plan)
        screens = sum(each.aim in (Aim.SCREEN, Aim.OVERLAP) for each in plan.under_way)
        if min(plan.room, screens + self._risk(unchecked) / _LIKELY_GREEN) > _MOST_CARRIERS:
            self._carried = list(self._evidence.landable)
        # Checks are scarce if the unchecked work would not fit once a suspect has taken a checker.
        save_checks = self._risk(unchecked) > _LIKELY_GREEN * (plan.room - 1) and bool(unchecked)
        for search in self._searches:
            if len(search.suspects) == 1:
                culprits.decide(search, plan, save_checks=save_checks)
        if plan.convictions or not plan.room:
            return
        if plan.awaits_landing or self._has_clash or self._is_overdue():
            self._confirm(plan)
        for search in self._searches:
            if len(search.suspects) > 1:
                self._split(search, plan, only_if_spare=False)
        self._overlap(plan)
        self._screen(unchecked, plan)
        for search in self._searches:
            if len(search.suspects) > 1:
                self._split(search, plan, only_if_spare=True)
        confirming = any(each.aim is Aim.CONFIRM for each in plan.under_way)
        if not (confirming and self._conditions.presubmits_wait):
            self._confirm(plan, may_wait=True)

    def _line_within(self, risk: float) -> int:
        """How many changes from the start of the line stay within this risk."""
        return bisect_right(self._line_risks, risk)

    def _risk(self, changes: Sequence[Change]) -> float:
        line = self._evidence.line
        return sum(self._search_risks[is_repair(change)] for change in changes if change not in line)

    def _unchecked(self, plan: Plan) -> list[Change]:
        """The changes that are not cleared, suspected or being checked, the most urgent first."""
        taken = {*self._line, *self.suspected, *self._retests.being_traced}
        for candidate in plan.under_way:
            if candidate.aim is Aim.SCREEN:
                taken.update(candidate.changes)
        taken.update(self._behind_a_hang)
        return by_rank(change for change in self._evidence.changes.values() if change not in taken)

    def _is_overdue(self) -> bool:
        """Whether a cleared change has waited long, or holds a lock that other tasks may be waiting for."""
        now, seconds = self._conditions.now, self._conditions.check_seconds
        waiting = self._line[len(self._evidence.landable) :]
        return any(
            each.node.task.locks or now - (each.cleared_at or now) > _OVERDUE * seconds for each in waiting
        )

    def _must_wait(self, plan: Plan, until: float) -> bool:
        """Whether to put a check off, so that more work can join it. If so, the plan gets a time to wake."""
        if self._conditions.now >= until or not (self._conditions.more_coming and plan.whole_checks):
            return False
        plan.wake_by(until)
        return True

    def _screen(self, unchecked: list[Change], plan: Plan) -> None:
        """Starts batches of the unchecked changes. The last may wait to grow, if no task waits for it."""
        if plan.room <= 1 and self._retests.being_traced:
            return  # Reruns are short, and the next candidate is better for their answer.
        for change in [change for change in unchecked if change.apart][: plan.room]:
            plan.add(
                Aim.SCREEN, [*self._carried, *self._evidence.with_blockers([change], set(self._carried))]
            )
        unchecked = [change for change in unchecked if not change.apart]
        while unchecked and plan.room:
            size = self._batch_size(unchecked, plan.room)
            batch, unchecked = unchecked[:size], unchecked[size:]
            awaited = any(each.node.task.locks or self._evidence.has_dependents(each) for each in batch)
            due = self._conditions.last_screen_at + self._conditions.gap
            if not (unchecked or awaited) and self._must_wait(plan, due):
                return
            ahead = self._ahead(plan, _LIKELY_GREEN - self._risk(batch))
            plan.add(Aim.SCREEN, [*ahead, *self._evidence.with_blockers(batch, set(ahead))])

    def _batch_size(self, unchecked: list[Change], room: int) -> int:
        """A batch is likely to pass, or has up to even odds if the checkers are too few for that."""
        budget = min(EVEN_ODDS, max(_LIKELY_GREEN, self._risk(unchecked) / room))
        risks = accumulate(self._risk((change,)) for change in unchecked[: self._conditions.batch])
        return max(1, sum(1 for _ in takewhile(lambda risk: risk <= budget, risks)))

    def _ahead(self, plan: Plan, budget: float) -> list[Change]:
        """The changes that a new batch goes on top of.

        Those are the carried part of the line and, if their risk is within `budget`, the changes that other
        checks are still screening. If all goes well, the batch can then land right after those, with no
        further check.
        """
        evidence, carried = self._evidence, self._carried
        screens = [each.changes for each in plan.under_way if each.aim is Aim.SCREEN]
        hanging = {change for each in self._conditions.hanging for change in each.changes}
        unwanted = self.suspected | hanging
        longest_first = sorted([*screens, self._retests.being_traced], key=len, reverse=True)
        unproven = dict.fromkeys(
            change
            for changes in longest_first
            for change in changes
            if change.is_queued
            and change not in evidence.line
            and change not in unwanted
            and not change.apart
        )
        too_risky = self._conditions.target_is_red or self._risk(list(unproven)) > budget
        if too_risky or len(carried) < len(self._line):
            return carried
        present = {*carried, *unproven}
        is_whole = all(evidence.changes[name] in present for each in unproven for name in each.node.unmet)
        return [*carried, *unproven] if is_whole else carried

    def _split(self, search: Search, plan: Plan, *, only_if_spare: bool) -> None:
        """Checks a part of a red candidate's suspects, on top of the line.

        The first call of a round makes sure that one part is being checked: half of the suspects, or fewer if
        there are checkers for more parts. The second, `only_if_spare`, shares the rest among the checkers
        that have nothing else to do.
        """
        busy = {change for each in plan.whole_checks for change in each.changes} | self._behind_a_hang
        free = [change for change in search.suspects if change not in busy]
        if not (free and plan.room) or (len(free) < len(search.suspects) and not only_if_spare):
            return
        check = search.red.failure.check
        owners = [change for change in free if check and check.task_id == change.node.id]
        if owners and owners[0] is not search.suspects[-1]:
            parts = [owners]  # A task's own check is most likely to fail by that task's fault.
        elif only_if_spare:
            parts = _parts(free, plan.room)
        else:
            parts = [owners or free[: max(1, len(free) // max(2, plan.room // len(self._searches)))]]
        for part in parts:
            rest = self._evidence.with_blockers(part, set(self._carried))
            if set(rest).issuperset(search.suspects):  # It builds on all the others.
                if only_if_spare:
                    continue
                rest = self._evidence.with_blockers(free[: len(free) // 2], set(self._carried))
            checks = self._blame.others_checks(search.red.failure, rest)
            plan.add(Aim.SCREEN, [*self._carried, *rest], checks=checks)

    def _confirm(self, plan: Plan, *, may_wait: bool = False) -> None:
        """Checks the line with no batch on top, so that it can land.

        The check ends where the line's risk reaches even odds, which halves a line that has a clash. Spare
        checkers try other lengths too. No check starts for a length that the candidates under way are likely
        to land anyway, and none adds more than `batch` changes to what those would land.
        """
        landable, carried = len(self._evidence.landable), self._line_within(_CARRIED)
        if landable == len(self._line):
            return
        even = max(landable + 1, self._line_within(EVEN_ODDS))
        # The safe start of the line gets a check too, if it is at least half of the stretch.
        lengths = {even, carried} if carried - landable >= even - carried else {even}
        if plan.room > len(_LINE_CUTS):
            lengths.update(map(self._line_within, _LINE_CUTS))
        if any(each.aim is Aim.OVERLAP for each in plan.under_way):
            lengths = {self._line_within(0.0)}
        covering = list(self._covering(plan))
        for length in sorted(lengths):
            while plan.room and (reach := self._reach(covering)) < length:
                # The next screen may well carry it.
                due = (self._line[reach].cleared_at or 0.0) + 2 * self._conditions.gap
                if may_wait and self._must_wait(plan, due):
                    return
                end = min(length, reach + self._conditions.batch)
                plan.add(Aim.CONFIRM, self._line[:end])
                covering.append((end, end))

    def _covering(self, plan: Plan) -> Iterator[tuple[int, int]]:
        """For each candidate that is likely to land: its length, and how much of the line it begins with."""
        evidence, risk = self._evidence, self._evidence.risks.of_failing
        greens = [green.candidate for green in self._greens]
        running = [each for each in plan.under_way if each.aim in (Aim.SCREEN, Aim.CONFIRM)]
        for candidate in (*greens, *running):
            changes = candidate.unlanded
            shared = _shared_start(changes, self._line)
            others = changes[shared:]
            hopeful = all(each.is_queued and each not in self.suspected for each in others)
            likely = sum(each not in evidence.line for each in others) * risk <= _LIKELY_GREEN
            if evidence.is_current(candidate) and hopeful and likely and not (others and candidate in greens):
                yield len(changes), shared

    def _reach(self, covering: list[tuple[int, int]]) -> int:
        """How much of the line will be landable if all of the `covering` candidates pass."""
        reach = len(self._evidence.landable)
        for length, shared in sorted(covering):
            if length - reach <= self._conditions.batch:
                reach = max(reach, shared)
        return reach

    def _overlap(self, plan: Plan) -> None:
        """Looks for all the clashes of a long line in one round, when there are many checkers.

        The risky part of the line is cut into blocks. Every block, and every pair of blocks, is checked at
        once, so each clash between two changes turns one of those red. Halving the line would find only one
        clash in each round. `Evidence.end_overlaps` reads the verdicts.
        """
        sure = self._line_within(0.0)
        rest = self._line[sure:]
        if len(rest) < _FEWEST_TO_OVERLAP or self._line_risks[-1] < 1:
            return
        count = min(isqrt(plan.room), ceil(4 * self._line_risks[-1]), len(rest))
        if count < _FEWEST_BLOCKS or any(each.aim is Aim.OVERLAP for each in plan.under_way):
            return
        blocks, ahead = [tuple(part) for part in _parts(rest, count)], self._line[:sure]
        present = set(ahead)
        for some in (*combinations(blocks, 1), *combinations(blocks, 2)):
            changes = self._evidence.with_blockers((each for block in some for each in block), present)
            plan.add(Aim.OVERLAP, [*ahead, *changes], blocks=some)


def is_futile(candidate: Candidate, evidence: Evidence, doubtful: list[set[Change]]) -> bool:
    """Whether a whole check that is under way can no longer land or teach anything, and should be cancelled.

    Each `doubtful` set of changes is known to be red or to hang, so a candidate with all of them and more
    will be too. A change that has left the queue spoils the verdict, unless retests traced its failure: then
    the verdict may still show what else fails.
    """
    left = [change for change in candidate.unlanded if change not in evidence.landable]
    unknown = [change for change in left if change.is_queued and change not in evidence.line]
    gone = [change for change in left if not change.is_queued]
    if not left or any(not change.broke for change in gone):
        return True
    if candidate.aim is Aim.OVERLAP:
        return False
    if not unknown:
        return bool(gone) or not evidence.is_current(candidate)
    members = set(unknown)
    return any(changes and members > changes for changes in doubtful)


def _shared_start(one: Sequence[Change], other: Sequence[Change]) -> int:
    """How many changes the two begin with alike."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a is not b)
    return next(differing, min(len(one), len(other)))


def _parts(changes: list[Change], most: int) -> list[list[Change]]:
    count = min(most, len(changes))
    return [changes[len(changes) * at // count : len(changes) * (at + 1) // count] for at in range(count)]
