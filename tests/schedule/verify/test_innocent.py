"""Seeded runs in which a batch fails, and no task or only one is at fault."""

import random

import pytest

from lanes.model.attempts import Check, Failure, Gate, Progress, Verdict
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.plan.simulator import ROOT, Simulator
from lanes.schedule.estimates import learn
from lanes.schedule.messages import Conclude

SUITE = Check(command="suite")


class World(Simulator):
    """`fault(world, start, check, the tasks in the tree)` gives the gate that fails, if any."""

    def __init__(self, seed, tasks, fault, **settings):
        dice = random.Random(seed)
        settings = Settings(**{"check": (SUITE,), "check_jobs": dice.choice((1, 2, 4)), **settings})
        entries = [(task, Progress()) for task in tasks]
        seconds = {task.id: dice.uniform(10, 100) for task in tasks}
        super().__init__(
            entries, settings, lanes=6, mix={"a": None}, estimates=learn(), seconds=lambda t: seconds[t.id]
        )
        self.fault, self.charged, self.checks = fault, [], 0

    def present(self, commit):
        found = set()
        while commit != ROOT:
            commit, work = self.parents[commit]
            found.update(work.paths)
        return found

    def check(self, start):
        self.checks += 1
        assert self.checks < 500, "it checks for ever"
        verdicts = []
        for check in start.checks:
            if gate := self.fault(self, start, check, self.present(start.commit)):
                failure = Failure(gate=gate, summary="red", check=None if gate is Gate.SETUP else check)
                return 60, CheckResult(job_id=start.job_id, failure=failure, verdicts=tuple(verdicts))
            verdicts.append(Verdict(gate=check.gate, sha="", passed=True, command=check.command, seconds=60))
        return 60, CheckResult(job_id=start.job_id, verdicts=tuple(verdicts))

    def carry_out(self, command):
        if isinstance(command, Conclude) and command.failure:
            self.charged.append(command.attempt_id.partition("-")[0])
        super().carry_out(command)

    def outcome(self):
        self.run()
        return len(self.present(self.tip)), self.charged


def tasks(count, *first):
    return [*first, *(Task(id=f"t{number}") for number in range(count - len(first)))]


@pytest.fixture(params=range(12))
def seed(request):
    return request.param


def test_a_check_that_refuses_only_large_changes_blames_nobody(seed):
    def fault(world, start, check, present):
        return len(start.works) > 1 and Gate.CHECK

    check = (Check(command="few $LANES_CHANGED_FILES"),)
    assert World(seed, tasks(20), fault, check=check).outcome() == (20, [])


def test_a_check_that_a_dependent_has_outdated_binds_no_bystander(seed):
    def fault(world, start, check, present):
        return check.task_id and ("a" not in present or "b" in present) and Gate.TASK_CHECK

    board = tasks(7, Task(id="a", checks=("own",)), Task(id="b", blocked_by=("a",)))
    assert World(seed, board, fault).outcome() == (7, [])


def test_a_neighbours_check_never_runs_without_that_neighbours_work(seed):
    flakes = [True]

    def fault(world, start, check, present):
        assert not check.task_id or "a" in present
        return check.task_id and len(start.works) > 1 and flakes and flakes.pop() and Gate.TASK_CHECK

    assert World(seed, tasks(7, Task(id="a", checks=("own",))), fault).outcome() == (7, [])


def test_an_outage_of_the_set_up_blames_nobody(seed):
    def fault(world, start, check, present):
        return 0 < world.now < 200 and Gate.SETUP

    assert World(seed, tasks(4), fault).outcome()[1] == []


def test_muting_the_test_that_makes_the_target_red_is_no_mend():
    def fault(world, start, check, present):
        return Gate.TESTS if present else Gate.CHECK

    assert World(1, tasks(1), fault, allow_red=True, repairs=1).outcome() == (0, ["t0", "t0"])
