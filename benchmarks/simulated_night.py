"""A night of wrong and clashing work, played for the real scheduler on a simulated clock."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lanes.model.attempts import Check, FailedTest, Failure, Gate, Progress, Verdict, Work
from lanes.model.errors import LanesError
from lanes.model.jobs import AttemptResult, CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.plan.simulator import ROOT, Simulator
from lanes.schedule.estimates import learn
from lanes.schedule.messages import Land, Message, StartAttempt, StartCheck

RETEST_SHARE = 0.05  # of the suite's time
FLAKY_TEST = "clock"


class Faults(NamedTuple):
    wrong: float = 0.0  # the share of tasks whose first work is red by itself
    clashing: float = 0.0  # the share whose first work is red with that of the task listed before it
    flaky: float = 0.0  # the share of runs in which one test fails for no reason


class _Tree(NamedTuple):
    rivals: frozenset[str] = frozenset()  # the tasks of clashing pairs whose first work it holds
    failing: frozenset[str] = frozenset()


class Night(Simulator):
    """Each task has one test. A repair always works, and takes as long as the first pass."""

    def __init__(
        self,
        seconds: Sequence[float],
        lanes: int,
        suite_seconds: float,
        faults: Faults,
        *,
        names: bool = False,
        check_jobs: int | None = None,
        seed: int = 1,
    ) -> None:
        self.seconds = {f"t{number}": each for number, each in enumerate(seconds)}
        super().__init__(
            [(Task(id=name), Progress()) for name in self.seconds],
            Settings(check=(Check(command="suite"),) if suite_seconds else (), check_jobs=check_jobs),
            lanes=lanes,
            mix={"simulated": None},
            estimates=learn(),
            seconds=lambda task: self.seconds[task.id],
        )
        self.suites = 0
        self.passes = 0
        self.landings: list[tuple[float, str]] = []
        self._dice = random.Random(seed)
        count = len(seconds)
        wrong, clashing = round(count * faults.wrong), round(count * faults.clashing)
        chosen = self._dice.sample(range(0, count - 1, 2), wrong + clashing)
        self.wrong = {f"t{number}" for number in chosen[:wrong]}
        self.pairs = {f"t{number + 1}": f"t{number}" for number in chosen[wrong:]}
        self._rival = self.pairs | {first: second for second, first in self.pairs.items()}
        self._suite_seconds, self._names, self._flaky = suite_seconds, names, faults.flaky
        self._first_work: dict[str, str] = {}  # by attempt ID: the task
        self._trees = {ROOT: _Tree()}

    def work_seconds(self, task_id: str) -> float:
        """What the agents need for this task, with the repair that it cannot do without."""
        return self.seconds[task_id] * (2 if task_id in self.wrong or task_id in self.pairs else 1)

    def attempt(self, start: StartAttempt) -> tuple[float, AttemptResult]:
        self.passes += start.agent is not None
        if not start.progress.work:
            self._first_work[start.assignment.attempt_id] = start.task.id
        return super().attempt(start)

    def commit(self, work: Work, onto: str) -> str:
        commit, tree, name = (
            super().commit(work, onto),
            self._trees[onto],
            self._first_work.get(work.attempt_id),
        )
        if name in self.wrong or (name in self._rival and self._rival[name] in tree.rivals):
            tree = tree._replace(
                failing=tree.failing | {name if name in self.wrong else min(name, self._rival[name])}
            )
        elif name in self._rival:
            tree = tree._replace(rivals=tree.rivals | {name})
        self._trees[commit] = tree
        return commit

    def _failing(self, commit: str) -> set[str]:
        flaked = commit != ROOT and self._dice.random() < self._flaky
        return {*self._trees[commit].failing, *([FLAKY_TEST] * flaked)}

    def check(self, start: StartCheck) -> tuple[float, CheckResult]:
        retest_seconds, check = self._suite_seconds * RETEST_SHARE, start.checks[0]
        failing, seconds, again = self._failing(start.commit), 0.0, set[str]()
        if start.tests:
            failing, seconds = failing.intersection(start.tests), retest_seconds
            again = failing
        else:
            for tries_left in range(max(start.retries, self._names), -1, -1):
                self.suites, seconds = self.suites + 1, seconds + self._suite_seconds
                if failing and self._names:
                    again, seconds = failing & self._failing(start.commit), seconds + retest_seconds
                if again or not (failing and tries_left):
                    break
                failing = self._failing(start.commit)
        tests = tuple(FailedTest(name) for name in sorted(failing) if self._names)
        verdict = Verdict(gate=Gate.CHECK, sha=start.commit, passed=not failing, command=check.command)
        return seconds, CheckResult(
            job_id=start.job_id,
            failure=Failure(gate=Gate.CHECK, summary="red", check=check, tests=tests) if failing else None,
            verdicts=(
                replace(verdict, seconds=seconds, flaky=not failing and seconds > self._suite_seconds),
            ),
            reproducible=tuple(sorted(again)),
            can_retest=self._names,
        )

    def cancel(self, job_id: str) -> None:
        self.post(0, CheckResult(job_id=job_id, cancelled=True))

    def land(self, land: Land) -> tuple[float, Message]:
        if self._trees[land.new].failing:
            raise LanesError("The simulated target turned red.")
        self.landings += [(self.now, task_id) for task_id in land.task_ids]
        return super().land(land)

    def landed_between(self, begin: float, end: float) -> list[str]:
        scheduler, inbox = self.start(self._entries, {}, {}), list[Message]()
        while self.now < end:
            if self.turn(scheduler, inbox):
                raise LanesError("The simulated run ended before it was measured.")
            inbox = self.wait(scheduler)
        return [task_id for at, task_id in self.landings if begin <= at < end]
