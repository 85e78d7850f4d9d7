"""Decides on the last suspect of a red candidate, by exit codes alone.

It is convicted only if it was red alone on a green base, often enough to rule out a flake, and while the same
check passed elsewhere, which rules out an outage. It is tried first on the base that its agent worked on. If it
passes there it has at most lost a race, and is tried on the target once its rivals have landed.
"""

from dataclasses import dataclass
from math import inf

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

    def decide(self, search: Search, plan: Plan, *, thrifty: bool) -> None:
        """`thrifty` says that work is waiting for the checkers, so that each extra check delays it."""
        (change,) = search.suspects
        if any(change in each.changes for each in plan.whole_checks):
            return
        if change.node.unmet:
            plan.awaits_landing = True
            return
        holding = [
            red for red in self._evidence.reds if change in red.candidate.changes and self._counts(red)
        ]
        direct = [red for red in holding if self._has_one_suspect(red)]
        alone = [red for red in direct if len(red.candidate.unlanded) == 1]
        if sum(red.killed_worker for red in alone) >= _MOST_KILLED_WORKERS:
            red = next(red for red in alone if red.killed_worker)
            plan.convictions.append(Conviction(change, red, red.failure))
            return
        # A repair's failure is always tried on its own base, since a lost race must not use up the repairs.
        thrifty = thrifty and not (self._blame.any_flaked or change.node.progress.repairs)
        counted = [red for red in (holding if thrifty else direct) if not red.killed_worker]
        if self._blame.any_flaked:
            # In a larger candidate it may only have been left over as the last suspect of a flake.
            since = change.passed_at or -inf
            counted = [red for red in counted if len(red.candidate.changes) == 1 and red.ended_at > since]
        alone = [red for red in alone if red in counted]
        enough = len(counted) >= self._blame.reds_needed
        if (
            enough
            and alone
            and self._blame.had_control(
                alone[-1].failure, (counted[0].started_at, counted[0].ended_at), alone[-1].ended_at
            )
        ):
            if thrifty or not self._may_try_own_base(change, direct):
                plan.convictions.append(Conviction(change, alone[-1], alone[-1].failure))
                return
        elif search.cleared and (change.has_passed or (enough and thrifty)):
            plan.awaits_landing |= change.has_passed
            return
        if self._target.health is Health.UNKNOWN and not self._target.is_being_checked:
            self._target.request_recheck()
            return
        if counted and not self._blame.had_control(
            counted[-1].failure, (counted[0].started_at, counted[0].ended_at)
        ):
            plan.awaits_control = True
            if enough:
                return
        if plan.room:
            base = change.work.base if self._may_try_own_base(change, direct) else plan.tip
            aim = Aim.SCREEN if base == plan.tip else Aim.OWN_BASE
            plan.add(aim, [change], base=base, checks=self._blame.others_checks(search.red.failure, [change]))

    def _counts(self, red: Red) -> bool:
        base, target = red.candidate.base, self._target
        return target.was_green(base) or (target.health is Health.RED and base == target.tip)

    def _has_one_suspect(self, red: Red) -> bool:
        return sum(change not in self._evidence.line for change in red.candidate.unlanded) == 1

    def _may_try_own_base(self, change: Change, reds: list[Red]) -> bool:
        base = change.work.base
        tried = any(red.candidate.base == base and len(red.candidate.changes) == 1 for red in reds)
        return not (change.has_passed or tried) and self._target.was_green(base)

    def ask_for_control(self, plan: Plan) -> None:
        """Any other check that passes is one. If none is in sight, the target is checked."""
        hopeless = self._blame.reds_in_a_row >= _SUSPICIOUS_STREAK
        if hopeless and self._target.health is not Health.RED and self._evidence.reds:
            self._target.request_recheck()
        elif plan.awaits_control and not any(map(self._may_pass, plan.whole_checks)):
            self._target.request_recheck()

    def _may_pass(self, candidate: Candidate) -> bool:
        suspects = {change for red in self._evidence.reds for change in red.candidate.changes}
        return len(candidate.changes) > 1 or suspects.isdisjoint(candidate.changes)
