"""The seeded world, with agents that ask, split and give up, and people who answer, accept and send notes."""

import os
from collections import Counter

import pytest
from msgspec.structs import replace

from lanes.board import edits
from lanes.lane.outcomes import outcome_failure
from lanes.model.agents import AgentOutcome, Session
from lanes.model.attempts import AGENT_OUTCOMES, Gate, ManualRequest, Progress, Stage
from lanes.model.events import StopReason
from lanes.model.jobs import AttemptResult
from lanes.model.tasks import OPEN, DoneHow, Kind, Status, Task
from lanes.run.driver.follow_ups import take_follow_ups
from lanes.schedule import messages
from tests.schedule.chaos import FINISHED, Chaos
from tests.schedule.world import MemoryBoard

SEEDS = int(os.getenv("LANES_SIMULATION_SEEDS", "250"))


class _Board(MemoryBoard):
    def note(self, key, kind):
        """No parts are left over from an earlier pass."""

    def set_note(self, key, value):
        pass

    def get(self, task_id):
        return self.task(task_id) if task_id in self else None


class People(Chaos):
    def __init__(self, seed):
        super().__init__(seed)
        self.board = _Board(self.board)
        self.trouble = self.trouble or 0.05
        self.seen = Counter()
        self.told = {}  # attempt ID: the note that its agent was given
        self.stopped = set()  # the attempts whose agents gave an outcome, until a person accepts their work
        self.filed = {}  # job ID: how many parts its agent asked for

    def start(self, *args):
        scheduler = super().start(*args)
        scheduler._pools._pools["a"].resumes_in_place = True
        return scheduler

    def agent_pass(self, start):
        result = super().agent_pass(start)
        self.told[result.work.attempt_id] = start.task.note
        assert start.progress.exchanges == self.board.progress(start.task.id).exchanges
        if result.report != FINISHED:
            return result
        result = replace(
            result, report=replace(FINISHED, session=Session(id="s", agent=start.agent, directory=""))
        )
        if not self.mishap(1.5):
            return result
        self.stopped.add(result.work.attempt_id)
        self.filed[result.job_id] = self.dice.randint(0, 3)
        return replace(result, failure=outcome_failure(self.dice.choice(list(AgentOutcome)), "Because."))

    def turn(self, scheduler, inbox):
        """As the driver does, it makes a split on the board first."""
        before = dict(self.board)
        inbox = [self.split(each) if isinstance(each, AttemptResult) else each for each in inbox]
        changed = {name: entry for name, entry in self.board.items() if entry != before.get(name)}
        updates = [each for each in inbox if isinstance(each, messages.TaskUpdated)]
        updates += (messages.TaskUpdated(*entry) for entry in changed.values())
        return super().turn(scheduler, [*updates, *(each for each in inbox if each not in updates)])

    def split(self, result):
        if not (result.failure and result.failure.gate is Gate.SPLIT):
            return result
        parts = [f"t{len(self.board) + number}" for number in range(self.filed[result.job_id])]
        self.board |= {
            name: (Task(id=name, title="part", status=Status.BACKLOG), Progress()) for name in parts
        }
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("lanes.run.driver.follow_ups.file_follow_ups", lambda *_: parts)
            task_id = self.owner[result.work.attempt_id]
            return take_follow_ups(self.board, task_id, replace(result, follow_ups="parts"), len)

    def meddle(self):
        for name in list(self.board):
            if self.mishap(1 / 4) and self.decide(*self.board[name]):
                self.fresh_starts[name] += 1
                yield messages.TaskUpdated(*self.board[name])
        yield from super().meddle()

    def decide(self, task, progress):
        failure, work = progress.failure, progress.work
        if task.status is Status.PARKED and failure and failure.gate is Gate.QUESTION:
            self.seen["answer"] += 1
            return edits.answer(self.board, task.id, "Yes.")
        is_free = (
            all(self.status(name) is Status.DONE for name in task.blocked_by) and not progress.assignment
        )
        if task.status is Status.PARKED and is_free and work and work.paths and self.mishap(3):
            self.seen["accept"] += 1
            self.stopped.discard(work.attempt_id)
            self.told[work.attempt_id], self.asked[work.attempt_id] = task.note, task.request
            accepted = Progress(stage=Stage.GATES, work=work, manual_request=ManualRequest())
            return edits.queue_with(self.board, task, accepted)
        if task.status in OPEN and task.id not in (self.landing or ()) and self.mishap(1 / 2):
            self.seen["note"] += 1
            return edits.retry(self.board, task.id, f"note {self.now} {self.seen['note']}")
        return None

    def check_the_start(self, start):
        # A task that was split has no commit of its own for its dependents' base to hold.
        landed = [
            name for name in start.task.blocked_by if self.board.task(name).done_how is not DoneHow.CHILDREN
        ]
        super().check_the_start(replace(start, task=replace(start.task, blocked_by=tuple(landed))))

    def store(self, task, progress):
        before, earlier = self.board[task.id]
        if progress.work:
            self.owner[progress.work.attempt_id] = task.id
        if (
            task.status is Status.DONE
            and before.status is not Status.DONE
            and task.kind is not Kind.CONTAINER
        ):
            assert not earlier.unread_note, "it is done, and no agent has read its note"
            if task.done_how is DoneHow.CHILDREN:
                self.seen["parts"] += 1
                assert set(task.checks) <= self.green.get(earlier.work.base, set()), "its checks did not pass"
                self.board[task.id] = task, progress
                return
            assert earlier.work.attempt_id not in self.stopped, "work is done that its agent stopped"
            assert self.told[earlier.work.attempt_id] == task.note, "its agent had another note"
        if (
            progress.failure
            and progress.failure.gate in AGENT_OUTCOMES
            and progress.failure != earlier.failure
        ):
            self.seen[progress.failure.gate] += 1
            assert task.status is Status.PARKED, "an outcome gets a repair"
        super().store(task, progress)


@pytest.mark.timeout(0)
def test_the_promises_hold_between_agents_and_people():
    seen = Counter()
    for seed in range(SEEDS):
        world = People(seed)
        try:
            assert world.drain().stop_reason is not StopReason.ERROR
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        seen += world.seen
    assert seen.keys() == {"answer", "accept", "note", "parts", "question", "already_done", "gave_up"}
