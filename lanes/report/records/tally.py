"""Folds a run's events into its status. No event costs more on a larger board."""

from collections import Counter, deque
from itertools import islice

from msgspec import UNSET, Struct
from msgspec.structs import asdict, replace

from lanes.model import events
from lanes.model.attempts import Outcome
from lanes.model.overview import Overview
from lanes.model.tasks import DoneHow, Status
from lanes.model.text import one_line
from lanes.model.workers import Role, role_of
from lanes.report.limits import LimitTimes
from lanes.report.records.gate_findings import GateFindings
from lanes.report.records.status import AgentStatus, DoneTask, LaneStatus, QueueStatus, RunStatus, moment

_MOST_NAMED = 100
_LAST_DONE = 10


class Spend(Struct):
    total_cost_usd: float | None = None
    estimated_cost_usd: float = 0.0  # the part of it that was worked out from tokens
    unknown_cost_passes: int = 0

    def add(self, cost_usd: float | None, estimated: float) -> None:
        if cost_usd is None:
            self.unknown_cost_passes += 1
        else:
            self.total_cost_usd = round((self.total_cost_usd or 0) + cost_usd, 9)
            self.estimated_cost_usd = round(self.estimated_cost_usd + estimated, 9)


class Tally:
    def __init__(self, started: events.RunStarted) -> None:
        self.started = started
        self.finished: events.RunFinished | None = None
        self.counts = dict.fromkeys(Status, 0) | started.counts
        self.spend = Spend()
        self.spend_by_agent: dict[str, Spend] = {}
        self.attempts = 0
        self.parallelism = started.lanes
        self.parked: dict[str, str] = {}
        self._asking: set[str] = set()  # the tasks whose last attempt ended in a question
        self.findings = GateFindings(started.checks)
        self._limit_times = LimitTimes(started.extra_check_settings)
        self._adjusted = events.RunAdjusted(at=started.at, lanes=started.lanes, paused=False, stopping=None)
        self._tip = started.base
        self._done: Counter[DoneHow] = Counter()
        self._last_done: deque[DoneTask] = deque(maxlen=_LAST_DONE)
        self._working: dict[int, LaneStatus] = {}
        self._titles: dict[str, str] = {}  # of the tasks in progress
        self._agents = dict.fromkeys(started.agents, AgentStatus())
        self._queue = QueueStatus()
        self._flaky: dict[str, None] = {}
        self._latest = started.at
        self._past_work = 0.0  # lane-seconds, of the jobs that have ended
        self._past_capacity = 0.0  # lane-seconds, up to the last adjustment
        self._waiting_since: dict[str, float] = {}  # by task ID: work that has left its lane
        self._last_wait = 0.0  # of the work that landed last

    def add(self, event: events.Event) -> None:
        self._limit_times.spend(event.at - self._latest, short_of_lanes=self.counts[Status.TODO] > 0)
        self._latest = event.at
        match event:
            case events.LaneChanged():
                self._move_lane(event)
            case events.AgentActed(lane=lane) if lane in self._working:
                self._working[lane] = replace(self._working[lane], action=one_line(event.action, 200))
            case events.TaskChanged():
                self._move_task(event)
            case events.AttemptStarted(attempt=attempt):
                self.attempts += 1
                self._asking.discard(attempt.task_id)
                title = self._titles[attempt.task_id] = one_line(event.title, 200)
                lane_status = self._occupy(attempt.lane, attempt.task_id, event.at)
                self._working[attempt.lane] = replace(
                    lane_status, title=title, agent=attempt.agent, purpose=attempt.purpose, action=None
                )
            case events.AgentFinished(attempt=attempt):
                self._waiting_since[attempt.task_id] = event.at
            case events.AttemptFinished(attempt=attempt):
                self.findings.add_attempt(attempt)
                if attempt.outcome is Outcome.QUESTION:
                    self._asking.add(attempt.task_id)
                since = self._waiting_since.pop(attempt.task_id, None)
                if since and attempt.outcome is Outcome.LANDED:
                    self._last_wait = event.at - since
            case events.GateFinished(lane=worker):
                self.findings.add_verdict(event.verdict)
                self._limit_times.tests_are_named |= event.verdict.test_count > 0
                if worker and role_of(worker) is Role.CHECKER:
                    self._vacate(worker, event.at)
            case events.LimitChanged():
                self._limit_times.latest = event
            case events.Spent():
                for spend in (self.spend, self.spend_by_agent.setdefault(event.agent, Spend())):
                    spend.add(event.cost_usd, event.estimated_cost_usd)
            case events.QueueChanged():
                self._queue = QueueStatus(event.tasks, event.checking, event.batch, event.awaiting_judge)
            case events.TargetAdvanced():
                self._tip = event.new
            case events.AgentChanged():
                until = moment(event.until) if event.until else None
                self._agents[event.agent] = AgentStatus(
                    state=event.state, cap=event.cap, until=until, reason=event.reason
                )
            case events.CheckFlaked():
                self.findings.flaky_tests.update(event.tests)
                self._flaky[event.command] = None
            case events.RunAdjusted():
                self._past_capacity = self.capacity()
                self._adjusted, self.parallelism = event, event.lanes
            case events.RunFinished():
                self.finished = event
                for lane in list(self._working):
                    self._vacate(lane, event.at)
            case _:
                pass

    def _move_task(self, event: events.TaskChanged) -> None:
        if event.previous:
            self.counts[event.previous] -= 1
        self.counts[event.status] += 1
        if event.status is not Status.IN_PROGRESS:
            self._titles.pop(event.task_id, None)
        if event.status is not Status.PARKED:
            self.parked.pop(event.task_id, None)
        elif event.previous:
            self.parked[event.task_id] = event.reason or "parked"
        if event.status is Status.DONE and event.previous not in (None, Status.DONE):
            self._done[event.done_how or DoneHow.MARKED] += 1
            title = one_line(event.title, 200)
            self._last_done.append(DoneTask(event.task_id, title, event.done_how, event.commit))

    def _move_lane(self, event: events.LaneChanged) -> None:
        if event.phase is None:
            self._vacate(event.lane, event.at)
        else:
            lane = self._occupy(event.lane, event.task_id, event.at)
            self._working[event.lane] = replace(lane, phase=event.phase, agent=event.agent or lane.agent)

    def _occupy(self, lane: int, task_id: str | None, at: float) -> LaneStatus:
        current = self._working.get(lane)
        if current and current.task_id == task_id:
            return current
        self._vacate(lane, at)
        return LaneStatus(lane=lane, task_id=task_id, title=self._titles.get(task_id or ""), since=moment(at))

    def _vacate(self, lane: int, at: float) -> None:
        if left := self._working.pop(lane, None):
            self._past_work += _worked(left, at)

    def capacity(self) -> float:
        """The lane-seconds that the run has had."""
        return self._past_capacity + (self._latest - self._adjusted.at) * self.parallelism

    @property
    def utilisation(self) -> float | None:
        """The share of the lanes' time that went to jobs which have ended."""
        capacity = self.capacity()
        return round(min(1.0, self._past_work / capacity), 3) if capacity > 0 else None

    def _seconds_left(self) -> float | None:
        """Estimates the time left from this run's own lane time per task.

        The work left is that time for each unfinished task, less what the running jobs have had. It is spread
        over as many lanes as have been busy on average, but over no more lanes than there are tasks left.
        Work that waits to land needs no lane. The last task is taken to wait as long as the latest one did.
        """
        ended = self._done.total() + len(self.parked)
        if self.finished or self._adjusted.paused or self._adjusted.stopping:
            return None
        if not ended or self._past_work <= 0:
            return None
        waiting = len(self._waiting_since)
        left = self.counts[Status.TODO] + self.counts[Status.IN_PROGRESS] - waiting
        begun = sum(_worked(lane, self._latest) for lane in self._working.values())
        busy = self.parallelism * (self._past_work + begun) / max(self.capacity(), 1e-9)
        work_left = max(0.0, left * self._past_work / (ended + waiting) - begun)
        return work_left / min(busy, max(left, 1)) + self._last_wait

    def status(self) -> RunStatus:
        started, finished, findings = self.started, self.finished, self.findings
        needs_person = finished.needs_person if finished else self.parked
        # The tasks that this run parked come first, because the others only wait for them.
        named = {
            name: needs_person[name] for name in islice(self.parked, _MOST_NAMED) if name in needs_person
        }
        parked = tuple(named)
        others = (item for item in needs_person.items() if item[0] not in self.parked)
        named.update(islice(others, _MOST_NAMED - len(named)))
        numbers = sorted({*range(1, self.parallelism + 1), *self._working})
        left = self._seconds_left()
        failed = finished and finished.exit_code == 1
        return RunStatus(
            run_id=started.run_id,
            state="completed" if finished else "running",
            exit_code=finished.exit_code if finished else None,
            stop_reason=finished.stop_reason if finished else None,
            detail=finished.detail if finished else "",
            error=finished.detail or finished.stop_reason.value if finished and failed else UNSET,
            pid=started.pid,
            started_at=moment(started.at),
            updated_at=moment(self._latest),
            finished_at=moment(finished.at) if finished else None,
            estimated_finish_at=None if left is None else moment(self._latest + left),
            target=started.target,
            base=started.base,
            tip=self._tip,
            executor=started.executor,
            checks=started.checks,
            parallelism=self.parallelism,
            paused=self._adjusted.paused,
            stopping=self._adjusted.stopping,
            counts=dict(self.counts),
            done=dict(self._done),
            last_done=tuple(self._last_done),
            attempts=self.attempts,
            total_cost_usd=self.spend.total_cost_usd,
            estimated_cost_usd=self.spend.estimated_cost_usd,
            unknown_cost_passes=self.spend.unknown_cost_passes,
            lanes=tuple(self._working.get(number) or LaneStatus(lane=number) for number in numbers),
            agents=dict(self._agents),
            queue=self._queue,
            flaky_checks=tuple(self._flaky),
            needs_person=named,
            needs_person_count=len(needs_person),
            parked=parked,
            parked_earlier=finished.parked_earlier if finished else (),
            rerun=started.rerun,
            on_request=started.on_request,
            limits=self._limit_times.limits(short_of_lanes=self.counts[Status.TODO] > 0),
            flaky_tests=dict(findings.flaky_tests.most_common(_MOST_NAMED)),
            known_failures=sum(findings.known_failures.values()),
            known_tests=tuple(test for tests in findings.known_tests.values() for test in tests),
            failed_tests={name: tests for name in parked if (tests := findings.failed_tests.get(name))},
            worth_a_look=dict(islice(findings.worth_a_look.items(), _MOST_NAMED)),
            worth_a_look_count=len(findings.worth_a_look),
            in_review=dict(islice(finished.in_review.items(), _MOST_NAMED)) if finished else {},
            in_review_count=len(finished.in_review) if finished else 0,
            parked_count=len(self.parked),
            questions=sum(name in self.parked for name in self._asking),
            **asdict(finished.overview if finished else Overview()),
        )


def _worked(lane: LaneStatus, until: float) -> float:
    if lane.since is None or role_of(lane.lane) is Role.CHECKER:
        return 0.0
    return max(0.0, until - lane.since.timestamp())
