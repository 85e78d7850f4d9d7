"""The loop that feeds the scheduler and carries out its commands.

Each turn is one transaction: it reads others' changes, steps the scheduler, and stores what that decided.
Only then is anything started or published, so that a kill at any moment leaves a board that says enough.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from lanes.board.store import Board, Landing
from lanes.executors.protocol import Executor
from lanes.git.command import Git
from lanes.landing.desk import Desk
from lanes.model.attempts import Failure
from lanes.model.errors import LanesError
from lanes.model.events import HookFinished, Notice, RunFinished, StopReason
from lanes.model.jobs import Activity, AttemptResult, CancelJob, CheckResult, RecoverJob
from lanes.process.deadline import Deadline
from lanes.run.crew import Crew
from lanes.run.inbox import Inbox, Item
from lanes.run.ledger import Ledger
from lanes.run.orders import Orders
from lanes.run.passes import Passes
from lanes.run.publisher import Publisher
from lanes.run.roster import Roster
from lanes.schedule import messages
from lanes.schedule.messages import Command, Message, Stop
from lanes.schedule.scheduler import Scheduler

_LONGEST_WAIT = 60.0  # waits stand still while a laptop sleeps, and a usage limit's reset does not


@dataclass(kw_only=True)
class Driver:
    board: Board
    target: str
    scheduler: Scheduler
    executor: Executor
    desk: Desk
    inbox: Inbox
    publisher: Publisher
    roster: Roster
    crew: Crew
    orders: Orders
    passes: Passes
    ledger: Ledger
    time_left: Deadline | None
    lack_of_space: Callable[[], str | None]
    _effects: list[Callable[[], None]] = field(default_factory=list)

    def drive(self) -> RunFinished:
        items = [*self.inbox.take(0), None]
        while True:
            due = self.scheduler.wake_at is not None and self.scheduler.wake_at <= time.time()
            if self.time_left and not self.time_left.left():
                items.append(Stop(StopReason.MAX_TIME))
                self.time_left = None
            news = [item for item in items if not self._is_only_told(item)]
            if (news or due) and (finished := self._turn(news)):
                return finished
            times = filter(None, (self.publisher.flush(), self.scheduler.wake_at))
            waits = [_LONGEST_WAIT, *(moment - time.time() for moment in times)]
            items = self.inbox.take(
                min(*waits, self.time_left.next_wait() if self.time_left else _LONGEST_WAIT)
            )

    def _is_only_told(self, item: Item) -> bool:
        if isinstance(item, Exception):
            raise item
        if isinstance(item, Activity):
            self.ledger.note(item)
        elif isinstance(item, Notice | HookFinished):
            self.publisher.publish(item)
        return isinstance(item, Activity | Notice | HookFinished)

    def _turn(self, news: list[Item]) -> RunFinished | None:
        finished = None
        with self.board.transaction():
            arrived = [self._record(item) for item in news if isinstance(item, Message)]
            arrived[:0] = self._moved_by_others()
            if lack := self.lack_of_space():
                arrived.append(Stop(StopReason.ERROR, lack))
            for command in self.scheduler.step(time.time(), [*self._others_changes(), *arrived]):
                if isinstance(command, RunFinished):
                    finished = command
                else:
                    self._carry_out(command)
            self.roster.catch_up()
        effects, self._effects = self._effects, []
        for effect in effects:
            effect()
        return finished

    def _moved_by_others(self) -> list[Message]:
        expected = self.scheduler.expected_tip
        tip = self.desk.objects.resolve(f"refs/heads/{self.target}") if expected else None
        if not (tip and expected) or tip == expected:
            return []
        if not Git(self.board.layout.checkout).contains(tip, expected):
            self.publisher.warn(
                f"{self.target} was rewritten, and no longer holds {expected[:8]}. Done tasks stay done, and "
                "their dependents go on from the branch as it is now."
            )
        return [messages.TargetMoved(tip)]

    def _others_changes(self) -> list[Message]:
        changes = self.roster.changes()
        for name in {task.agent for task, _ in changes if task.agent}:
            if not self.scheduler.has_agent(name):
                self.scheduler.add_agent(self.crew.pool(name))
        return [messages.TaskUpdated(task, progress) for task, progress in changes]

    def _record(self, message: Message) -> Message:
        match message:
            case AttemptResult():
                self.ledger.attempted(message)
            case CheckResult():
                message = self.passes.complete(message)
                self.ledger.checked(message)
            case messages.WorkerLost():
                self.publisher.warn("A worker died. Its work is saved, and a new worker takes over.")
            case messages.Landed() | messages.TargetMoved() | messages.LandingBlocked():
                self.board.landing = None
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
            case messages.Recover(flight=flight):
                self.ledger.recover(flight, command.task_id)
                self._effects.append(partial(self.executor.submit, flight.lane, RecoverJob(flight.job_id)))
            case CancelJob():
                self._effects.append(partial(self.executor.cancel, command))
            case messages.Conclude():
                self.ledger.conclude(command)
            case messages.Build() | messages.Land() | messages.Branch():
                if isinstance(command, messages.Land):
                    self.board.landing = Landing(self.target, command.old, command.new, command.task_ids)
                self._effects.append(partial(self.desk.submit, command))
            case _:
                self.publisher.publish(command)

    def _start_attempt(self, start: messages.StartAttempt) -> None:
        try:
            job = self.orders.attempt(start)
        except LanesError as error:
            failure = Failure(gate="task", summary=f"It cannot start: {error}", final=True)
            self.inbox.put(AttemptResult(job_id=start.flight.job_id, failure=failure))
            return
        self.ledger.start_attempt(start.flight.lane, job)
        self._effects.append(partial(self.executor.submit, start.flight.lane, job))

    def _start_check(self, start: messages.StartCheck) -> None:
        self.ledger.start_check(start)
        if job := self.passes.trim(self.orders.check(start)):
            self._effects.append(partial(self.executor.submit, start.lane, job))
        else:
            self.inbox.put(CheckResult(job_id=start.job_id))
