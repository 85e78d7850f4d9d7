"""Which lanes are free, and which workers are running a check."""

from itertools import count

from lanes.model.events import LaneChanged
from lanes.model.jobs import CancelJob
from lanes.model.workers import Role, Worker
from lanes.schedule.messages import Outbox, StartCheck


class Workers:
    def __init__(self, out: Outbox, lanes: int, check_jobs: int | None) -> None:
        self._out = out
        self._lanes = lanes
        self._check_jobs = check_jobs
        self._open: dict[int, frozenset[str] | None] = {}  # by lane: the agents that it can run; None is all
        self._held: set[int] = set()  # by a task
        self._free: set[int] = set()
        self._checks: dict[str, StartCheck] = {}
        self._checking: set[Worker] = set()
        self._reserved_checks = 0

    @property
    def any_open(self) -> bool:
        return any(lane <= self._lanes for lane in self._open)

    def is_open(self, lane: int) -> bool:
        return lane in self._open

    def open(self, lane: int, agents: frozenset[str] | None) -> None:
        self._open[lane] = agents
        self._update_free(lane)

    def close(self, lane: int) -> None:
        self._open.pop(lane, None)
        self._update_free(lane)

    def resize(self, lanes: int) -> None:
        self._lanes = lanes
        for lane in self._open:
            self._update_free(lane)

    @property
    def free_lanes(self) -> int:
        return len(self._free)

    def free_lane(self, agent: str | None, preferred: int | None = None) -> int | None:
        fitting = [
            lane
            for lane in self._free
            if agent is None or (agents := self._open[lane]) is None or agent in agents
        ]
        return preferred if preferred in fitting else min(fitting, default=None)

    def occupy(self, lane: int) -> None:
        self._held.add(lane)
        self._free.discard(lane)

    def vacate(self, lane: int) -> None:
        self._held.remove(lane)
        self._update_free(lane)
        self._show_idle(Worker.lane(lane))

    def _is_free(self, lane: int) -> bool:
        usable = lane in self._open and lane <= self._lanes
        return usable and lane not in self._held and Worker.lane(lane) not in self._checking

    def _update_free(self, lane: int) -> None:
        if self._is_free(lane):
            self._free.add(lane)
        else:
            self._free.discard(lane)

    def _show_idle(self, worker: Worker) -> None:
        self._out.send(LaneChanged(at=self._out.now, lane=worker.number, phase=None))

    @property
    def any_checking(self) -> bool:
        return bool(self._checks)

    def is_checking(self, job_id: str) -> bool:
        return job_id in self._checks

    def free_checks(self, *, spare_one: bool = False) -> int:
        """How many more may start. `spare_one` leaves room for a task in a chain, where delays add up."""
        most = self._check_jobs or self._lanes
        spared = 1 if spare_one and most > 2 else 0
        return most - len(self._checks) - self._reserved_checks - spared

    def reserve_checks(self, change: int) -> None:
        self._reserved_checks += change

    def free_checker(self) -> Worker:
        return next(worker for worker in map(Worker.checker, count(1)) if worker not in self._checking)

    def start_check(self, start: StartCheck) -> None:
        self._checks[start.job_id] = start
        self._checking.add(start.worker)
        if start.worker.role is Role.LANE:
            self._free.discard(start.worker.ordinal)
        self._out.send(start)

    def cancel_check(self, job_id: str, *, at_once: bool = False) -> None:
        """The worker stays busy until the job has answered."""
        self._out.send(CancelJob(self._checks[job_id].worker.number, job_id, at_once))

    def cancel_checks(self, *, at_once: bool) -> None:
        for job_id in self._checks:
            self.cancel_check(job_id, at_once=at_once)

    def finish_check(self, job_id: str) -> StartCheck | None:
        """The command that started it. None for a late result, from a worker that was given up for lost."""
        if not (start := self._checks.pop(job_id, None)):
            return None
        worker = start.worker
        self._checking.remove(worker)
        if worker.role is Role.LANE:
            self._update_free(worker.ordinal)
        if worker.role is Role.CHECKER or worker.ordinal not in self._held:
            self._show_idle(worker)
        return start

    def validate(self, held_lanes: list[int], reserved_checks: int) -> None:
        assert sorted(held_lanes) == sorted(self._held), "a lane is held twice, or by nobody"
        assert self._free == set(filter(self._is_free, self._open))
        assert sorted(self._checking) == sorted(start.worker for start in self._checks.values())
        assert self._reserved_checks == reserved_checks
