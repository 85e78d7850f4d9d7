"""Plays the workers and git for the real scheduler, on a clock of its own. Nothing is paid for."""

from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Failure, Gate, Progress, Verdict, Work
from lanes.model.events import RunFinished
from lanes.model.jobs import AttemptResult, CancelJob, CheckResult, JudgeResult
from lanes.model.remotes import LOCAL
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Task
from lanes.schedule import messages
from lanes.schedule.dispatch.pools import Pool
from lanes.schedule.estimates import Estimates
from lanes.schedule.messages import Command, Message, StartAttempt, StartCheck, StartJudge
from lanes.schedule.scheduler import Scheduler
from lanes.settings.resolve import escalation_of, parse_mix

ROOT = "root"


class Start(NamedTuple):
    at: float
    task_id: str
    lane: int
    agent: str


class Forecast(NamedTuple):
    makespan: float
    starts: list[Start]  # of agents, in order
    finished: RunFinished


class Simulator:
    """Every attempt passes, and nothing conflicts. A subclass can play it otherwise."""

    def __init__(
        self,
        entries: Sequence[tuple[Task, Progress]],
        settings: Settings,
        *,
        lanes: int,
        mix: dict[str, int | None],
        estimates: Estimates,
        seconds: Callable[[Task], float] | None = None,
        check_seconds: float = 0.0,
    ) -> None:
        """An agent takes `seconds`, or else what the scheduler expects. A check job takes `check_seconds`."""
        self.now = 0.0
        self.settings = settings
        self.lanes = lanes
        self.merges = settings.land == "target"
        self.tip = ROOT
        self.route = LOCAL
        self.parents: dict[str, tuple[str, Work]] = {}  # of each commit, with what it adds
        self._entries = [(task, replace(progress, assignment=None)) for task, progress in entries]
        self._mix = mix
        self._judges = parse_mix(settings.judge) if settings.judge else {}
        self._estimates = estimates
        self._seconds = seconds or estimates.seconds
        self._check_seconds = check_seconds
        self._commits: dict[tuple[str, str], str] = {}
        self._passed: set[tuple[str, str]] = set()
        self._starts: list[Start] = []
        self._due: list[tuple[float, int, Message]] = []
        self._serial = count()

    def run(self) -> Forecast:
        scheduler = self.start(self._entries, {}, {})
        inbox: list[Message] = []
        while not (finished := self.turn(scheduler, inbox)):
            inbox = self.wait(scheduler)
        return Forecast(self.now, self._starts, finished)

    def start(
        self, entries: Sequence[tuple[Task, Progress]], agents: dict[str, str], landed: dict[str, str]
    ) -> Scheduler:
        """A scheduler that has loaded the board. `agents` and `landed` are as in `Scheduler.load`."""
        token, escalation = f"s{next(self._serial)}-", escalation_of(self.settings)
        scheduler = Scheduler(
            self.settings,
            lanes=self.lanes,
            target="target",
            tip=self.tip,
            estimates=self._estimates,
            token=token,
            now=self.now,
            merges=self.merges,
            judges_for=self.judges_for,
            escalation=tuple(escalation),
            route=self.route,
        )
        named = (task.agent for task, _ in entries if task.agent)
        for name in dict.fromkeys((*self._mix, *escalation, *self._judges, *named)):
            cap, judge_cap = self._mix.get(name) or escalation.get(name), self._judges.get(name)
            scheduler.add_agent(Pool(name, cap, judge_cap=judge_cap, in_mix=name in self._mix))
        scheduler.load(entries, agents, landed)
        self._due = []
        for lane in range(1, self.lanes + 1):
            self.post(0, messages.LaneOpened(lane))
        return scheduler

    def turn(self, scheduler: Scheduler, inbox: Iterable[Message]) -> RunFinished | None:
        """Steps the scheduler once, and carries out its commands."""
        for command in scheduler.step(self.now, inbox):
            if isinstance(command, RunFinished):
                return command
            self.carry_out(command)
        return None

    def wait(self, scheduler: Scheduler) -> list[Message]:
        """Moves the clock to the next message or to the scheduler's `wake_at`, and returns what is due."""
        times = [
            time for time in (self._due[0][0] if self._due else None, scheduler.wake_at) if time is not None
        ]
        assert times, "the scheduler waits for nothing"
        self.now, inbox = max(self.now, min(times)), []
        while self._due and self._due[0][0] <= self.now:
            inbox.append(heappop(self._due)[2])
        return inbox

    def post(self, delay: float, message: Message) -> None:
        heappush(self._due, (self.now + delay, next(self._serial), message))

    def carry_out(self, command: Command) -> None:
        match command:
            case StartAttempt():
                self.start_attempt(command)
            case StartCheck():
                self.post(*self.check(command))
            case StartJudge():
                self.post(*self.judge(command))
            case CancelJob():
                self.cancel(command.job_id)
            case messages.Build():
                self.post(0, self.build(command))
            case messages.Land():
                self.post(*(self.land if self.merges else self.publish)(command))
            case _:
                pass

    def build(self, build: messages.Build) -> messages.Built:
        results, onto = [], build.onto
        for work in build.works:
            results.append(merged := self.merge(work, onto))
            onto = merged if isinstance(merged, str) else onto
        return messages.Built(build.id, tuple(results))

    def start_attempt(self, start: StartAttempt) -> None:
        for work in start.blockers:
            if isinstance(merged := self.merge(work, start.base), Failure):
                self.refuse(start, merged)
                return
            start = replace(start, base=merged)
        if start.agent:
            self._starts.append(Start(self.now, start.task.id, start.assignment.lane, start.agent))
        self.post(*self.attempt(start))

    def refuse(self, start: StartAttempt, conflict: Failure) -> None:
        self.post(0, AttemptResult(job_id=start.assignment.job_id, failure=conflict))

    def attempt(self, start: StartAttempt) -> tuple[float, AttemptResult]:
        work = self.work(start, (start.task.id,))
        report = AgentReport(ending=Ending.FINISHED) if start.agent else None
        seconds = self._seconds(start.task) if start.agent else 0.0
        return seconds, AttemptResult(job_id=start.assignment.job_id, report=report, work=work)

    def work(self, start: StartAttempt, paths: tuple[str, ...]) -> Work:
        work = Work(
            attempt_id=start.assignment.attempt_id,
            base=start.base,
            commit="",
            paths=paths,
            agent=start.agent or "",
        )
        return replace(work, commit=self.commit(work, start.base))

    def check(self, start: StartCheck) -> tuple[float, CheckResult]:
        new = {(start.commit, check.command) for check in start.checks} - self._passed
        self._passed |= new
        seconds = self._check_seconds if new or not start.works else 0.0
        verdicts = tuple(
            Verdict(
                gate=check.gate,
                sha=start.commit,
                passed=True,
                command=check.command,
                seconds=seconds / len(start.checks),
            )
            for check in start.checks
        )
        return seconds, CheckResult(job_id=start.job_id, verdicts=verdicts)

    def judges_for(self, author: str, model: str | None) -> tuple[str, ...]:
        return tuple(self._judges)

    def judge(self, start: StartJudge) -> tuple[float, Message]:
        verdict = Verdict(gate=Gate.JUDGE, sha=start.commit, passed=True)
        report = AgentReport(ending=Ending.FINISHED)
        return 0.0, JudgeResult(job_id=start.job_id, report=report, verdicts=(verdict,))

    def cancel(self, job_id: str) -> None:
        """The job simply runs to its end."""

    def merge(self, work: Work, onto: str) -> str | Failure:
        return self.commit(work, onto)

    def commit(self, work: Work, onto: str) -> str:
        """The same content gets the same name, as a tree does."""
        commit = self._commits.setdefault((onto, work.attempt_id), f"c{len(self._commits)}")
        self.parents[commit] = onto, work
        return commit

    def land(self, land: messages.Land) -> tuple[float, Message]:
        self.tip = land.new
        return 0.0, messages.Landed()

    def publish(self, land: messages.Land) -> tuple[float, Message]:
        return 0.0, messages.Published(
            task_id=land.task_ids[0], how=DoneHow.BRANCHED, branch="", commit=land.new
        )
