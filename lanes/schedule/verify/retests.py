"""Finds culprits by running only the tests that failed, which is much quicker than a whole check.

First comes a *trace*, which is a bisection. A red candidate has one commit for each change. Each failed test
is rerun on those commits until the first at which it fails is found, and that change is *accused*. All tests
are traced at once. They then run again without the accused changes, in case one test has several culprits.
When they pass, the other changes are cleared.

Each accused change then gets a *trial*. It is convicted if its tests pass on a base, and keep failing with
that change alone on top. The base is the one that its agent worked on. If it passes there, it may clash with
a change ahead of it, and is tried on the target once those have landed. If it passes there too, it is
*acquitted*, and stays in the queue.

Whenever a rerun gives no clear answer, the red candidate goes to `Evidence`, for a search by exit codes.
"""

from collections import Counter, defaultdict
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
_MOST_ACQUITTALS = 2  # of one change. After that, exit codes decide on it.


@dataclass(eq=False)
class _Trace:
    red: Red
    base: str
    changes: tuple[Change, ...]
    # By test, (low, high): it passes with the first `low` changes, and fails with the first `high`.
    # Until it has been seen to fail with all of them, `high` is one more than their number.
    bounds: dict[str, tuple[int, int]]
    masked: set[str] = field(default_factory=set)  # tests whose culprit may hide another behind it


@dataclass(eq=False)
class _Trial:
    change: Change
    red: Red
    base: str | None = None  # None until it can begin
    tests: list[str] = field(default_factory=list)
    control_passed: bool = False  # Its tests pass on the base.
    failures: list[Failure] = field(default_factory=list)  # of the reruns with the change on top


