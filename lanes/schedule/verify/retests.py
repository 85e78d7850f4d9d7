"""Finds culprits by running only the tests that failed.

Each failed test is traced through the commits of its red candidate to the first at which it fails. All tests
are traced at once, so one whole check shows every culprit, and clears the other changes. An accused change is
convicted if its tests pass on a base and fail with that change alone on top. The base is the one that its
agent worked on. If it passes there, it may clash with a change ahead of it, and is tried on the target once
those have landed. Whenever a rerun gives no clear answer, the candidate is searched by exit codes.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from lanes.model.attempts import Failure
from lanes.model.jobs import CheckResult
from lanes.schedule.verify.blame import Blame
from lanes.schedule.verify.candidates import Aim, Candidate, Change, Conviction, Red
from lanes.schedule.verify.evidence import Evidence
from lanes.schedule.verify.plan import Plan
from lanes.schedule.verify.target import Target

_MOST_CUTS = 7  # of one stretch at once, since each checker needs a worktree and its set-up
_MOST_ACQUITTALS = 2


@dataclass(eq=False)
class _Trace:
    red: Red
    # By test: how many of the candidate's changes it is known to pass with, and to fail with.
    bounds: dict[str, tuple[int, int]]


@dataclass(eq=False)
class _Trial:
    change: Change
    red: Red
    base: str | None = None  # None until it can begin
    controlled: bool = False  # Its tests pass on the base.
    failures: list[Failure] = field(default_factory=list)  # of the reruns with the change on top
    tests: list[str] = field(default_factory=list)


class Retests:
    def __init__(self, evidence: Evidence, target: Target, blame: Blame) -> None:
        self._evidence = evidence
        self._target = target
        self._blame = blame
        self._traces: list[_Trace] = []
        self._trials: dict[Change, _Trial] = {}
        self._jobs: dict[Candidate, _Trace | _Trial] = {}
        self._acquittals: defaultdict[str, int] = defaultdict(int)  # by attempt ID
        self._failing_by_themselves: set[str] = set()

    @property
    def accused(self) -> dict[Change, _Trial]:
        return self._trials

    @property
    def being_traced(self) -> list[Change]:
        return [change for trace in self._traces for change in trace.red.candidate.changes]

    def begin(self, red: Red) -> bool:
        """Says whether reruns can explain it."""
        tests, changes = red.result.reproducible, red.candidate.changes
        if not (tests and red.failure.check) or self._failing_by_themselves.intersection(tests):
            return False
        self._traces.append(_Trace(red, dict.fromkeys(tests, (0, len(changes)))))
        return True

    def forget(self) -> None:
        for change in list(self._trials):
            self.acquit(change)
        self._traces, self._failing_by_themselves = [], set()

    def remove(self, change: Change) -> None:
        self._trials.pop(change, None)

    def acquit(self, change: Change) -> None:
        if self._trials.pop(change, None):
            change.broke.clear()
            self._acquittals[change.work.attempt_id] += 1

    def is_needed(self, candidate: Candidate) -> bool:
        owner = self._jobs[candidate]
        return owner in self._traces if isinstance(owner, _Trace) else self._trials.get(owner.change) is owner

    def answered(self, candidate: Candidate, result: CheckResult | None, now: float) -> None:
        """`result` is None for a rerun that was called off."""
        needed, owner = self.is_needed(candidate), self._jobs.pop(candidate)
        if not (needed and result):
            return
        if result.failure and not result.reproducible:
            self._give_up(owner)
        elif isinstance(owner, _Trace):
            cut = len(candidate.changes)
            for test in owner.bounds.keys() & candidate.tests:
                low, high = owner.bounds[test]
                if low < cut < high:
                    owner.bounds[test] = (low, cut) if test in result.reproducible else (cut, high)
        elif candidate.base == owner.base:
            self._hear(owner, candidate, result, now)

    def _hear(self, trial: _Trial, candidate: Candidate, result: CheckResult, now: float) -> None:
        change = trial.change
        if not candidate.changes and result.failure:
            self._failing_by_themselves.update(result.reproducible)
            self._target.request_recheck()
            self._give_up(trial)
        elif not candidate.changes:
            trial.controlled = True
        elif result.failure:
            trial.failures.append(result.failure)
        elif self._is_on_own_base(trial):
            self._evidence.note_pass([change], now)
            self._trials[change] = _Trial(change, trial.red)
        else:
            self.acquit(change)

    def _is_on_own_base(self, trial: _Trial) -> bool:
        return trial.base == trial.change.work.base and not trial.change.has_passed

    def _give_up(self, owner: _Trace | _Trial) -> None:
        if isinstance(owner, _Trace):
            self._traces.remove(owner)
        else:
            self.acquit(owner.change)
        self._evidence.note_red(owner.red)

    def conclude(self, now: float) -> None:
        """Accuses the changes that tests have been traced to. A finished trace clears all of its others."""
        for trace in list(self._traces):
            changes = trace.red.candidate.changes
            found = [(changes[low], test) for test, (low, high) in trace.bounds.items() if high == low + 1]
            if any(self._acquittals[change.work.attempt_id] >= _MOST_ACQUITTALS for change, _ in found):
                self._give_up(trace)
                continue
            for change, test in found:
                del trace.bounds[test]
                if change.is_queued and change not in self._evidence.passed:
                    change.broke.add(test)
                    self._trials.setdefault(change, _Trial(change, trace.red))
                    self._evidence.doubt([change])
            for change in changes:
                for test in change.broke:
                    trace.bounds.pop(test, None)
            if not trace.bounds:
                self._traces.remove(trace)
                self._clear_the_rest(trace.red.candidate, now)

    def _clear_the_rest(self, candidate: Candidate, now: float) -> None:
        evidence = self._evidence
        doubtful = {*self._trials, *(each for red in evidence.reds for each in red.candidate.changes)}
        rest = [change for change in candidate.changes if change not in doubtful]
        evidence.clear(rest, now, together=evidence.holds_the_line(candidate))

    def plan(self, plan: Plan) -> None:
        for trial in self._trials.values():
            self._try(trial, plan)
        taken: set[str] = set()  # Candidates that overlap often fail for one reason, so the first finds it.
        for trace in self._traces:
            self._cut(trace, taken, plan)
            taken.update(trace.bounds)

    def _cut(self, trace: _Trace, taken: set[str], plan: Plan) -> None:
        candidate = trace.red.candidate
        running = {test for job, owner in self._jobs.items() if owner is trace for test in job.tests}
        stretches: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
        for test, bounds in trace.bounds.items():
            if test not in taken and test not in running:
                stretches[bounds].append(test)
        for (low, high), tests in stretches.items():
            # A cleared change is seldom the culprit, so cuts go just before the others, or after the last.
            likely = [at for at in range(low, high) if candidate.changes[at].cleared_at is None]
            places = [at for at in likely if at > low] or [at + 1 for at in likely] or range(low + 1, high)
            count = min(len(places), _MOST_CUTS, max(plan.checkers // len(stretches), min(plan.checkers, 1)))
            for number in range(1, count + 1):
                cut = places[(len(places) + 1) * number // (count + 1) - 1]
                self._rerun(trace, plan, candidate.base, candidate.changes[:cut], tests)

    def _try(self, trial: _Trial, plan: Plan) -> None:
        change = trial.change
        failed_enough = len(trial.failures) >= self._blame.reds_needed
        if trial.controlled and failed_enough:
            # The rerun's own failure is told, since the whole check's log also has those of other changes.
            failure = replace(trial.failures[-1], check=trial.red.failure.check)
            plan.convictions.append(Conviction(change, trial.red, failure))
            return
        if not trial.base:
            on_own_base = not change.has_passed and self._target.was_green(change.work.base)
            if change.node.unmet or (not on_own_base and self._has_rivals_ahead(trial)):
                plan.await_landing()
                return
            trial.base, trial.tests = change.work.base if on_own_base else plan.tip, sorted(change.broke)
        running = {job.changes for job, owner in self._jobs.items() if owner is trial}
        # The control goes first, so that an outage cannot end between the two and pass for a proof.
        for changes, answered in (((), trial.controlled), ((change,), failed_enough)):
            if plan.checkers > 0 and not answered and changes not in running:
                self._rerun(trial, plan, trial.base, changes, trial.tests)

    def _has_rivals_ahead(self, trial: _Trial) -> bool:
        changes = trial.red.candidate.changes
        return any(each in self._evidence.line for each in changes[: changes.index(trial.change)]) or any(
            trace.red is trial.red for trace in self._traces
        )

    def _rerun(
        self, owner: _Trace | _Trial, plan: Plan, base: str, changes: tuple[Change, ...], tests: list[str]
    ) -> None:
        check = owner.red.failure.check
        assert check
        self._jobs[plan.add(Aim.RETEST, changes, base=base, checks=(check,), tests=tuple(tests))] = owner
