"""LANES_SIMULATION_SEEDS=200000 makes the first test a long one."""

import os
import random

import pytest

from lanes.model.attempts import Check, Progress
from lanes.model.events import StopReason
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Task
from lanes.plan.simulator import Simulator
from lanes.schedule.estimates import learn
from lanes.schedule.state import SUCCESSORS
from lanes.schedule.transitions import StateMachine
from tests.schedule.chaos import Chaos
from tests.schedule.costly import Costly

SEEDS = int(os.getenv("LANES_SIMULATION_SEEDS", "1200"))


@pytest.mark.timeout(0)
@pytest.mark.parametrize("share", range(4))
def test_the_promises_hold_under_failures_limits_and_restarts(share, monkeypatch):
    reasons, reached, transition = set(), set(), StateMachine.transition

    def noting(self, node, new):
        reached.add(type(new))
        transition(self, node, new)

    monkeypatch.setattr(StateMachine, "transition", noting)
    for seed in range(share, SEEDS, 4):
        try:
            reasons.add(Costly(seed).drain().stop_reason)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert reasons >= {StopReason.DRAINED, StopReason.STUCK, StopReason.STALE}
    assert reached == SUCCESSORS.keys()


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(117593, id="a rival that was merged on top lands first"),
        pytest.param(131336, id="an outage follows a batch that another change made red"),
        pytest.param(154863, id="dependents are queued behind a check that is overdue"),
    ],
)
def test_the_promises_hold_in_a_rare_coincidence(seed):
    assert Chaos(seed).drain().stop_reason in (StopReason.DRAINED, StopReason.STUCK, StopReason.STALE)


def forecast(tasks, lanes, mix=None, check_seconds=0, **settings):
    entries = [(task, Progress()) for task in tasks]
    checks = (Check(command="suite"),) if check_seconds else ()
    return Simulator(
        entries,
        Settings(check=checks, **settings),
        lanes=lanes,
        mix=mix or {"a": None},
        estimates=learn(),
        check_seconds=check_seconds,
    ).run()


def task(name, seconds=2, **fields):
    return Task(id=name, title=name, estimate_seconds=seconds, **fields)


def chain(length, prefix="link"):
    return [task(f"{prefix}{at}", blocked_by=(f"{prefix}{at - 1}",) * bool(at)) for at in range(length)]


def test_the_longest_chain_goes_first_even_when_listed_last():
    assert forecast([*(task(f"t{n}") for n in range(70)), *chain(10)], 8).makespan == 20


def test_a_blocker_inherits_the_priority_of_its_dependent():
    tasks = [
        *chain(3),
        task("old", priority=1),
        task("dull", priority=4),
        task("hot", priority=0, blocked_by=("dull",)),
    ]
    order = [start.task_id for start in forecast(tasks, 1).starts]
    assert order == ["dull", "hot", "old", "link0", "link1", "link2"]


def test_a_chain_pays_for_each_check_once():
    others = [task(f"t{n}") for n in range(40)]
    assert forecast([*others, *chain(10)], 8, check_seconds=2).makespan <= 2 + 10 * 4 + 6


def test_a_task_starts_on_a_queued_blocker_as_soon_as_its_other_blocker_is_done():
    tasks = [task("change", 1), task("answer", 150, kind=Kind.RESPONSE)]
    tasks += [task("first", 0), task("both", blocked_by=("change", "answer"))]
    starts = {start.task_id: start.at for start in forecast(tasks, 4, check_seconds=100).starts}
    assert starts["both"] == 250


def test_overlapping_scopes_are_kept_apart_while_there_is_other_work():
    tasks = [task(name, scope=(f"{name[0]}/**",)) for name in ("a1", "a2", "b1", "b2")]
    assert [start.task_id for start in forecast(tasks, 2).starts[:2]] == ["a1", "b1"]
    assert forecast(tasks, 4).makespan == 2


@pytest.mark.parametrize("seed", range(40))
def test_no_lane_idles_while_a_task_is_ready(seed):
    dice = random.Random(seed)
    tasks = [
        task(
            f"t{n}",
            dice.randint(1, 9),
            blocked_by=tuple({f"t{dice.randrange(n)}" for _ in range(n and dice.randint(0, 2))}),
        )
        for n in range(40)
    ]
    lanes = dice.randint(1, 6)
    starts = {start.task_id: start.at for start in forecast(tasks, lanes).starts}
    ends = {each.id: starts[each.id] + each.estimate_seconds for each in tasks}
    for each in tasks:
        ready_at = max((ends[blocker] for blocker in each.blocked_by), default=0)
        for moment in range(int(ready_at), int(starts[each.id])):
            assert sum(starts[name] <= moment < ends[name] for name in starts) == lanes


def test_a_batch_shares_one_run_of_the_checks():
    tasks = [task(f"t{n}", 0) for n in range(96)]
    singly = forecast(tasks, 16, check_seconds=1, max_batch=1, queue_depth=1).makespan
    assert singly >= 96
    assert forecast(tasks, 16, check_seconds=1).makespan <= 10
