"""Tells a task's own failure from a flake, an outage and a red target.

- Flakes are counted. The more there are, the more often a task must fail before it is believed: so often that
  flakes alone would do that once in a thousand times.
- An outage, as of a database that the tests need, fails every tree. So a failure of one of the run's checks
  counts only with a control: a run of the same check that passed at about that time, on any tree.
- On a red target, a task that fails is deferred, in case another task fixes the target.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from math import inf

from msgspec.structs import replace

from lanes.model.attempts import Check, Failure, Gate, Phase, Purpose, Span, Work
from lanes.model.events import CheckFlaked
from lanes.model.jobs import CheckResult
from lanes.schedule.graph import Node
from lanes.schedule.messages import Outbox
from lanes.schedule.state import Deferred, Idle
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.candidates import Change
from lanes.schedule.verify.target import Health, Target

_REMEMBERED_PASSES = 256
_TOLERATED_MISTAKES = 0.001  # the chance that flakes alone convict a task
_MOST_EXTRA_REDS = 4
_FEWEST_RUNS = 10  # The rate of flakes is taken over at least this many, so an early one counts less.


class Blame:
    def __init__(self, out: Outbox, retries: int, states: StateMachine, tasks: Tasks, target: Target) -> None:
        self.reds_in_a_row = 0
        self._out = out
        self._retries = retries
        self._states = states
        self._tasks = tasks
        self._target = target
        self._flakes = 0
        self._greens = 0
        self._first_reds: dict[str, Span] = {}  # of presubmits, by attempt ID
        # The latest passes of each command, and under None those of the set-up.
        self._passes: defaultdict[str | None, deque[Span]] = defaultdict(
            lambda: deque(maxlen=_REMEMBERED_PASSES)
        )

    @property
    def any_flaked(self) -> bool:
        return self._flakes > 0

    @property
    def reds_needed(self) -> int:
        """How often work must fail before it is believed. With no retries allowed, once is enough."""
        if not self._retries:
            return 1
        rate = self._flakes / max(_FEWEST_RUNS, self._flakes + self._greens)
        least, most = 1 + self._retries, 1 + self._retries + _MOST_EXTRA_REDS
        return next((count for count in range(least, most) if rate**count <= _TOLERATED_MISTAKES), most)

    def expect_flakes(self) -> None:
        self._flakes = max(1, self._flakes)

    def note_result(self, result: CheckResult, started_at: float) -> None:
        """Takes in any whole check that ran to its end."""
        self.reds_in_a_row = self.reds_in_a_row + 1 if result.failure else 0
        self._greens += result.failure is None
        span = Span(Phase.CHECK, started_at, self._out.now)
        if not (result.failure and result.failure.gate is Gate.SETUP):
            self._passes[None].append(span)
        for verdict in result.verdicts:
            if verdict.flaky:
                self.note_flake(verdict.command or "", verdict.flaky_tests)
            if verdict.passed and verdict.gate is Gate.CHECK and not verdict.remembered:
                # A pass on a second try does not show that the check could pass when the first began.
                self._passes[verdict.command or ""].append(
                    replace(span, start=span.end) if verdict.flaky else span
                )

    def note_contradiction(self, failure: Failure, green: CheckResult) -> None:
        """Counts a flake, for a failure whose changes have all passed since.

        A check that reads the change is exempt, since it may rightly judge two batches differently.
        """
        check = failure.check
        ran = check and any(verdict.command == check.command for verdict in green.verdicts)
        if check and ran and failure.gate is check.gate and not check.reads_the_change:
            self.note_flake(check.command, tuple(test.id for test in failure.tests))

    def note_flake(self, command: str, tests: tuple[str, ...] = ()) -> None:
        self._flakes += 1
        self._out.send(CheckFlaked(at=self._out.now, command=command, task_id=None, tests=tests))

    def had_control(self, failure: Failure, first_red: Span, last_red: Span | None = None) -> bool:
        """Whether the check passed elsewhere between these two failures, so that no outage explains both."""
        target = self._target
        if (
            failure.gate not in (Gate.CHECK, Gate.SETUP)
            or target.health is Health.RED
            or not target.has_checks
        ):
            return True
        latest = last_red.start if last_red and self._retries else inf
        passes = self._passes[failure.check.command if failure.check else None]
        return any(first_red.start <= each.start <= latest and each.end >= first_red.end for each in passes)

    def others_checks(self, failure: Failure, suspects: Iterable[Change]) -> tuple[Check, ...]:
        """The failed check, if it is the own check of a task that has landed, and the suspects must pass it.

        They must only while it is known to pass on the target, since later work may have outdated it.
        """
        check, graph = failure.check, self._states.graph
        if not check or check not in self._target.task_checks:
            return ()
        # A task may rightly outdate the check of one that it builds on.
        return () if any(check.task_id in graph.ancestors(change.node) for change in suspects) else (check,)

    def charge(self, node: Node, failure: Failure) -> None:
        """Fails a task whose work was red by itself, or defers it if a red target may be the cause."""
        check = failure.check
        if check and check.task_id not in (None, node.id):
            failure = replace(failure, clashed_with=(str(check.task_id),))
        elif (earlier := node.progress.failure) and earlier.check == check and not failure.clashed_with:
            failure = replace(failure, clashed_with=earlier.clashed_with)
        of_the_run = check is not None and check.task_id is None
        # Only a repair that was meant to fix a red target is blamed while it stays red.
        had_to_repair = self._target.may_be_red and node.progress.purpose is Purpose.REPAIR
        if of_the_run and self._target.health is Health.RED and not had_to_repair:
            self._states.transition(node, Deferred(failure=failure))
        else:
            self._tasks.fail(node, failure)

    def presubmit_retries(self, work: Work) -> int:
        return 0 if work.attempt_id in self._first_reds else self.reds_needed - 1

    def note_presubmit_failure(
        self, node: Node, failure: Failure, work: Work, started_at: float, *, base_was_green: bool
    ) -> None:
        """Charges the task if there was a control. If not, defers it while the target is checked."""
        now = self._out.now
        last_red = Span(Phase.CHECK, started_at, now)
        if not (first_red := self._first_reds.pop(work.attempt_id, None)):
            # The check was tried several times, so its first try lies in one half, and its last in the other.
            middle = (started_at + now) / 2
            first_red, last_red = replace(last_red, end=middle), replace(last_red, start=middle)
        unsure = (
            failure.gate in (Gate.CHECK, Gate.TESTS, Gate.SETUP) and self._target.health is not Health.RED
        )
        if unsure and not (base_was_green and self.had_control(failure, first_red, last_red)):
            if base_was_green:
                self._first_reds[work.attempt_id] = Span(Phase.CHECK, started_at, now)
            self._target.request_recheck()
            self._states.transition(node, Deferred(failure=failure))
        else:
            self.charge(node, failure)

    def note_presubmit_pass(self, work: Work) -> None:
        self._first_reds.pop(work.attempt_id, None)

    def release_deferred(self) -> None:
        """Once the target is green, the deferred tasks are ready to have their work gated again."""
        if self._target.health is Health.GREEN and not self._target.needs_recheck:
            for node, _ in self._states.having(Deferred):
                self._states.transition(node, Idle())

    def fail_one_deferred(self) -> bool:
        """Call when the target is red and no task fixed it. The most urgent task then gets a repair."""
        if not (deferred := self._states.having(Deferred)):
            return False
        node, state = min(deferred, key=lambda pair: pair[0].rank)
        self._tasks.fail(node, state.failure)
        return True
