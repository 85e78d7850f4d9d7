"""The scheduler: messages in, commands out. It has no I/O, and no clock but the time that it is given.

A step has three parts. `_receive` hands each message to the part that it concerns. `_decide` starts all that
can start. Last, the step announces what changed, and ends the run if nothing can go further.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Outcome, Progress, Stage
from lanes.model.events import RunAdjusted, StopReason
from lanes.model.jobs import AttemptResult, CancelJob, CheckResult, JudgeResult, Result
from lanes.model.remotes import LOCAL, Route
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Status, Task
from lanes.schedule import messages, state
from lanes.schedule.budget import Budget
from lanes.schedule.dispatch.attempts import Attempts
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.dispatch.judges import Judges, JudgesFor
from lanes.schedule.dispatch.pools import Pool, Pools
from lanes.schedule.dispatch.turns import Turns
from lanes.schedule.dispatch.workers import Workers
from lanes.schedule.estimates import Estimates
from lanes.schedule.graph import Graph, Node
from lanes.schedule.limits import Limits
from lanes.schedule.messages import CheckKind, Command, Message, Outbox, Recover, Stop
from lanes.schedule.outcome import outcome
from lanes.schedule.remote.syncs import Syncs
from lanes.schedule.remote.upstream import Upstream
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.validation import validate_task
from lanes.schedule.verify.blame import Blame
from lanes.schedule.verify.delivery import Delivery
from lanes.schedule.verify.obstacles import Obstacles
from lanes.schedule.verify.presubmit import Presubmits
from lanes.schedule.verify.queue import MergeQueue
from lanes.schedule.verify.target import Health, Target

_MOST_LOSSES = 10  # of workers, for each lane, with no job answered between them
# The states between a finished attempt and the merge queue that end without help from outside.
_BEING_GATED = (
    state.AwaitingCheck,
    state.Checking,
    state.Judging,
    state.Cancelling,
    state.Publishing,
)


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
        judges_for: JudgesFor,
        escalation: tuple[str, ...],
        route: Route = LOCAL,
    ) -> None:
        """`token` makes the IDs of this run's jobs and attempts unique. `merges` is the Lander's."""
        self.wake_at: float | None = None  # when to step again, if no message comes before
        self._settings = settings
        out = self._out = Outbox(token, now)
        budget = self._budget = Budget(settings)
        stops = self._stops = Stops(settings, budget)
        pools = self._pools = Pools(out, lanes, settings.calls_per_hour, escalation)
        workers = self._workers = Workers(out, lanes)
        checkers = self._checkers = Checkers(out, lanes, settings.check_jobs)
        self._graph = Graph(estimates, stacks=route.proposes)
        states = self._states = StateMachine(self._graph, workers, pools, budget)
        tasks = self._tasks = Tasks(out, settings, states, pools, stops)
        branch = self._target = Target(out, settings, checkers, stops, target, tip)
        blame = self._blame = Blame(out, settings.check_retries, states, tasks, branch)
        obstacles = self._obstacles = Obstacles(out, settings, states, tasks, stops, now)
        queue = self._queue = MergeQueue(out, settings, states, tasks, checkers, branch, blame, obstacles)
        delivery = self._delivery = Delivery(
            out, settings, states, tasks, queue, Turns(states, pools, stops), merges
        )
        presubmits = Presubmits(out, settings, states, tasks, checkers, branch, blame, delivery)
        judges = Judges(out, states, tasks, workers, pools, budget, stops, delivery, judges_for)
        attempts = Attempts(
            out, states, tasks, workers, pools, budget, stops, queue, presubmits, judges, branch
        )
        self._presubmits, self._judges, self._attempts = presubmits, judges, attempts
        self._limits = Limits(out, states, workers, checkers, stops, queue, obstacles, attempts, judges)
        syncs = self._syncs = Syncs(out, settings, self._graph, stops, branch, route)
        self._upstream = Upstream(out, settings, states, tasks, checkers, stops, branch, queue, syncs, route)
        self._shown: tuple[int, bool, StopReason | None] = (lanes, False, None)
        self._losses = 0
        self._edited = False

    def add_agent(self, pool: Pool) -> None:
        """Call before any task names it, and for every judge."""
        self._pools.add(pool)

    def recall_pass(self, kind: state.PassKind, report: AgentReport) -> None:
        """Call for the passes of earlier runs whose cost is known, the oldest first."""
        self._budget.learn(kind, report)

    def expect_flakes(self) -> None:
        """Call if one of the run's checks has flaked in an earlier run."""
        self._blame.expect_flakes()

    def has_agent(self, name: str) -> bool:
        return name in self._pools

    @property
    def expected_tip(self) -> str | None:
        """Where the target is unless somebody else has moved it; None while it is being moved."""
        return None if self._queue.is_moving else self._target.branch_tip

    def load(
        self, entries: Iterable[tuple[Task, Progress]], agents: Mapping[str, str], landed: Mapping[str, str]
    ) -> None:
        """Takes the board as it was left.

        `agents` has, by attempt ID, the agent of each job that may still be running. `landed` has, by task
        ID, the commits that reached the target before the board heard of it.
        """
        nodes = [self._graph.add(task, progress) for task, progress in entries]
        self._graph.relink()
        self._upstream.load(nodes)
        for node in nodes:
            work, assignment = node.progress.work, node.progress.assignment
            if node.id in landed:
                if attempt := assignment or work:
                    self._tasks.open_attempt(node, attempt.attempt_id)
                self._finish_unrecorded(node, landed[node.id])
            elif assignment:
                self._attempts.adopt(node, assignment, agents.get(assignment.attempt_id))
            elif work and node.progress.stage in (Stage.GATES, Stage.LANDING) and node.is_open:
                # The gates may have changed since it passed. If not, their verdicts are remembered.
                self._tasks.open_attempt(node, work.attempt_id)
                self._tasks.update(node, node.task, replace(node.progress, stage=Stage.GATES))
            self._states.reserve_conflicted_files(node)
        self._states.ready.offer_all()

    def _finish_unrecorded(self, node: Node, commit: str) -> None:
        checked = bool(self._settings.check or node.task.checks)
        self._tasks.finish(node, DoneHow.LANDED, commit=commit, branch=self._target.name, checked=checked)

    def step(self, now: float, inbox: Iterable[Message] = ()) -> list[Command]:
        """The last command of a run is RunFinished."""
        self._out.set_time(now)
        if self._awaits_agents():
            self._obstacles.note_progress()
        for message in inbox:
            if not isinstance(message, messages.TaskUpdated):
                self._relink_after_edits()
            self._receive(message)
        self._relink_after_edits()
        self._decide()
        # Nothing is left that could fix a red target, so the deferred tasks get their repairs in turn.
        while (
            self._is_idle()
            and not (self._stops.reason or self._stops.stale)
            and self._blame.fail_one_deferred()
        ):
            self._decide()
        if not self._stops.halted:
            sync_at = self._syncs.step(has_tasks=not self._tasks_are_idle())
            self.wake_at = min(filter(None, (self.wake_at, sync_at)), default=None)
        self._announce()
        if self._is_idle() and (
            self._stops.halted or not (self._syncs.is_active or self._upstream.is_active)
        ):
            unsent = self._syncs.unsent(self._upstream.why_behind)
            finished = outcome(self._graph, self._tasks.set_aside, self._pools, self._stops, now, unsent)
            self._tasks.end_run()
            self._out.send(finished)
        return self._out.take()

    def validate(self) -> None:
        """Checks every invariant, in time linear in the board. Call between the steps of a run."""
        self._graph.validate()
        self._states.validate()
        self._queue.validate()
        self._checkers.validate()
        for node in self._graph.nodes.values():
            validate_task(node, self._checkers)

    def _receive(self, message: Message) -> None:
        match message:
            case AttemptResult() | CheckResult() | JudgeResult():
                self._losses = 0
                self._take_result(message)
            case messages.WorkerLost():
                self._lose_worker(message.job_id)
            case messages.TaskUpdated():
                self._update(message.task, message.progress)
            case messages.LaneOpened():
                self._workers.open(message.lane, message.agents)
            case messages.LaneClosed():
                self._workers.close(message.lane)
            case messages.CoresCounted():
                self._checkers.set_cores(message.cores)
            case messages.Built():
                self._queue.built(message)
            case messages.Landed():
                if self._states.any_in(state.Landing):
                    self._upstream.note_landing()
                    self._syncs.note_landing(message.pushed)
                self._queue.landed(message)
            case messages.TargetMoved():
                self._queue.target_moved()
                self._upstream.target_moved(message.tip)
            case messages.LandingBlocked():
                if message.remote_moved:
                    self._syncs.poll_soon()
                    message = replace(message, reason=self._upstream.why_behind or message.reason)
                self._queue.blocked(message)
            case messages.Inspected():
                self._obstacles.inspected(message.cleared)
            case messages.ObjectsLost():
                self._lose_objects(message.attempt_ids)
            case messages.CommitsOutdated():
                self._queue.forget_commits()
            case messages.Published():
                self._delivery.published(message)
                self._syncs.note_published()
            case messages.Synced():
                self._syncs.synced(message)
            case messages.UpstreamMerged():
                self._take_pushed(message.landed)
                self._upstream.merged(message)
            case messages.Stop():
                self._stops.request(message)
                if message.reason is StopReason.INTERRUPTED:
                    self._attempts.cancel_all(at_once=message.at_once)
                    self._judges.cancel_all(at_once=message.at_once)
                    self._checkers.cancel_all(at_once=message.at_once)
            case messages.Adjust():
                if message.paused is not None:
                    self._stops.set_paused(message.paused)
                if message.lanes:
                    self._pools.resize(message.lanes)
                    self._workers.resize(message.lanes)
                    self._checkers.resize(message.lanes)
        if self._stops.halted:
            self._presubmits.halt()

    def _take_result(self, result: Result) -> None:
        if result.broken:
            self._stops.request(Stop(StopReason.ERROR, result.broken))
            # If gates cannot run, the work in hand cannot land either.
            if not isinstance(result, AttemptResult):
                self._stops.halt()
        match result:
            case AttemptResult():
                self._attempts.finish(result)
            case JudgeResult():
                self._judges.finish(result)
            case CheckResult():
                self._take_check(result)

    def _take_check(self, result: CheckResult, *, killed_worker: bool = False) -> None:
        if not (job := self._checkers.finish(result)):
            return
        start, started_at = job
        if not (start.tests or result.cancelled or result.broken):
            self._blame.note_result(result, started_at)
        if result.can_retest:
            self._queue.note_retests()
        match start.kind:
            case CheckKind.TARGET:
                has_tasks = self._has_work() or self._states.any_in(state.Attempting)
                if not self._upstream.checked(start, result, has_tasks=has_tasks):
                    self._target.checked(start, result)
            case CheckKind.PRESUBMIT:
                self._presubmits.checked(start, result, started_at, killed_worker=killed_worker)
            case CheckKind.PROBE:
                self._queue.checked(result, started_at, killed_worker=killed_worker)

    def _lose_worker(self, job_id: str) -> None:
        """Treats a check or a review as cut short. For an attempt, it asks a new worker what was saved."""
        self._losses += 1
        gives_up = self._losses > _MOST_LOSSES * self._pools.lanes
        if gives_up:
            self._stops.request(
                Stop(StopReason.ERROR, "The workers keep dying. logs/workers.log may say why.")
            )
            self._stops.halt()
        node = self._states.owner_of(job_id)
        if not node or self._checkers.is_checking(job_id):
            self._take_check(CheckResult(job_id=job_id, cancelled=True), killed_worker=not self._stops.halted)
        elif not isinstance(node.state, state.Attempting):
            self._judges.finish(JudgeResult(job_id=job_id, report=AgentReport(ending=Ending.INTERRUPTED)))
        elif gives_up:
            self._attempts.finish(AttemptResult(job_id=job_id, unsaved=True))
        else:
            self._out.send(Recover(node.state.assignment, node.id))

    def _lose_objects(self, attempt_ids: frozenset[str]) -> None:
        self._queue.forget_commits()
        if not attempt_ids:
            return
        for node in self._graph.nodes.values():
            is_lost = node.is_open and node.progress.work and node.progress.work.attempt_id in attempt_ids
            # A job that is under way may yet replace that work, and otherwise fails by itself.
            if is_lost and not (
                node.is_in_review or isinstance(node.state, state.Attempting | state.Landing)
            ):
                self._tasks.start_afresh(node)
                self._withdraw(node)
                self._states.ready.offer(node)

    def _take_pushed(self, commits: dict[str, str]) -> None:
        """Finishes the tasks whose work the remote has, although its push timed out or the run was killed."""
        if not commits:
            return
        found = {
            node: commits[work.attempt_id]
            for node in self._graph.nodes.values()
            if node.is_open and (work := node.progress.work) and work.attempt_id in commits
        }
        for node in found:
            self._withdraw(node)
        for node, commit in found.items():
            if isinstance(node.state, state.Idle):
                self._finish_unrecorded(node, commit)

    def _update(self, task: Task, progress: Progress) -> None:
        self._edited = True
        node = self._graph.nodes.get(task.id)
        if progress.stage is Stage.LANDING and not (node and node.progress.stage is Stage.LANDING):
            # It passed the gates of an earlier run, which may not be this run's.
            progress = replace(progress, stage=Stage.GATES)
        if not node:
            self._tasks.add(task, progress)
            return
        old = node.task
        self._tasks.update(node, task, progress)
        outdated = task.status is not Status.IN_PROGRESS or old.request != task.request
        # New checks and a note are no reason to end an attempt, since its work meets them afterwards.
        has_news = old.checks != task.checks or progress.unread_note
        if outdated or (has_news and not isinstance(node.state, state.Attempting)):
            self._withdraw(node)

    def _withdraw(self, node: Node) -> None:
        """Ends whatever is being done for a task as it was before an edit."""
        match current := node.state:
            case state.Attempting():
                self._attempts.withdraw(node)
                return
            case state.Landing():
                return
            case state.Checking():
                self._checkers.cancel(current.job_id)
                self._states.transition(node, state.Cancelling(previous=current))
            case state.Judging():
                self._out.send(CancelJob(current.lane, current.job_id))
                self._states.transition(node, state.Cancelling(previous=current))
            case state.Queued() | state.Suspected() | state.Cleared():
                self._queue.remove(node)
            case (
                state.AwaitingCheck()
                | state.AwaitingJudge()
                | state.Yielding()
                | state.Deferred()
                | state.Held()
            ):
                self._states.transition(node, state.Idle())
            case state.Idle() | state.Behind() | state.Cancelling() | state.Publishing():
                pass
        if not node.is_open:
            self._tasks.conclude(node, Outcome.CANCELLED)

    def _relink_after_edits(self) -> None:
        """Relinks the graph once for a whole burst of edits."""
        if self._edited:
            self._edited = False
            self._graph.relink()
            self._queue.drop_orphans()
            self._states.ready.offer_all()

    def _decide(self) -> None:
        """Starts all that can start, and sets `wake_at`.

        The order gives scarce workers to the work that is nearest to landing. Checkers go to the merge queue
        before presubmits, and lanes go to judges before attempts.
        """
        states, stops = self._states, self._stops
        self.wake_at = None
        while container := states.ready.take_container():
            self._tasks.finish(container, DoneHow.CHILDREN)
        target, queue = self._target, self._queue
        if stops.halted or (stops.failed and not target.allows_agents):
            stops.halt()
            self._presubmits.halt()
            return
        self._upstream.step()
        if self._upstream.is_starting:
            return
        # With nothing to do, the target's health does not matter.
        if target.needs_recheck or (not target.allows_checks and self._needs_target()):
            target.check()
        if not target.allows_agents:
            return
        self._delivery.resume()
        self._delivery.end_waits()
        self._step_queue()
        if target.needs_recheck or (
            target.health is Health.UNKNOWN and queue.free_checkers > 0 and self._needs_target()
        ):
            target.check()
            self._step_queue()
        self._blame.release_deferred()
        self._presubmits.step(queue.free_checkers)
        self._judges.dispatch()
        has_held = not stops.failed and self._attempts.dispatch(
            target_is_stale=self._upstream.is_catching_up()
        )
        times = (
            None if self._upstream.merging else queue.land(lanes_are_busy=not self._workers.free_lanes),
            queue.wake_at,
            target.wake_at if target.wake_at and target.wake_at > self._out.now else None,
            self._obstacles.step(),
            self._attempts.next_opening(),
            self._judges.next_opening(),
        )
        self.wake_at = min(filter(None, times), default=None)
        if self._delivery.end_waits(after_dispatch=True) or states.ready.has_passed_work or has_held:
            self._decide()

    def _step_queue(self) -> None:
        states = self._states
        self._queue.step(
            more_coming=states.any_in(state.Attempting, state.AwaitingJudge, *_BEING_GATED),
            presubmits_wait=states.any_in(state.AwaitingCheck),
        )

    def _awaits_agents(self) -> bool:
        """Whether an agent is at work, or may be once a pause is over."""
        if self._pools.any_running or (self._stops.paused and not self._stops.reason):
            return True
        return (
            not self._stops.reason and self.wake_at is not None and self._attempts.next_opening() is not None
        )

    def _needs_target(self) -> bool:
        return self._has_work() or self._target.may_catch_up or not self._syncs.is_pushed

    def _has_work(self) -> bool:
        states = self._states
        under_way = states.any_in(state.AwaitingJudge, state.Deferred, *_BEING_GATED, *state.IN_QUEUE)
        return under_way or states.ready.has_passed_work or bool(states.ready.waits())

    def _announce(self) -> None:
        self.wake_at = min(filter(None, (self.wake_at, self._pools.announce())), default=None)
        self._queue.announce()
        self._limits.announce()
        stopping = self._stops.requested.reason if self._stops.requested else None
        lanes, paused = self._pools.lanes, self._stops.paused
        if (lanes, paused, stopping) != self._shown:
            self._shown = lanes, paused, stopping
            self._out.send(RunAdjusted(at=self._out.now, lanes=lanes, paused=paused, stopping=stopping))

    def _is_idle(self) -> bool:
        return self._tasks_are_idle() and not (self._checkers.any_checking or self._queue.is_moving)

    def _tasks_are_idle(self) -> bool:
        """Whether no task can go further.

        That is never so while one has a job or is landing. Apart from those, a halted run waits for nothing.
        Any other waits for the merge queue, for judges and for obstacles, and then for its ready tasks if one
        may yet start: when the pause ends, a lane opens or an agent is back.
        """
        states, stops = self._states, self._stops
        if states.any_in(state.Attempting, *_BEING_GATED, state.Landing):
            return False
        if stops.halted:
            return True
        if states.any_in(*state.IN_QUEUE) or self._judges.worth_waiting_for:
            return False
        if self._obstacles.worth_waiting_for:
            return False
        if self._target.health is Health.DOWN and states.any_in(state.Deferred):
            return False
        if stops.reason or not states.ready.waits():
            return True
        if stops.paused or not self._workers.any_open:
            return False
        return stops.stale or self._attempts.next_opening() is None
