"""The scheduler: messages in, commands out. It has no I/O, and no clock but the time that it is given."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from lanes.model.attempts import Outcome, Progress, Stage
from lanes.model.events import CheckFlaked, RunAdjusted, RunFinished, StopReason
from lanes.model.jobs import AttemptResult, CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Status, Task
from lanes.schedule import messages
from lanes.schedule.dispatch.attempts import AnyOf, Attempts
from lanes.schedule.dispatch.pools import Pool, Pools
from lanes.schedule.dispatch.workers import Slots
from lanes.schedule.estimates import Estimates
from lanes.schedule.graph import Node, Place
from lanes.schedule.messages import Command, Message, Outbox, Stop
from lanes.schedule.outcome import outcome
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks
from lanes.schedule.verify.presubmit import Trials
from lanes.schedule.verify.queue import Train
from lanes.schedule.verify.target import Target

_MOST_LOSSES = 10  # for each lane, with no job answered between them


class Scheduler:
    def __init__(
        self,
        settings: Settings,
        *,
        lanes: int,
        target: str,
        tip: str,
        estimates: Estimates,
        token: str,
        now: float,
        merges: bool,
        judges_for: Callable[[str, str | None], tuple[str, ...]],
    ) -> None:
        """`token` makes the IDs of this run's jobs and attempts unique."""
        self.wake_at: float | None = None  # when to step again, if no message comes before
        self._settings = settings
        out = self._out = Outbox(token, now)
        stops = self._stops = Stops(settings)
        pools = self._pools = Pools(out, lanes, settings.calls_per_hour)
        slots = self._slots = Slots(out, lanes, settings.check_jobs)
        tasks = self._tasks = Tasks(out, settings, estimates, stops)
        self._target = Target(out, settings, slots, stops, target, tip)
        self._train = Train(out, settings, tasks, slots, self._target)
        self._trials = Trials(out, settings, tasks, slots, stops, self._target, self._train)
        self._attempts = Attempts(out, tasks, slots, pools, stops, self._target, self._train, self._trials)
        self._shown: tuple[int, bool, StopReason | None] = (lanes, False, None)
        self._losses = 0
        self._edited = False

    def add_agent(self, pool: Pool) -> None:
        """Before any task that names it."""
        self._pools.add(pool)

    @property
    def expected_tip(self) -> str | None:
        """Where the target is unless somebody else has moved it; None while it is being moved."""
        return None if self._train.landing else self._target.tip

    def has_agent(self, name: str) -> bool:
        return name in self._pools

    def load(
        self, entries: Iterable[tuple[Task, Progress]], agents: Mapping[str, str], landed: Mapping[str, str]
    ) -> None:
        """Takes the board as it was left.

        `agents` says, by attempt ID, who is on each flight. `landed` has, by task ID, the commits that
        reached the target before the board heard of it.
        """
        nodes = [self._tasks.graph.add(task, progress) for task, progress in entries]
        self._tasks.graph.relink()
        for node in nodes:
            work, stage = node.progress.work, node.progress.stage
            assignment = node.progress.assignment
            if node.id in landed:
                node.open_attempt = assignment.attempt_id if assignment else work.attempt_id if work else None
                node.checked = bool(self._settings.check or node.task.checks)
                self._tasks.finish(node, DoneHow.LANDED, landed[node.id], self._target.name)
            elif assignment:
                self._attempts.adopt(node, assignment, agents.get(assignment.attempt_id))
            elif work and stage is not Stage.AGENT and node.is_open:
                # The gates may have changed since it passed. If not, their passes are remembered.
                node.open_attempt, node.progress = work.attempt_id, replace(node.progress, stage=Stage.GATES)
        self._tasks.offer_all()

    def step(self, now: float, inbox: Iterable[Message] = ()) -> list[Command]:
        """The last command of a run is RunFinished."""
        self._out.now = now
        for message in inbox:
            if not isinstance(message, messages.TaskUpdated):
                self._absorb_edits()
            self._receive(message)
        self._absorb_edits()
        self._decide()
        while (
            self._is_idle()
            and not (self._stops.cap or self._stops.stale)
            and self._trials.blame_one_deferred()
        ):
            self._decide()
        self._announce()
        if self._is_idle():
            self._out.send(self._finish())
        return self._out.take()

    def _receive(self, message: Message) -> None:
        if isinstance(message, AttemptResult | CheckResult):
            self._take_result(message)
            return
        match message:
            case messages.TaskUpdated():
                self._update(message.task, message.progress)
            case messages.LaneOpened():
                self._slots.open(message.lane, message.agents)
            case messages.LaneClosed():
                self._slots.close(message.lane)
            case messages.WorkerLost():
                self._lose(message.job_id)
            case messages.Built():
                self._train.built(message)
                self._trials.built(message)
            case messages.Landed():
                self._train.landed(message.seconds)
            case messages.TargetMoved():
                self._train.rebase()
                self._target.moved(message.tip)
            case messages.LandingBlocked():
                self._train.blocked(message)
            case messages.Published():
                self._trials.branched(message)
            case messages.Stop():
                self._stops.request(message)
                if message.reason is StopReason.INTERRUPTED:
                    self._attempts.cancel_all(at_once=message.at_once)
                    self._slots.cancel_checks(at_once=message.at_once)
            case messages.Adjust():
                self._stops.paused = self._stops.paused if message.paused is None else message.paused
                self._pools.lanes = message.lanes or self._pools.lanes
                self._slots.resize(self._pools.lanes)

    def _take_result(self, result: AttemptResult | CheckResult) -> None:
        self._losses = 0
        if result.broken:
            self._stops.request(Stop(StopReason.ERROR, result.broken))
            self._stops.halted |= isinstance(result, CheckResult)
        if isinstance(result, AttemptResult):
            self._attempts.finish(result)
            return
        self._stops.cost += sum(cost or 0.0 for _, cost in result.judge_costs)
        for verdict in result.verdicts:
            if verdict.flaky:
                self._train.flaky = True
                self._out.send(CheckFlaked(at=self._out.now, command=verdict.command or "", task_id=None))
        self._slots.finish_check(result)

    def _lose(self, job_id: str) -> None:
        self._losses += 1
        if self._losses > _MOST_LOSSES * self._pools.lanes:
            self._stops.request(
                Stop(StopReason.ERROR, "The workers keep dying. logs/workers.log may say why.")
            )
            self._stops.halted = True
            self._attempts.finish(AttemptResult(job_id=job_id, unsaved=True))
        if not self._attempts.recover(job_id):
            self._slots.finish_check(CheckResult(job_id=job_id, cancelled=True))

    def _update(self, task: Task, progress: Progress) -> None:
        self._edited = True
        if not (node := self._tasks.graph.nodes.get(task.id)):
            self._tasks.graph.add(task, progress)
            self._tasks.announce(None, task)
            return
        old, node.task, node.progress = node.task, task, progress
        self._tasks.announce(old, task)
        outdated = task.status is not Status.IN_PROGRESS or old.request != task.request
        if outdated or (old.checks != task.checks and node.place is not Place.ATTEMPT):
            self._withdraw(node)

    def _withdraw(self, node: Node) -> None:
        if node.place is Place.ATTEMPT:
            self._attempts.withdraw(node)
            return
        if node.place is Place.TRAIN and not self._train.remove(node):
            return
        if node.place in (Place.TRAIN, Place.HELD):
            self._tasks.release(node)
        self._trials.withdraw(node)
        if not node.is_open:
            self._tasks.conclude(node, Outcome.CANCELLED)

    def _absorb_edits(self) -> None:
        if self._edited:
            self._edited = False
            self._tasks.graph.relink()
            self._train.shed()
            self._tasks.offer_all()

    def _decide(self) -> None:
        tasks, stops = self._tasks, self._stops
        self.wake_at = None
        tasks.close_containers()
        if stops.halted or (stops.failed and not self._target.known):
            stops.halted = True
            self._trials.halt()
            self._train.halt()
            return
        if not self._target.known:
            if (
                tasks.ready.waits()
                or tasks.passed
                or self._trials.busy
                or self._target.doubted
                or not self._train.empty
            ):
                self._target.examine()
            return
        self._target.examine()
        passed, tasks.passed = tasks.passed, []
        for node in filter(tasks.is_ready, passed):
            if node.progress.stage is Stage.LANDING:
                tasks.store(node, status=Status.IN_PROGRESS, reason=None)
                tasks.claims.acquire(node)
                self._trials.deliver(node, None)
        self._slots.chain_is_running = self._attempts.chain_is_running or self._trials.chain_is_waiting
        self._train.step(more_coming=self._attempts.busy or self._trials.busy)
        self._trials.step()
        if not stops.failed:
            self._attempts.dispatch()
        times = [self._train.land(), *map(self._pools.next_opening, self._awaited_agents())]
        self.wake_at = min(filter(None, times), default=None)
        if tasks.passed:
            self._decide()

    def _awaited_agents(self) -> list[tuple[str, ...]]:
        return [need.agents for need in self._tasks.ready.waits() if isinstance(need, AnyOf)]

    def _announce(self) -> None:
        self.wake_at = min(filter(None, (self.wake_at, self._pools.announce())), default=None)
        self._train.announce()
        stopping = self._stops.requested.reason if self._stops.requested else None
        lanes, paused = self._pools.lanes, self._stops.paused
        if (lanes, paused, stopping) != self._shown:
            self._shown = lanes, paused, stopping
            self._out.send(RunAdjusted(at=self._out.now, lanes=lanes, paused=paused, stopping=stopping))

    def _is_idle(self) -> bool:
        """Nothing is under way, and nothing will be."""
        if self._attempts.busy or self._trials.busy or self._slots.checking or self._train.landing:
            return False
        if self._stops.halted:
            return True
        if not self._train.empty:
            return False
        if self._stops.cap or not self._tasks.ready.waits():
            return True
        if self._stops.paused or not self._slots.any_open:
            return False
        return self._stops.stale or not any(map(self._pools.next_opening, self._awaited_agents()))

    def _finish(self) -> RunFinished:
        finished = outcome(self._tasks, self._pools, self._stops, self._out.now)
        self._tasks.put_down()
        return finished
