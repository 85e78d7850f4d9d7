"""Decides on the last suspect of a red candidate, by exit codes alone.

A search ends with one suspect, but that may only be left over from a flake or an outage. So it is convicted
only if all of this holds:

- It was red as the only unlanded change, on a base whose own verdict is known.
- It was red often enough to rule out a flake.
- The same check passed elsewhere meanwhile, which rules out an outage.

Until then it is checked alone, first on the base that its agent worked on. If it passes there it has at most
lost a race, and is checked on the target once its rivals have landed.
"""

from dataclasses import dataclass
from math import inf

from lanes.model.attempts import Gate
from lanes.schedule.verify.blame import Blame
from lanes.schedule.verify.candidates import Aim, Candidate, Change, Conviction, Red
from lanes.schedule.verify.evidence import Evidence, Search
from lanes.schedule.verify.plan import Plan
from lanes.schedule.verify.target import Health, Target

_MOST_KILLED_WORKERS = 3
_SUSPICIOUS_STREAK = 8  # red checks in a row, after which the target itself is checked


@dataclass(eq=False)
class Culprits:
    _evidence: Evidence
    _target: Target
    _blame: Blame

    def decide(self, search: Search, plan: Plan, *, save_checks: bool) -> None:
        """Convicts the one suspect of the search, or plans what is still needed for that.

        `save_checks` says that other work is waiting for the checkers. The failure of the suspect's batch
        then counts as one of its own, and a failure on the target need not be repeated on its own base.
        """
        (change,) = search.suspects
        if any(change in each.changes for each in plan.whole_checks):
            return
        if change.node.unmet:
            plan.await_landing()
            return
        reds = [
            red
            for red in self._evidence.reds
            if change in red.candidate.changes and self._target.is_known(red.candidate.base)
        ]
        killing = [red for red in reds if red.killed_worker and _is_alone(red)]
        if len(killing) >= _MOST_KILLED_WORKERS:
            plan.convictions.append(Conviction(change, killing[-1], killing[-1].failure, None))
            return
        # Saving checks could use up a repair on a flake, a lost race or a merge that kept both sides.
        if self._blame.any_flaked or change.node.progress.repairs or change.kept_both:
            save_checks = False
        against = self._against(change, reds, save_checks=save_checks)
        enough = len(against) >= self._blame.reds_needed
        last = next(filter(_is_alone, reversed(against)), None)
        on_own_base = not change.has_passed and self._target.was_green(change.work.base)
        has_rivals = len(search.red.candidate.unlanded) > 1
        if enough and last and self._blame.had_control(last.failure, against[0].span, last.span):
            if save_checks or not on_own_base or any(_is_on_own_base(red, change) for red in reds):
                parent = last.candidate.parent_of(change)
                if not change.has_passed and any(_is_on_own_base(red, change) for red in against):
                    parent = change.work.base
                plan.convictions.append(Conviction(change, last, last.failure, parent))
                return
        elif has_rivals and change.has_passed:
            plan.await_landing()
            return
        elif has_rivals and enough and save_checks:
            return  # Once its rivals have landed, it is the only unlanded change of that red candidate.
        self._check_alone(search, plan, against, on_own_base=on_own_base)

    def _check_alone(self, search: Search, plan: Plan, against: list[Red], *, on_own_base: bool) -> None:
        """Plans a check of the suspect by itself, unless it has to wait for the target or a control."""
        (change,) = search.suspects
        if self._target.health is Health.UNKNOWN and not self._target.is_being_checked:
            self._target.request_recheck()
            return
        if against and not self._blame.had_control(against[-1].failure, against[0].span):
            plan.await_control()
            if (check := against[-1].failure.check) and check.paths:
                self._target.request_recheck()  # Other candidates may never run this check.
            if len(against) >= self._blame.reds_needed:
                return
        if plan.room:
            base = change.work.base if on_own_base else plan.tip
            checks = self._blame.others_checks(search.red.failure, [change]) if base == plan.tip else ()
            plan.add(Aim.SCREEN if base == plan.tip else Aim.OWN_BASE, [change], base=base, checks=checks)

    def _against(self, change: Change, reds: list[Red], *, save_checks: bool) -> list[Red]:
        """The red candidates that count as this change's failures."""
        reds = [red for red in reds if not red.killed_worker and (_is_about_the_tree(red) or _is_alone(red))]
        if self._blame.any_flaked:
            # In a larger candidate, it may only have been left over as the last suspect of a flake.
            since = -inf if change.passed_at is None else change.passed_at
            return [red for red in reds if len(red.candidate.changes) == 1 and red.span.end > since]
        if save_checks:
            # Another change that is red alone explains each candidate that holds it.
            alone = (red for red in self._evidence.reds if _is_alone(red) and not red.killed_worker)
            others = {each for red in alone for each in red.candidate.unlanded} - {change}
            return [red for red in reds if others.isdisjoint(red.candidate.changes)]
        line = self._evidence.line
        return [red for red in reds if sum(each not in line for each in red.candidate.unlanded) == 1]

    def ask_for_control(self, plan: Plan) -> None:
        """Has the target checked if no other check can be the control, or after many reds in a row."""
        streak = self._blame.reds_in_a_row >= _SUSPICIOUS_STREAK and self._target.health is not Health.RED
        none_in_sight = plan.awaits_control and not any(map(self._may_pass, plan.whole_checks))
        if none_in_sight or (streak and self._evidence.reds):
            self._target.request_recheck()

    def _may_pass(self, candidate: Candidate) -> bool:
        suspects = {change for red in self._evidence.reds for change in red.candidate.changes}
        return len(candidate.changes) > 1 or suspects.isdisjoint(candidate.changes)


def _is_alone(red: Red) -> bool:
    """Whether only one change can be behind this failure."""
    return len(red.candidate.unlanded if _is_about_the_tree(red) else red.candidate.changes) == 1


def _is_about_the_tree(red: Red) -> bool:
    """Whether the verdict depends on the files alone, and not also on which tasks were in the batch."""
    check = red.failure.check
    return red.failure.gate is Gate.CHECK and check is not None and not check.reads_the_change


def _is_on_own_base(red: Red, change: Change) -> bool:
    return red.candidate.base == change.work.base and len(red.candidate.changes) == 1
