"""What 1,000 lanes would do, from the simulator, and the measured cost of the one process that drives them.

Run it from the top of the checkout: python -m benchmarks.thousand [ROW]...
"""

import time
from collections.abc import Iterator
from statistics import mean

from benchmarks.rows import Benchmark, Figure, main, scaled
from lanes.bench.measured_run import drain_scripted
from lanes.bench.scratch_repo import open_scratch_repo
from lanes.bench.workloads import Workload, board_of
from lanes.model.attempts import Check, Failure, Gate, Progress, Work
from lanes.model.errors import LanesError
from lanes.model.jobs import AttemptResult, CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.plan.simulator import Simulator
from lanes.schedule.estimates import learn
from lanes.schedule.messages import Land, Message, StartAttempt, StartCheck

CHECK_SECONDS = 300
WARM_UP = 1800


class Clashing(Simulator):
    """Every so often, a task's first work passes in its lane, and is red on any other base."""

    def __init__(
        self,
        tasks: list[Task],
        seconds: dict[str, float],
        lanes: int,
        check_seconds: float,
        one_in: int | None,
    ) -> None:
        super().__init__(
            [(task, Progress()) for task in tasks],
            Settings(check=(Check(command="suite"),) if check_seconds else (), stale_threshold=0),
            lanes=lanes,
            mix={"simulated": None},
            estimates=learn(),
            seconds=lambda task: seconds[task.id],
            check_seconds=check_seconds,
        )
        self._landed = 0
        self._culprits = {task.id for task in tasks[one_in // 2 :: one_in]} if one_in else set()
        self._green_at: dict[
            str, str | None
        ] = {}  # by a culprit's attempt: the commit of its first presubmit
        self._red: dict[str, frozenset[tuple[str, str]]] = {}  # by commit: each culprit in it, and where

    def attempt(self, start: StartAttempt) -> tuple[float, AttemptResult]:
        if start.task.id in self._culprits:
            self._culprits.remove(start.task.id)
            self._green_at[start.assignment.attempt_id] = None
        return super().attempt(start)

    def commit(self, work: Work, onto: str) -> str:
        commit, inherited = super().commit(work, onto), self._red.get(onto, frozenset())
        own = work.attempt_id in self._green_at
        self._red[commit] = inherited | {(work.attempt_id, commit)} if own else inherited
        return commit

    def check(self, start: StartCheck) -> tuple[float, CheckResult]:
        for work in start.works.values():
            if start.task and self._green_at.get(work.attempt_id, "") is None:
                self._green_at[work.attempt_id] = next(
                    commit for attempt, commit in self._red[start.commit] if attempt == work.attempt_id
                )
        if all(self._green_at[attempt] == commit for attempt, commit in self._red.get(start.commit, ())):
            return super().check(start)
        failure = Failure(gate=Gate.CHECK, summary="red as merged", check=start.checks[0])
        return CHECK_SECONDS, CheckResult(job_id=start.job_id, failure=failure)

    def land(self, land: Land) -> tuple[float, Message]:
        self._landed += len(land.task_ids) * (self.now >= WARM_UP)
        return super().land(land)

    def landed_in_an_hour(self) -> int:
        scheduler, inbox = self.start(self._entries, {}, {}), list[Message]()
        while self.now < WARM_UP + 3600:
            if self.turn(scheduler, inbox):
                raise LanesError("The simulated run ended before its hour was over.")
            inbox = self.wait(scheduler)
        return self._landed


def simulated(scale: float) -> Iterator[Figure]:
    """Simulated: tasks landed by 1,000 lanes in an hour; log-normal (median 5 min, sigma 0.7)."""
    lanes = scaled(1000, scale)
    scripted = Workload(tasks=20 * lanes, seconds=300, spread=0.7).scripted_tasks()
    seconds = {task.id: task.seconds for task in scripted}
    yield Figure("What the agents finish in an average hour", round(lanes * 3600 / mean(seconds.values())))
    for what, check_seconds, one_in in (
        ("With no check", 0, None),
        ("With a 5 min check", CHECK_SECONDS, None),
        ("With that, and 1 task in 1,000 red as merged", CHECK_SECONDS, 1000),
        ("With that, and 1 task in 100 red as merged", CHECK_SECONDS, 100),
    ):
        simulator = Clashing(board_of(scripted), seconds, lanes, check_seconds, one_in)
        began = time.process_time()
        yield Figure(what, simulator.landed_in_an_hour())
    share = (time.process_time() - began) / simulator.now
    yield Figure("The scheduler's share of one core, in that last run", share * 100, "%")


def driver(scale: float) -> Iterator[Figure]:
    """Measured: the process that drives a real run of 1,000 instant tasks and checks; 16 lanes."""
    with open_scratch_repo() as repo:
        repo.fill(100)
        drain = drain_scripted(repo, Workload(tasks=scaled(1000, scale)).scripted_tasks(), 16, "--check=true")
    landings = sorted(drain.landings.values())
    samples = [sample for sample in drain.process.samples if landings[0] < sample.at < landings[-1]]
    if len(samples) < 2:
        raise LanesError("The run was over before it was sampled twice. Use a larger --scale.")
    first, last = samples[0], samples[-1]
    seconds = (last.own_cpu_seconds - first.own_cpu_seconds) / sum(
        first.at < at <= last.at for at in landings
    )
    yield Figure("Its CPU time a task, records and landing included", seconds * 1000, " ms")
    yield Figure("Tasks an hour that would fill its one core", 3600 / seconds)


ROWS: tuple[Benchmark, ...] = (simulated, driver)

if __name__ == "__main__":
    main(*ROWS)