class Retests:
    def __init__(self, evidence: Evidence, target: Target, blame: Blame) -> None:
        self._evidence = evidence
        self._target = target
        self._blame = blame
        self._traces: list[_Trace] = []
        self._trials: dict[Change, _Trial] = {}
        self._jobs: dict[Candidate, _Trace | _Trial] = {}
        self._acquittals: Counter[str] = Counter()  # by attempt ID
        self._failing_on_base: set[str] = set()

    @property
    def accused(self) -> dict[Change, _Trial]:
        return self._trials

    @property
    def being_traced(self) -> list[Change]:
        return [change for trace in self._traces for change in trace.changes]

    def begin(self, red: Red) -> bool:
        """Starts a trace of the red candidate. Returns False if reruns cannot explain its failure."""
        tests, base, changes = red.result.reproducible, red.candidate.base, red.candidate.changes
        if not (tests and red.failure.check) or self._failing_on_base.intersection(tests):
            return False
        self._traces.append(_Trace(red, base, changes, dict.fromkeys(tests, (0, len(changes)))))
        return True

    def forget(self) -> None:
        for change in list(self._trials):
            self.acquit(change)
        self._traces, self._failing_on_base = [], set()

    def remove(self, change: Change) -> None:
        self._trials.pop(change, None)

    def acquit(self, change: Change) -> None:
        if self._trials.pop(change, None):
            change.broke.clear()
            self._acquittals[change.work.attempt_id] += 1

    def is_needed(self, candidate: Candidate) -> bool:
        owner = self._jobs[candidate]
        return owner in self._traces if isinstance(owner, _Trace) else self._trials.get(owner.change) is owner

    def conflicted(self, candidate: Candidate) -> None:
        """A retest's changes do not merge without the accused ones, so whole checks take over its trace."""
        if (trace := self._jobs[candidate]) in self._traces:
            self._traces.remove(trace)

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
        else:
            self._take_trial_result(owner, candidate, result, now)

    def _take_trial_result(
        self, trial: _Trial, candidate: Candidate, result: CheckResult, now: float
    ) -> None:
        """A candidate with no changes is the control. Any other has the accused change alone."""
        change, red = trial.change, trial.red
        if not candidate.changes and result.failure:
            self._failing_on_base.update(result.reproducible)
            self._target.request_recheck()
            self._give_up(trial)
        elif not candidate.changes:
            trial.control_passed = True
        elif result.failure:
            trial.failures.append(result.failure)
        elif trial.failures or (red.candidate.base, red.candidate.changes) == (trial.base, (change,)):
            # The same tree has failed and passed.
            assert red.failure.check
            self._blame.note_flake(red.failure.check.command, candidate.tests)
            self.acquit(change)
        elif trial.base == change.work.base and not change.has_passed:
            # It passes where its agent left it, so a new trial follows on the target.
            self._evidence.note_pass([change], now)
            self._trials[change] = _Trial(change, red)
        else:
            self.acquit(change)

    def _give_up(self, owner: _Trace | _Trial) -> None:
        if isinstance(owner, _Trace):
            self._traces.remove(owner)
        else:
            self.acquit(owner.change)
        self._evidence.note_red(owner.red)

    def conclude(self, now: float) -> None:
        for trace in list(self._traces):
            self._accuse(trace)
            if trace in self._traces and not trace.bounds:
                self._finish(trace, now)

    def _accuse(self, trace: _Trace) -> None:
        """Ends the bisection of each test that has come down to one change, or passes with them all."""
        for test, (low, high) in list(trace.bounds.items()):
            if low == len(trace.changes):
                del trace.bounds[test]
            elif high == low + 1:
                change = trace.changes[low]
                if self._acquittals[change.work.attempt_id] >= _MOST_ACQUITTALS:
                    self._give_up(trace)
                    return
                if change.is_queued and change not in self._evidence.landable:
                    change.broke.add(test)
                    self._trials.setdefault(change, _Trial(change, trace.red))
                    self._evidence.take_out_of_line([change])
                else:
                    del trace.bounds[test]
        for change in trace.changes:
            for test in change.broke & trace.bounds.keys():
                del trace.bounds[test]
                if change is not trace.changes[-1]:
                    trace.masked.add(test)

    def _finish(self, trace: _Trace, now: float) -> None:
        """Traces the masked tests again without the accused changes, or else clears the other changes."""
        evidence, at = self._evidence, self._traces.index(trace)
        accused = set(evidence.with_dependents(self._trials))
        rest = tuple(change for change in trace.changes if change.is_queued and change not in accused)
        if trace.masked and any(change not in evidence.landable for change in rest):
            bounds = dict.fromkeys(sorted(trace.masked), (0, len(rest) + 1))
            self._traces[at] = _Trace(trace.red, self._target.tip, rest, bounds)
            return
        del self._traces[at]
        doubtful = {change for red in evidence.reds for change in red.candidate.changes}
        together = evidence.contains_line(trace.red.candidate)
        evidence.clear((change for change in rest if change not in doubtful), now, together=together)

    def plan(self, plan: Plan) -> None:
        taken: set[str] = set()  # Candidates that overlap often fail for one reason, so the first finds it.
        for trace in self._traces:
            self._plan_cuts(trace, taken, plan)
            taken.update(trace.bounds)
        for trial in self._trials.values():
            self._plan_trial(trial, plan)

    def _plan_cuts(self, trace: _Trace, taken: set[str], plan: Plan) -> None:
        """Plans the next step of the bisection, for the tests that no earlier trace has `taken`.

        Tests with the same bounds share their reruns. The free checkers are divided among these stretches,
        and a stretch that gets several is cut at evenly spaced places.
        """
        changes = trace.changes
        running = {test for job, owner in self._jobs.items() if owner is trace for test in job.tests}
        stretches: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
        for test, bounds in trace.bounds.items():
            if test not in taken and test not in running and bounds[1] - bounds[0] > 1:
                stretches[bounds].append(test)
        for (low, high), tests in stretches.items():
            places = [len(changes)] if high > len(changes) else _places_to_cut(changes, low, high)
            count = min(len(places), _MOST_CUTS, max(plan.checkers // len(stretches), min(plan.checkers, 1)))
            for number in range(1, count + 1):
                cut = places[(len(places) + 1) * number // (count + 1) - 1]
                self._rerun(trace, plan, trace.base, changes[:cut], tests)

    def _plan_trial(self, trial: _Trial, plan: Plan) -> None:
        """Convicts the change if the reruns suffice, and otherwise plans the next one."""
        change = trial.change
        # Reruns are cheap, so a test has to fail once more often than a whole check would.
        if trial.control_passed and len(trial.failures) > self._blame.reds_needed:
            # The repair is shown the rerun's failure, since the whole check's log has other changes' too.
            failure = replace(trial.failures[-1], check=trial.red.failure.check)
            plan.convictions.append(Conviction(change, trial.red, failure, trial.base))
            return
        if not trial.base:
            on_own_base = not change.has_passed and self._target.was_green(change.work.base)
            if change.node.unmet or (not on_own_base and self._has_rivals_ahead(trial)):
                plan.await_landing()
                return
            trial.base, trial.tests = change.work.base if on_own_base else plan.tip, sorted(change.broke)
        if plan.checkers > 0 and trial not in self._jobs.values():
            # The control lies between two failures, so that no outage explains them both.
            is_control = bool(trial.failures) and not trial.control_passed
            self._rerun(trial, plan, trial.base, () if is_control else (change,), trial.tests)

    def _has_rivals_ahead(self, trial: _Trial) -> bool:
        """Whether a change ahead of the accused in its red candidate is cleared, or may be about to be."""
        changes = trial.red.candidate.changes
        cleared = any(each in self._evidence.line for each in changes[: changes.index(trial.change)])
        return cleared or any(trace.red is trial.red for trace in self._traces)

    def _rerun(
        self, owner: _Trace | _Trial, plan: Plan, base: str, changes: tuple[Change, ...], tests: list[str]
    ) -> None:
        check = owner.red.failure.check
        assert check
        self._jobs[plan.add(Aim.RETEST, changes, base=base, checks=(check,), tests=tuple(tests))] = owner


def _places_to_cut(changes: tuple[Change, ...], low: int, high: int) -> list[int]:
    """A cleared change is seldom the culprit, so cuts go just before the others, or after the only one."""
    likely = [at for at in range(low, high) if changes[at].cleared_at is None]
    return [at for at in likely if at > low] or [at + 1 for at in likely] or list(range(low + 1, high))
