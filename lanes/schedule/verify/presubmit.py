"""A trial: one task's work, merged with the newest green base, against its checks and the judge."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from lanes.model.attempts import Check, Failure, Gate, Phase, Purpose, Stage, Work
from lanes.model.events import CheckFlaked, LaneChanged
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Kind
from lanes.schedule.dispatch.workers import Slots
from lanes.schedule.graph import Node, Place
from lanes.schedule.messages import Build, Built, Land, Outbox, Published, StartCheck
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks
from lanes.schedule.verify.queue import Train
from lanes.schedule.verify.target import Health, Target


@dataclass(slots=True, eq=False)
class Trial:
    node: Node
    work: Work
    lane: int
    checks: tuple[Check, ...]
    empty: Failure | None  # the work changes nothing, and its own checks only tell how to put that
    base: str = ""
    proven: bool = True  # whether the base is known to pass
    job_id: str | None = None
    withdrawn: bool = False


class Trials:
    def __init__(
        self,
        out: Outbox,
        settings: Settings,
        tasks: Tasks,
        slots: Slots,
        stops: Stops,
        target: Target,
        train: Train,
    ) -> None:
        self._out = out
        self._settings = settings
        self._tasks = tasks
        self._slots = slots
        self._stops = stops
        self._target = target
        self._train = train
        self._trials: dict[Node, Trial] = {}
        self._waiting: list[Trial] = []
        self._merging: dict[str, Trial] = {}
        self._branching: dict[str, Node] = {}
        self._deferred: dict[Node, Failure] = {}  # until the target is green, or is known to be
        self._doubted: set[Node] = set()  # of those, the ones whose failure then stands
        self._last_red: Node | None = None  # on a check of the run's, with no pass since

    @property
    def busy(self) -> bool:
        return bool(self._trials or self._branching)

    @property
    def chain_is_waiting(self) -> bool:
        return any(self._tasks.graph.in_chain(trial.node) for trial in self._waiting)

    def begin(self, node: Node, lane: int, empty: Failure | None = None) -> None:
        work, task, settings = node.progress.work, node.task, self._settings
        assert work
        checks = [Check(command=line, task_id=task.id) for line in task.checks]
        changes = task.kind is Kind.CHANGE and not empty
        if changes:
            # The run's come first, as on the target, where no task's check has run before them.
            checks = [*self._target.checks, *checks, *self._suspected(node)]
        trial = Trial(node, work, lane, tuple(dict.fromkeys(checks)), empty)
        node.place = Place.TRIAL
        if checks or (settings.judge and not empty) or (changes and settings.held_out_check):
            self._trials[node] = trial
            self._waiting.append(trial)
            self._show(trial, Phase.WAIT)
        elif empty:
            self._slots.vacate(lane)
            self._tasks.fail(node, empty)
        else:
            self._pass(trial)

    def _suspected(self, node: Node) -> list[Check]:
        """Other tasks' checks that this one broke. It may outdate those of the tasks that it builds on."""
        checks = list(node.progress.broke)
        if node.suspicion and (check := node.suspicion.check) and check.task_id not in (None, node.id):
            checks += [] if check.task_id in self._tasks.graph.ancestors(node) else [check]
        return checks

    def step(self) -> None:
        if self._deferred and not self._target.doubted:
            doubted, self._doubted = self._doubted, set()
            for node in list(self._deferred) if self._target.health is Health.GREEN else ():
                failure = self._deferred.pop(node)
                if node in doubted:
                    self._tasks.fail(node, failure)
                else:
                    self._tasks.release(node)
        self._waiting.sort(key=lambda trial: trial.node.rank, reverse=True)
        while self._waiting and self._has_room(self._waiting[-1].node):
            self._merge(self._waiting.pop())

    def _has_room(self, node: Node) -> bool:
        return (self._slots.free_checks if self._tasks.graph.in_chain(node) else self._slots.spare_checks) > 0

    def blame_one_deferred(self) -> bool:
        """Nothing else can turn the target green, so one of the tasks that waited for that has to."""
        if node := min(self._deferred, key=lambda node: node.rank, default=None):
            self._tasks.fail(node, self._deferred.pop(node))
        return node is not None

    def halt(self) -> None:
        for trial in list(self._waiting):
            self.withdraw(trial.node)

    def withdraw(self, node: Node) -> None:
        if self._deferred.pop(node, None):
            self._doubted.discard(node)
            self._tasks.release(node)
        elif trial := self._trials.get(node):
            trial.withdrawn = True
            if trial in self._waiting:
                self._waiting.remove(trial)
                self._abandon(trial)
            elif trial.job_id:
                self._slots.cancel_check(trial.job_id)

    def _merge(self, trial: Trial) -> None:
        node, work = trial.node, trial.work
        if not node.unmet <= self._tasks.riding:
            self._abandon(trial)
            return
        trial.base, trial.proven = self._train.base_for(node)
        as_it_is = self._settings.land == "branch" or node.task.kind is not Kind.CHANGE
        if as_it_is or trial.empty or trial.base == work.base:
            trial.base = work.base
            self._check(trial, work.commit if node.task.kind is Kind.CHANGE else work.base)
        else:
            build = Build(self._out.new_id(), trial.base, (work,), to_land=False)
            self._merging[build.id] = trial
            self._slots.reserve_check(+1)
            self._out.send(build)

    def built(self, built: Built) -> None:
        if not (trial := self._merging.pop(built.id, None)):
            return
        self._slots.reserve_check(-1)
        merged = built.results[0]
        if trial.withdrawn or self._stops.halted:
            self._abandon(trial)
        elif isinstance(merged, Failure):
            self._tasks.claims.conflicted(merged.paths)
            self._abandon(trial)
        else:
            self._check(trial, merged)

    def _check(self, trial: Trial, commit: str) -> None:
        task, settings = trial.node.task, self._settings
        held_out = bool(settings.held_out_check) and task.kind is Kind.CHANGE and not trial.empty
        # Held-out tests leave traces, so they never run where an agent will.
        in_lane = self._slots.is_open(trial.lane) and not held_out
        trial.job_id = self._out.new_id()
        command = StartCheck(
            job_id=trial.job_id,
            lane=trial.lane if in_lane else self._slots.take_checker(),
            base=trial.base,
            commit=commit,
            checks=trial.checks,
            retries=0 if trial.empty else settings.check_retries,
            works={task.id: trial.work},
            held_out=held_out,
            on_trial=task,
            judged=bool(settings.judge) and not trial.empty,
        )
        self._show(trial, Phase.CHECK)
        self._slots.start_check(command, partial(self._checked, trial))

    def _checked(self, trial: Trial, result: CheckResult) -> None:
        node, failure = trial.node, result.failure
        if trial.withdrawn or result.cancelled or result.broken:
            self._abandon(trial)
            return
        if failure and not trial.proven and not trial.empty and failure.gate is not Gate.JUDGE:
            node.cautious = True  # the fault may lie in the work that it was built on
            self._abandon(trial)
            return
        del self._trials[node]
        suspicion, node.suspicion = node.suspicion, None
        if not (failure or trial.empty or result.unjudged):
            node.checked = any(verdict.gate is not Gate.JUDGE for verdict in result.verdicts)
            if suspicion and suspicion.check in trial.checks and suspicion.check:
                self._train.flaky = True
                self._out.send(
                    CheckFlaked(at=self._out.now, command=suspicion.check.command, task_id=node.id)
                )
            self._pass(trial)
            return
        self._slots.vacate(trial.lane)
        if trial.empty:
            self._tasks.fail(node, _of_empty_work(trial.empty, failure))
        elif failure:
            started = not any(verdict.exit_code in (126, 127) for verdict in result.verdicts)
            self._fail(
                trial,
                replace(failure, clashed_with=self._clashes(trial, failure, suspicion)),
                started=started,
            )
        else:
            self._tasks.hold(node, f"it passed its checks, but {result.unjudged}")

    def _fail(self, trial: Trial, failure: Failure, *, started: bool) -> None:
        node = trial.node
        of_the_run = failure.check is not None and failure.check.task_id is None
        if of_the_run and self._target.health is Health.RED and node.progress.purpose is not Purpose.REPAIR:
            self._defer(node, failure)
        elif (
            of_the_run
            and self._target.health is Health.GREEN
            and (not started or self._last_red not in (None, node))
        ):
            # A program may be gone, or a database down. The target's own check tells.
            self._target.doubted, self._last_red = True, None
            self._doubted.add(node)
            self._defer(node, failure)
        else:
            self._last_red = node if of_the_run else self._last_red
            self._tasks.fail(node, failure)

    def _defer(self, node: Node, failure: Failure) -> None:
        self._tasks.claims.release(node)
        node.place, self._deferred[node] = Place.DEFERRED, failure

    def _clashes(self, trial: Trial, failure: Failure, suspicion: Failure | None) -> tuple[str, ...]:
        """The tasks that it may have failed because of."""
        if failure.check and failure.check.task_id not in (None, trial.node.id):
            return (str(failure.check.task_id),)
        for earlier in (suspicion, trial.node.progress.failure):
            if (
                earlier
                and earlier.clashed_with
                and (earlier.gate, earlier.check) == (failure.gate, failure.check)
            ):
                return earlier.clashed_with
        if trial.base == trial.work.base or failure.gate is Gate.JUDGE:
            return ()
        return (*self._train.proven(), *self._target.landed_since(trial.work.base))

    def _pass(self, trial: Trial) -> None:
        self._stops.parked_in_a_row, self._last_red = 0, None
        if trial.node.task.kind is Kind.CHANGE:
            self._tasks.store(trial.node, replace(trial.node.progress, stage=Stage.LANDING))
            self.deliver(trial.node, trial.lane)
        else:
            self._slots.vacate(trial.lane)
            self._tasks.finish(trial.node, DoneHow.ANSWERED)

    def deliver(self, node: Node, lane: int | None) -> None:
        """Sends work that has passed on its way."""
        if self._settings.land == "target":
            self._train.add(node, lane)
            return
        assert node.progress.work
        if lane is not None:
            self._slots.vacate(lane)
        node.place, self._branching[node.id] = Place.TRIAL, node
        self._out.send(
            Land(node.progress.work.base, node.progress.work.commit, {node.id: node.progress.work})
        )

    def branched(self, branched: Published) -> None:
        node = self._branching.pop(branched.task_id)
        if node.is_open:
            self._tasks.finish(node, DoneHow.BRANCHED, branched.commit, branched.branch)
        else:
            self._tasks.release(node)

    def _abandon(self, trial: Trial) -> None:
        """There is no verdict. The work stays saved, and gets a lane again when it can."""
        del self._trials[trial.node]
        self._slots.vacate(trial.lane)
        self._tasks.release(trial.node)

    def _show(self, trial: Trial, phase: Phase) -> None:
        self._out.send(LaneChanged(at=self._out.now, lane=trial.lane, phase=phase, task_id=trial.node.id))


def _of_empty_work(empty: Failure, check: Failure | None) -> Failure:
    if check:
        return replace(empty, output=f"{check.summary}\n{check.output}")
    summary = "The agent changed nothing, and the task's own checks pass anyway: it may be done already"
    return replace(empty, summary=summary, final=True)
