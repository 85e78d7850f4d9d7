"""Chooses the candidates for the free checkers. It changes no task, and starts nothing.

Most candidates do two jobs. They carry the line, which lands if they pass, and they screen a batch of further
changes, as large as gives even odds. A red batch is halved, or cut into more parts if checkers are free. The
line gets a check of its own only when that is overdue or costs nothing, so a search never holds it up.
"""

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
_CARRIED = 0.15  # of the part of the line that a screen carries
_LIKELY_GREEN = 0.55
_CLASH = 1.3  # of a red set of cleared changes, so that even odds take half of it
_LINE_CUTS = (0.4, EVEN_ODDS, 1.0)  # where spare checkers try a doubtful line

_OVERDUE = 3.0  # times the length of a check
_MOST_CARRIERS = 32  # With more checks at once, one clash in the line would waste them all.
_FEWEST_TO_OVERLAP = 32
_FEWEST_BLOCKS = 4


class Conditions(NamedTuple):
    now: float
    check_seconds: float
    hanging: list[Candidate]
    batch: int  # the most changes that may land on one green check
    target_is_red: bool  # Then each change is checked alone, so that the first to land is one that mends it.
    more_coming: bool
    presubmits_wait: bool
    gap: float  # Checks start this many seconds apart, so that changes gather into batches.
    last_screen_at: float


class Strategy:
    """Lives for one round."""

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
        clashing = evidence.risks.of_clashing
        risks = {change: 0.0 if together else clashing for change, together in evidence.line.items()}
        for search in searches:
            if not search.suspects:
                risks.update(dict.fromkeys(search.cleared, _CLASH / len(search.cleared)))
        self._has_clash = len(searches) > len(self._searches)
        self._line_risks = list(accumulate(risks.values()))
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
            self._carried = list(self._evidence.passed)
        thrifty = self._risk(unchecked) > _LIKELY_GREEN * (plan.room - 1) and bool(unchecked)
        for search in self._searches:
            if len(search.suspects) == 1:
                culprits.decide(search, plan, thrifty=thrifty)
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
        return sum(1 for _ in takewhile(risk.__ge__, self._line_risks))

    def _risk(self, changes: Sequence[Change]) -> float:
        line = self._evidence.line
        return sum(self._search_risks[is_repair(change)] for change in changes if change not in line)

    def _unchecked(self, plan: Plan) -> list[Change]:
        taken = {*self._line, *self.suspected, *self._retests.being_traced}
        for candidate in plan.under_way:
            if candidate.aim is Aim.SCREEN:
                taken.update(candidate.changes)
        taken.update(self._behind_a_hang)
        return by_rank(change for change in self._evidence.changes.values() if change not in taken)

    def _is_overdue(self) -> bool:
        """Other tasks may be waiting for a change's claims."""
        now, seconds = self._conditions.now, self._conditions.check_seconds
        waiting = self._line[len(self._evidence.passed) :]
        return any(
            each.node.task.locks or now - (each.cleared_at or now) > _OVERDUE * seconds for each in waiting
        )

    def _must_wait(self, plan: Plan, until: float) -> bool:
        if self._conditions.now >= until or not (self._conditions.more_coming and plan.whole_checks):
            return False
        plan.wake_by(until)
        return True

    def _screen(self, unchecked: list[Change], plan: Plan) -> None:
        if plan.room <= 1 and self._retests.being_traced:
            return  # Reruns are short, and the next candidate is better for their answer.
        for change in [change for change in unchecked if change.apart][: plan.room]:
            plan.add(
                Aim.SCREEN, [*self._carried, *self._evidence.with_blockers([change], set(self._carried))]
            )
        unchecked = [change for change in unchecked if not change.apart]
        while unchecked and plan.room:
            budget = min(EVEN_ODDS, max(_LIKELY_GREEN, self._risk(unchecked) / plan.room))
            risks = accumulate(self._risk((change,)) for change in unchecked[: self._conditions.batch])
            size = max(1, sum(1 for _ in takewhile(budget.__ge__, risks)))
            batch, unchecked = unchecked[:size], unchecked[size:]
            awaited = any(each.node.task.locks or self._evidence.has_dependents(each) for each in batch)
            if not (unchecked or awaited) and self._must_wait(
                plan, self._conditions.last_screen_at + self._conditions.gap
            ):
                return
            ahead = self._ahead(plan, _LIKELY_GREEN - self._risk(batch))
            plan.add(Aim.SCREEN, [*ahead, *self._evidence.with_blockers(batch, set(ahead))])

    def _ahead(self, plan: Plan, budget: float) -> list[Change]:
        """What a new batch goes on top of: the line, and all that is being checked if that is little risk."""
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
        """One part is always being checked. Checkers that have nothing else to do take the others."""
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
        passed, carried = len(self._evidence.passed), self._line_within(_CARRIED)
        if passed == len(self._line):
            return
        even = max(passed + 1, self._line_within(EVEN_ODDS))
        stops = {even, carried} if carried - passed >= even - carried else {even}
        if plan.room > len(_LINE_CUTS):
            stops.update(map(self._line_within, _LINE_CUTS))
        if any(each.aim is Aim.OVERLAP for each in plan.under_way):
            stops = {self._line_within(0.0)}
        covering = list(self._covering(plan))
        for stop in sorted(stops):
            while plan.room and (reach := self._reach(covering)) < stop:
                # The next screen may well carry it.
                due = (self._line[reach].cleared_at or 0.0) + 2 * self._conditions.gap
                if may_wait and self._must_wait(plan, due):
                    return
                end = min(stop, reach + self._conditions.batch)
                plan.add(Aim.CONFIRM, self._line[:end])
                covering.append((end, end))

    def _covering(self, plan: Plan) -> Iterator[tuple[int, int]]:
        """For each candidate that is likely to land: its length, and how much of the line it begins with."""
        evidence, risk = self._evidence, self._evidence.risks.of_failing
        greens = [green.candidate for green in self._greens]
        for candidate in (
            *greens,
            *(each for each in plan.under_way if each.aim in (Aim.SCREEN, Aim.CONFIRM)),
        ):
            changes = candidate.unlanded
            shared = sum(
                1 for _ in takewhile(lambda pair: pair[0] is pair[1], zip(changes, self._line, strict=False))
            )
            others = changes[shared:]
            hopeful = all(each.is_queued and each not in self.suspected for each in others)
            likely = sum(each not in evidence.line for each in others) * risk <= _LIKELY_GREEN
            if evidence.is_current(candidate) and hopeful and likely and not (others and candidate in greens):
                yield len(changes), shared

    def _reach(self, covering: list[tuple[int, int]]) -> int:
        reach = len(self._evidence.passed)
        for length, shared in sorted(covering):
            if length - reach <= self._conditions.batch:
                reach = max(reach, shared)
        return reach

    def _overlap(self, plan: Plan) -> None:
        """A long line with several clashes is cut into blocks, and every pair of blocks is checked at once.

        Cutting it at one place after another would find only one clash in each round.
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
    """Whether a whole check can no longer land or teach anything. Each `doubtful` set is red, or hangs."""
    left = [change for change in candidate.unlanded if change not in evidence.passed]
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


def _parts(changes: list[Change], most: int) -> list[list[Change]]:
    count = min(most, len(changes))
    return [changes[len(changes) * at // count : len(changes) * (at + 1) // count] for at in range(count)]
