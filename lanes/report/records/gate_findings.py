"""What a run's gates found that a person should know, folded from its events."""

from collections import Counter

from lanes.model.attempts import Attempt, FailedTest, Gate, Outcome, Verdict

_TESTS_A_TASK = 3


class GateFindings:
    def __init__(self, checks: tuple[str, ...]) -> None:
        self.flaky_tests: Counter[str] = Counter()
        self.known_failures: dict[str | None, int] = {}  # by command
        self.known_tests: dict[str | None, tuple[str, ...]] = {}  # by command: the first of them
        self.worth_a_look: dict[str, tuple[str, ...]] = {}  # by task ID
        self.failed_tests: dict[str, tuple[FailedTest, ...]] = {}  # the first, of each task's last attempt
        self._checks = checks

    def add_verdict(self, verdict: Verdict) -> None:
        if verdict.passed and verdict.command in self._checks and not (verdict.remembered or verdict.retest):
            self.known_failures[verdict.command] = verdict.known_failures
            self.known_tests[verdict.command] = verdict.known_tests

    def add_attempt(self, attempt: Attempt) -> None:
        self.failed_tests.pop(attempt.task_id, None)
        if attempt.failure and attempt.failure.tests:
            self.failed_tests[attempt.task_id] = attempt.failure.tests[:_TESTS_A_TASK]
        self.worth_a_look.pop(attempt.task_id, None)
        is_done = attempt.outcome in (Outcome.LANDED, Outcome.BRANCHED, Outcome.PROPOSED)
        # Saved work may meet a gate again, and then only the last verdict counts.
        last = {(each.gate, each.command): each for each in attempt.gates if not each.remembered}
        # A file that an ignore rule left out may well be why a task failed.
        shown = (each for each in last.values() if each.passed and (is_done or each.gate is Gate.IGNORED))
        if remarks := dict.fromkeys(text for each in shown for text in each.remarks):
            self.worth_a_look[attempt.task_id] = tuple(remarks)
