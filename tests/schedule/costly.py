"""The seeded world of `Chaos`, with costs that vary, escalation, outcomes and unexplained errors."""

import random
from collections import Counter

from msgspec.structs import replace

from lanes.lane.outcomes import outcome_failure
from lanes.model.agents import AgentOutcome, AgentReport, Ending
from lanes.model.attempts import Gate, Purpose
from lanes.model.events import AgentChanged, AgentState, StopReason
from lanes.model.tasks import Status
from lanes.schedule.dispatch.unexplained import MOST_ERRORS
from lanes.settings.resolve import escalation_of
from tests.schedule.chaos import Chaos

UNEXPLAINED = AgentReport(ending=Ending.OVERLOADED, unexplained=True, detail="odd")


class Costly(Chaos):
    def __init__(self, seed):
        super().__init__(seed)
        dice = self.own_dice = random.Random(f"costly {seed}")
        self.settings = replace(self.settings, escalate=dice.choice(((), ("x",), ("x:1", "y:2"))))
        self.steps = escalation_of(self.settings)
        self.has_no_key = "x" if dice.random() < self.trouble else None
        self.is_broken = dice.choice(("a", "x")) if dice.random() < self.trouble else None
        self.provokes = dice.choice(list(self.board)) if dice.random() < 2 * self.trouble else None

    def one_run(self):
        self.errors, self.has_worked = Counter(), set()
        finished = super().one_run()
        if finished and finished.stop_reason is StopReason.MAX_COST:
            assert self.spent >= self.settings.max_cost, "a run stops short of its budget"
        return finished

    def agent_pass(self, start):
        result, dice = super().agent_pass(start), self.own_dice
        if start.agent == self.has_no_key:
            return replace(result, report=AgentReport(ending=Ending.UNUSABLE), work=None, failure=None)
        if start.agent == self.is_broken or start.task.id == self.provokes:
            return replace(result, report=UNEXPLAINED, work=None, failure=None)
        if not result.report.ending.charged:
            return result
        report = replace(result.report, cost_usd=dice.uniform(1, 1.5))
        if dice.random() < self.trouble / 2:
            outcome = dice.choices((AgentOutcome.GAVE_UP, AgentOutcome.QUESTION), (4, 1))[0]
            return replace(
                result, report=replace(report, outcome=outcome), failure=outcome_failure(outcome, "no")
            )
        return replace(result, report=report)

    def attempt_ends(self, message):
        start = self.assignments.get(message.job_id, (None,))[0]
        is_answer = super().attempt_ends(message)
        if is_answer and message.report and message.report.ending.charged:
            self.has_worked.add(start.agent)
        return is_answer

    def check_the_call(self, agent, *, is_review=False):
        super().check_the_call(agent, is_review=is_review)
        reports = [result.report for _, _, result in self.assignments.values() if result.report]
        owed = self.spent + sum(report.cost_usd or 0 for report in reports) + len(self.judging)
        assert owed < (self.settings.max_cost or owed + 1), "running passes will use up the budget"

    def check_the_start(self, start):
        super().check_the_start(start)
        agent, progress, steps = start.agent, start.progress, list(self.steps)
        if agent and not start.task.agent:
            assert (agent in steps) == bool(progress.escalated_to), "a task skips a step, or goes back"
        if agent in steps:
            for earlier in steps[: steps.index(agent)]:
                assert earlier in self.ever_unable(start.task.id) | set(progress.tried), "a step is skipped"
        if agent and start.task.id == self.provokes:
            self.errors[agent] += 1
            excused = (
                self.fresh_starts[start.task.id] + self.most_lanes
            )  # edits, and errors that met other tasks too
            assert self.errors[agent] <= MOST_ERRORS + excused, "a task provokes errors for ever"

    def ever_unable(self, task_id):
        """The agents that a run may have passed over. An answer to a review forgets who has tried."""
        everyone = task_id == self.provokes or self.route.proposes
        return set(self.steps) if everyone else {self.has_no_key, self.is_broken}

    def carry_out(self, command):
        is_drop = isinstance(command, AgentChanged) and command.state is AgentState.DROPPED
        if is_drop and command.reason.endswith("odd") and command.agent != self.is_broken:
            assert command.agent not in self.has_worked, "one task has an agent dropped that works for others"
        super().carry_out(command)

    def store(self, task, progress):
        before, earlier = self.board[task.id]
        if len(progress.handovers) > len(earlier.handovers):
            failure = progress.handovers[-1].failure
            assert not (task.agent or failure.gate is Gate.QUESTION), "it is escalated, and must not be"
            assert progress.purpose is Purpose.ESCALATE
            assert (
                failure.gate is Gate.GAVE_UP or earlier.resamples == self.settings.resamples or progress.work
            )
        if task.status is Status.PARKED and before.status is not Status.PARKED:
            steps_left = self.steps and progress.escalated_to != list(self.steps)[-1]
            is_exempt = task.agent or progress.failure.final or progress.manual_request
            assert is_exempt or not steps_left, "it is parked before it was escalated"
        super().store(task, progress)
