"""Which checkers are at work, and how many may be.

Unless `check_jobs` says how many, there are as many as the cores can serve, and at most one for each lane.
The cores that a check needs are measured: its CPU time divided by its duration.
"""

from itertools import count
from typing import NamedTuple

from lanes.model.events import LaneChanged
from lanes.model.jobs import CancelJob, CheckResult
from lanes.model.workers import Worker
from lanes.schedule.messages import Outbox, StartCheck

_SHORTEST = 1.0  # A check that takes fewer seconds than this is mostly its own start.
_NEWEST_WEIGHT = 0.3


class Job(NamedTuple):
    start: StartCheck
    started_at: float


class Checkers:
    def __init__(self, out: Outbox, lanes: int, check_jobs: int | None) -> None:
        self.check_seconds = 0.0  # a moving average of what a whole check takes
        self._longest_job = 0.0  # of those that passed, in seconds, with its set-up
        self._out = out
        self._lanes = lanes
        self._check_jobs = check_jobs
        self._cores: float | None = None
        self._cores_per_check: float | None = None
        self._jobs: dict[str, Job] = {}
        self._busy: set[Worker] = set()

    def resize(self, lanes: int) -> None:
        self._lanes = lanes

    def set_cores(self, cores: float) -> None:
        self._cores = cores

    @property
    def capacity(self) -> int:
        """Until a check has been measured, each is taken to use one core."""
        if self._check_jobs or not self._cores:
            return self._check_jobs or self._lanes
        needed = 1.0 if self._cores_per_check is None else self._cores_per_check
        return self._lanes if needed * self._lanes <= self._cores else max(1, round(self._cores / needed))

    @property
    def free(self) -> int:
        return self.capacity - len(self._jobs)

    @property
    def any_checking(self) -> bool:
        return bool(self._jobs)

    def overdue_at(self, job_id: str) -> float:
        """When a job has taken so long that it probably hangs."""
        return self._jobs[job_id].started_at + 2 * (self._longest_job + _SHORTEST)

    def is_checking(self, job_id: str) -> bool:
        return job_id in self._jobs

    def free_checker(self) -> Worker:
        """The free checker with the lowest number, whose worktree is the likeliest to be set up already."""
        return next(worker for worker in map(Worker.checker, count(1)) if worker not in self._busy)

    def start(self, start: StartCheck) -> None:
        self._jobs[start.job_id] = Job(start, self._out.now)
        self._busy.add(start.worker)
        self._out.send(start)

    def cancel(self, job_id: str, *, at_once: bool = False) -> None:
        """The worker stays busy until the job has answered."""
        self._out.send(CancelJob(self._jobs[job_id].start.worker.number, job_id, at_once))

    def cancel_all(self, *, at_once: bool) -> None:
        for job_id in self._jobs:
            self.cancel(job_id, at_once=at_once)

    def finish(self, result: CheckResult) -> Job | None:
        """Frees the checker and returns its job. None for a late result, from a worker given up for lost."""
        if not (job := self._jobs.pop(result.job_id, None)):
            return None
        self._busy.remove(job.start.worker)
        self._out.send(LaneChanged(at=self._out.now, lane=job.start.worker.number, phase=None))
        if not (job.start.tests or result.failure):
            self._measure(job, result)
        return job

    def _measure(self, job: Job, result: CheckResult) -> None:
        """Learns from a whole check that passed, unless all of its verdicts were remembered."""
        if not (seconds := sum(each.seconds for each in result.verdicts)):
            return
        weight = _NEWEST_WEIGHT if self.check_seconds else 1
        self.check_seconds += (seconds - self.check_seconds) * weight
        self._longest_job = max(self._longest_job, self._out.now - job.started_at)
        # The peak counts, since a check that has to share its cores seems to need fewer.
        cores = result.cpu_seconds / max(_SHORTEST, seconds)
        self._cores_per_check = max(self._cores_per_check or 0.0, cores)

    def validate(self) -> None:
        assert sorted(self._busy) == sorted(job.start.worker for job in self._jobs.values())
