"""The free lanes, and the workers that check."""

from collections.abc import Callable
from itertools import count

from lanes.model.events import FIRST_CHECKER, LaneChanged
from lanes.model.jobs import CancelJob, CheckResult
from lanes.schedule.messages import Outbox, StartCheck


class Slots:
    def __init__(self, out: Outbox, lanes: int, check_jobs: int | None) -> None:
        self._out = out
        self._limit = lanes
        self._check_jobs = check_jobs
        self._open: dict[int, frozenset[str] | None] = {}
        self._busy: set[int] = set()
        self._free: set[int] = set()
        self._reserved = 0
        self._checkers: set[int] = set()  # those at work, with the lanes that stand in for one
        self.chain_is_running = False
        self._checks: dict[str, tuple[int, Callable[[CheckResult], None]]] = {}

    @property
    def any_open(self) -> bool:
        return any(lane <= self._limit for lane in self._open)

    def open(self, lane: int, agents: frozenset[str] | None) -> None:
        self._open[lane] = agents
        self._review(lane)

    def close(self, lane: int) -> None:
        self._open.pop(lane, None)
        self._review(lane)

    def resize(self, lanes: int) -> None:
        self._limit = lanes
        for lane in self._open:
            self._review(lane)

    def free_lane(self, agent: str | None, preferred: int | None = None) -> int | None:
        fitting = [
            lane
            for lane in self._free
            if agent is None or (agents := self._open[lane]) is None or agent in agents
        ]
        return preferred if preferred in fitting else min(fitting, default=None)

    def is_open(self, lane: int) -> bool:
        return lane in self._open

    def occupy(self, lane: int) -> None:
        self._busy.add(lane)
        self._free.discard(lane)

    def vacate(self, lane: int) -> None:
        self._busy.remove(lane)
        self._review(lane)
        self._out.send(LaneChanged(at=self._out.now, lane=lane, phase=None))

    def _review(self, lane: int) -> None:
        if lane in self._open and lane <= self._limit and lane not in self._busy:
            self._free.add(lane)
        else:
            self._free.discard(lane)

    @property
    def checking(self) -> bool:
        return bool(self._checks)

    @property
    def free_checks(self) -> int:
        return (self._check_jobs or self._limit) - len(self._checks) - self._reserved

    @property
    def spare_checks(self) -> int:
        """The free ones, less one for an attempt in a chain, where delays add up."""
        return self.free_checks - (self.chain_is_running and (self._check_jobs or self._limit) > 2)

    @property
    def free_lanes(self) -> int:
        return len(self._free)

    def reserve_check(self, change: int) -> None:
        self._reserved += change

    def take_checker(self, *, borrowed: bool = False) -> int:
        candidates = sorted(self._free) if borrowed else count(FIRST_CHECKER)
        checker = next(number for number in candidates if number not in self._busy)
        self.occupy(checker)
        self._checkers.add(checker)
        return checker

    def start_check(self, command: StartCheck, then: Callable[[CheckResult], None]) -> None:
        self._checks[command.job_id] = command.lane, then
        self._out.send(command)

    def cancel_check(self, job_id: str, *, at_once: bool = False) -> None:
        if job_id in self._checks:
            self._out.send(CancelJob(self._checks[job_id][0], job_id, at_once))

    def cancel_checks(self, *, at_once: bool) -> None:
        for job_id in self._checks:
            self.cancel_check(job_id, at_once=at_once)

    def finish_check(self, result: CheckResult) -> None:
        if result.job_id in self._checks:
            lane, then = self._checks.pop(result.job_id)
            if lane in self._checkers:
                self._checkers.remove(lane)
                self.vacate(lane)
            then(result)
