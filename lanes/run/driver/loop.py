"""The loop that feeds the scheduler and carries out its commands.

Each turn is one transaction: it reads others' changes, steps the scheduler, and stores what that decided.
Only then is anything started or published, so that a kill at any moment leaves a board that says enough.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lanes.board.store import Board, Landing
from lanes.executors.protocol import Executor
from lanes.git.command import Git, GitError
from lanes.git.objects import Objects
from lanes.landing.builder import Builder
from lanes.landing.git_worker import CommandFailed, GitWorker
from lanes.landing.protocol import Lander
from lanes.model.attempts import Failure, Gate
from lanes.model.errors import LanesError
from lanes.model.events import CheckFlaked, HookFinished, Notice, RunFinished, StopReason
from lanes.model.jobs import Activity, AttemptResult, CancelJob, CheckResult, JudgeResult, RecoverJob
from lanes.process.deadline import Deadline
from lanes.run.agent_set import AgentSet
from lanes.run.driver.attempt_log import AttemptLog
from lanes.run.driver.board_feed import BoardFeed
from lanes.run.driver.costs import Costs
from lanes.run.driver.damage import Damage
from lanes.run.driver.flakes import remember_flakes
from lanes.run.driver.follow_ups import take_follow_ups
from lanes.run.driver.inbox import Inbox, Item
from lanes.run.driver.job_factory import JobFactory
from lanes.run.driver.report_checker import ReportChecker
from lanes.run.driver.verdict_cache import VerdictCache
from lanes.run.listeners.publisher import Publisher
from lanes.run.outside.commits import OutsideCommits
from lanes.run.reconcile.branch import Branch
from lanes.run.reconcile.lost import recheck_after_move
from lanes.schedule import messages
from lanes.schedule.messages import Command, Message, Stop
from lanes.schedule.scheduler import Scheduler

if TYPE_CHECKING:
    from lanes.run.team.sync import Syncer

# A wait stands still while a laptop sleeps, and a usage limit's reset does not.
_LONGEST_WAIT = 60.0


@dataclass(kw_only=True)
class Driver:
    board: Board
    target: str
    scheduler: Scheduler
    executor: Executor
    objects: Objects
    builder: Builder
    lander: Lander
    git_worker: GitWorker
    syncer: "Syncer | None"
    inbox: Inbox
    publisher: Publisher
    board_feed: BoardFeed
    agent_set: AgentSet
    job_factory: JobFactory
    verdict_cache: VerdictCache
    report_checker: ReportChecker
    damage: Damage
    costs: Costs
    attempt_log: AttemptLog
    outside_commits: OutsideCommits
    time_left: Deadline | None
    lack_of_space: Callable[[], str | None]
    _effects: list[Callable[[], None]] = field(default_factory=list)  # These run after the commit.

    def drive(self) -> RunFinished:
        items = [*self.inbox.take(0), None]
        while True:
            due = self.scheduler.wake_at is not None and self.scheduler.wake_at <= time.time()
            if self.time_left and not self.time_left.left():
                items.append(Stop(StopReason.MAX_TIME))
                self.time_left = None
            examined = (each for item in items for each in self._recover_from(item))
            to_decide = [item for item in examined if not self._publish_directly(item)]
            if (to_decide or due) and (finished := self._turn(to_decide)):
                return finished
            items = self.inbox.take(self._time_to_wait(flush_at=self.publisher.flush()))

    def _time_to_wait(self, flush_at: float | None) -> float:
        waits = [moment - time.time() for moment in (flush_at, self.scheduler.wake_at) if moment]
        if self.time_left:
            waits.append(self.time_left.next_wait())
        return min([_LONGEST_WAIT, *waits])

    def close(self) -> None:
        if self.syncer:
            self.syncer.close()
        self.git_worker.close()

    def _recover_from(self, item: Item) -> tuple[Item, ...]:
        """Returns the items to go on with in place of this one.

        A job or a git command that fails stops the run. If the cause is an object that git has lost, the
        failure is replaced by one that the scheduler retries, and followed by news of the loss.
        """
        lost = None
        match item:
            case AttemptResult() | CheckResult() | JudgeResult():
                is_saved = not (isinstance(item, AttemptResult) and item.unsaved)
                if lost := self.damage.end(item.job_id, failed=bool(item.broken) and is_saved):
                    item = replace(item, broken=None, cancelled=True)
            case CommandFailed(command=messages.Build() as build):
                if lost := self.damage.explain(build.onto, build.works, merging=True):
                    item = messages.Built(build.id, ())
            case CommandFailed(command=messages.Land() as land) if self.lander.merges:
                if lost := self.damage.explain(land.new, land.works.values()):
                    item = messages.LandingBlocked(str(item))
            case messages.LandingBlocked(paths=paths) if warning := self.builder.ticks.give_way(paths):
                self.publisher.warn(warning)
                return item, messages.CommitsOutdated()
            case messages.Landed():
                self.damage.note_landing()
            case _:
                pass
        return self._with_loss(item, lost)

    def _with_loss(self, item: Item, lost: messages.ObjectsLost | None) -> tuple[Item, ...]:
        if not lost:
            return (item,)
        self.builder.forget_commits()
        return item, lost

    def _publish_directly(self, item: Item) -> bool:
        """Publishes an item that the scheduler has no use for. Returns whether this item was one."""
        if isinstance(item, Exception):
            raise item
        if isinstance(item, Activity):
            self.attempt_log.note(item)
        elif isinstance(item, Notice | HookFinished):
            self.publisher.publish(item)
        return isinstance(item, Activity | Notice | HookFinished)

    def _turn(self, items: list[Item]) -> RunFinished | None:
        finished = None
        with self.board.transaction():
            tip = self.look_at_target()
            arrived = [self._record(item) for item in items if isinstance(item, Message)]
            arrived = [*self._moved_by_others(tip), *arrived]
            if detail := self.outside_commits.stop_detail:
                arrived.insert(0, Stop(StopReason.ERROR, detail, halts=True))
            if lack := self.lack_of_space():
                arrived.append(Stop(StopReason.ERROR, lack))
            for command in self.scheduler.step(time.time(), [*self._others_changes(), *arrived]):
                if isinstance(command, RunFinished):
                    finished = command
                else:
                    self._carry_out(command)
            self.board_feed.catch_up()
        effects, self._effects = self._effects, []
        for effect in effects:
            effect()
        return finished

    def look_at_target(self) -> str | None:
        """Reports the commits that others have put on the target, and returns its tip."""
        tip = self.objects.resolve(f"refs/heads/{self.target}")
        self.outside_commits.look(tip)
        return tip

    def _moved_by_others(self, tip: str | None) -> list[Message]:
        expected = self.scheduler.expected_tip
        if not (tip and expected) or tip == expected:
            return []
        self._recheck_done(expected, tip)
        return [messages.TargetMoved(tip)]

    def _recheck_done(self, old_tip: str, tip: str) -> None:
        """Parks done tasks whose work has left the target. The scheduler hears of it through the board."""
        branch = Branch(self.board, Git(self.board.layout.checkout), self.objects, self.target, tip)
        for warning in recheck_after_move(branch, old_tip):
            self.publisher.warn(warning)

    def _others_changes(self) -> list[Message]:
        changes = self.board_feed.changes()
        requested = (each.manual_request.agent for _, each in changes if each.manual_request)
        for name in filter(None, {*requested, *(task.agent for task, _ in changes)}):
            if not self.scheduler.has_agent(name):
                self.scheduler.add_agent(self.agent_set.pool(name))
        return [messages.TaskUpdated(task, progress) for task, progress in changes]

    def _record(self, message: Message) -> Message:
        """Stores what the message reports, and returns it as the scheduler is to see it."""
        if isinstance(message, AttemptResult | JudgeResult):
            agent = self.attempt_log.agent_of(message.job_id)
            if agent and message.report:
                message = replace(message, report=self.costs.complete(agent, message.report))
        match message:
            case AttemptResult():
                message = self.outside_commits.end(message)
                if task_id := self.attempt_log.task_of(message.job_id):
                    message = take_follow_ups(self.board, task_id, message, self.publisher.inform)
                self.attempt_log.attempted(message)
            case CheckResult():
                message = self.verdict_cache.complete(self.report_checker.judge(message))
                self.attempt_log.checked(message)
            case JudgeResult():
                self.attempt_log.judged(self.verdict_cache.complete(message))
            case messages.WorkerLost():
                self.publisher.warn("A worker died. Its work is saved, and a new worker takes over.")
            case messages.Landed() | messages.TargetMoved() | messages.LandingBlocked():
                if isinstance(message, messages.TargetMoved) and (landing := self.board.landing):
                    self._recheck_done(landing.old, message.tip)
                self.board.landing = None
            case Stop(reason=StopReason.INTERRUPTED) if self.syncer:
                self._effects.append(self.syncer.interrupt)
            case messages.Adjust(lanes=int(lanes)):
                self._effects.append(partial(self.executor.resize, lanes))
            case _:
                pass
        return message

    def _carry_out(self, command: Command) -> None:
        match command:
            case messages.Store():
                self.board.put(command.task)
                self.board.set_progress(command.task.id, command.progress)
            case messages.StartAttempt():
                self._start_attempt(command)
            case messages.StartCheck():
                self._start_check(command)
            case messages.StartJudge():
                self._start_judge(command)
            case messages.Recover(assignment=assignment):
                self.outside_commits.begin(assignment)
                self.attempt_log.recover(assignment, command.task_id)
                self._effects.append(
                    partial(self.executor.submit, assignment.lane, RecoverJob(assignment.job_id))
                )
            case CancelJob():
                self._effects.append(partial(self.executor.cancel, command))
            case messages.RecordCheck():
                self.attempt_log.record_check(command.attempt_id, command.result)
            case messages.Conclude():
                self.attempt_log.conclude(command)
            case messages.Build() | messages.Land():
                if isinstance(command, messages.Land) and (self.lander.merges or not command.works):
                    self.board.landing = Landing(self.target, command.old, command.new, command.task_ids)
                    self.builder.ticks.expect(self.board, command.works.values())
                self._effects.append(partial(self.git_worker.submit, command))
            case messages.Inspect() | messages.MergeUpstream():
                self._effects.append(partial(self.git_worker.submit, command))
            case messages.Sync():
                assert self.syncer
                self._effects.append(partial(self.syncer.submit, command, self.inbox.put))
            case CheckFlaked():
                remember_flakes(self.board, command.command, command.tests)
                self.publisher.publish(command)
            case _:
                self.publisher.publish(command)

    def _start_attempt(self, start: messages.StartAttempt) -> None:
        job_id, base, saved = start.assignment.job_id, start.base, start.progress.work
        works = (*start.blockers, *filter(None, [saved]))
        try:
            for work in start.blockers:
                if isinstance(built := self.builder.base_with(work, base), Failure):
                    self.inbox.put(AttemptResult(job_id=job_id, failure=built))
                    return
                base = built
        except GitError as error:
            lost = self.damage.explain(base, works, merging=True)
            result = AttemptResult(job_id=job_id, cancelled=bool(lost), broken=None if lost else str(error))
            for item in self._with_loss(result, lost):
                self.inbox.put(item)
            return
        self.damage.begin(job_id, base, works)
        try:
            base = self.lander.base_for(start.task, base, self.board.get)
            job = self.job_factory.attempt(replace(start, base=base))
        except LanesError as error:
            failure = Failure(gate=Gate.TASK, summary=f"It cannot start: {error}", final=True)
            self.inbox.put(AttemptResult(job_id=job_id, failure=failure))
            return
        self.outside_commits.begin(start.assignment)
        self.attempt_log.start_attempt(start.assignment.lane, job)
        self._effects.append(partial(self.executor.submit, start.assignment.lane, job))

    def _start_check(self, start: messages.StartCheck) -> None:
        self.attempt_log.start_check(start)
        self.damage.begin(start.job_id, start.commit, start.works.values())
        try:
            whole = self.report_checker.inform(start, self.job_factory.check(start))
            job = self.verdict_cache.trim(whole, needs_judge=start.needs_judge)
        except GitError as error:
            self.inbox.put(CheckResult(job_id=start.job_id, broken=str(error)))
            return
        if job:
            self._effects.append(partial(self.executor.submit, start.worker.number, job))
        else:
            self.inbox.put(CheckResult(job_id=start.job_id))

    def _start_judge(self, start: messages.StartJudge) -> None:
        job = self.job_factory.judge(start)
        self.attempt_log.start_judge(start)
        self.damage.begin(start.job_id, start.commit, (start.work,))
        self.verdict_cache.expect_judge(job)
        self._effects.append(partial(self.executor.submit, start.lane, job))
