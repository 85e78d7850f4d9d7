"""Unknown errors that come before the model has done anything, on a simulated clock."""

import pytest

from lanes.model.attempts import Progress
from lanes.model.events import AgentChanged, AgentState, StopReason
from lanes.model.jobs import AttemptResult, JudgeResult
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.plan.simulator import Simulator
from lanes.schedule.estimates import learn
from lanes.schedule.messages import Store
from tests.schedule.costly import UNEXPLAINED


class World(Simulator):
    """`fails` gets the agent, the task's ID and the time. A pass that gets through takes five minutes."""

    def __init__(self, fails, tasks, lanes, agents="a", **settings):
        entries = [(Task(id=f"t{number}"), Progress()) for number in range(tasks)]
        mix = dict.fromkeys(agents)
        super().__init__(entries, Settings(**settings), lanes=lanes, mix=mix, estimates=learn())
        self.fails, self.tasks, self.dropped, self.errors = fails, {}, [], 0
        self.finished = self.run().finished

    def attempt(self, start):
        if not self.fails(start.agent, start.task.id, self.now):
            return super().attempt(start)
        self.errors += 1
        return 1, AttemptResult(job_id=start.assignment.job_id, report=UNEXPLAINED)

    def judge(self, start):
        if not self.fails(start.agent, start.task.id, self.now):
            return 1, super().judge(start)[1]
        self.errors += 1
        return 1, JudgeResult(job_id=start.job_id, report=UNEXPLAINED)

    def carry_out(self, command):
        if isinstance(command, Store):
            self.tasks[command.task.id] = command.task
        elif isinstance(command, AgentChanged) and command.state is AgentState.DROPPED:
            self.dropped.append(command.agent)
        super().carry_out(command)

    def undone(self):
        return [task.id for task in self.tasks.values() if task.status is not Status.DONE]


@pytest.mark.parametrize(("tasks", "lanes"), [(1, 1), (2, 1), (20, 1), (3, 8), (20, 8), (40, 32)])
def test_an_agent_that_always_fails_is_dropped_and_no_task_is_charged_or_held(tasks, lanes):
    world = World(lambda *_: True, tasks, lanes)
    assert (world.finished.stop_reason, world.dropped) == (StopReason.NO_AGENT, ["a"])
    assert "odd" in world.finished.detail
    assert {(task.status, task.attempts) for task in world.tasks.values()} == {(Status.TODO, 0)}
    assert 35 <= world.now < 200


@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize("since", [0, 400])
def test_the_others_do_the_tasks_of_an_agent_that_stops_working(lanes, since):
    world = World(lambda agent, _, now: agent == "a" and now >= since, 60, lanes, "ab")
    assert (world.undone(), world.dropped) == ([], ["a"])


@pytest.mark.parametrize("lanes", [1, 8])
def test_trouble_that_passes_costs_nothing(lanes):
    world = World(lambda _, __, now: now < 30, 12, lanes)
    assert (world.undone(), world.dropped) == ([], [])
    assert {task.attempts for task in world.tasks.values()} == {1}


@pytest.mark.parametrize("lanes", [1, 2, 8])
@pytest.mark.parametrize("culprit", ["t0", "t5"])
@pytest.mark.parametrize(("agents", "judge"), [("a", None), ("ab", None), ("a", "j:1")])
def test_a_task_that_always_provokes_one_is_held_and_its_agent_goes_on(lanes, culprit, agents, judge):
    failing = "j" if judge else agents
    world = World(lambda agent, task, _: task == culprit and agent in failing, 6, lanes, agents, judge=judge)
    assert (world.undone(), world.dropped, world.errors) == ([culprit], [], 4 * len(failing))
    assert "odd" in world.finished.needs_person[culprit]
    assert world.tasks[culprit].attempts == bool(judge)


def test_a_task_that_provokes_one_agent_goes_to_another():
    world = World(lambda agent, task, _: (agent, task) == ("a", "t0"), 6, 2, "ab")
    assert (world.undone(), world.dropped) == ([], [])
