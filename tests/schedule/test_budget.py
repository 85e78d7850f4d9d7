"""`max_cost` on 8 lanes, on a simulated clock."""

import random

import pytest

from benchmarks.costs import LANES, Capped
from lanes.model.agents import AgentOutcome, AgentReport, Ending
from lanes.model.events import StopReason
from lanes.model.settings import Settings
from lanes.schedule.budget import Budget
from lanes.schedule.state import PassKind


@pytest.mark.parametrize("cap", [0.1, 3, 6, 12, 30])
def test_a_run_stops_within_one_dearest_attempt_of_the_cap(cap):
    for dice in map(random.Random, range(10)):
        costs = [dice.uniform(0.5, 1.5) for _ in range(50)]
        world = Capped(costs, dice.choice(((), costs[-10:])), max_cost=cap)
        assert world.run().finished.stop_reason is StopReason.MAX_COST
        assert cap <= sum(world.paid) < cap + max(world.paid)


def test_attempts_that_suddenly_cost_half_as_much_again_keep_to_the_cap():
    world = Capped([1.5] * 20, [1] * 20, max_cost=8)
    world.run()
    assert sum(world.paid) == 9


@pytest.mark.parametrize(
    ("history", "settings", "at_once"),
    [
        ((), {"max_cost": 40}, LANES),
        ((), {"max_cost": 10}, 2),
        ((), {"max_cost": 10, "max_attempt_cost": 1}, LANES),
        ((), {"max_cost": 40, "max_attempt_cost": 20}, 2),
        ([0.01] * 3, {"max_cost": 1}, LANES),
        ([20] * 20, {"max_cost": 40}, 2),
        ([None], {"max_cost": 1}, LANES),  # The cap never sees this agent.
    ],
)
def test_as_many_lanes_start_as_the_cap_has_room_for(history, settings, at_once):
    starts = Capped([0.01] * 10, history, **settings).run().starts
    assert sum(start.at == 0 for start in starts) == at_once


@pytest.mark.parametrize(
    ("said", "frees_lanes"),
    [
        ({"ending": Ending.CAPPED}, True),
        ({"ending": Ending.TIMEOUT}, True),
        ({"ending": Ending.TIMEOUT, "cost_usd": None}, False),
        ({"ending": Ending.FAILED}, False),
        ({"ending": Ending.FINISHED, "outcome": AgentOutcome.QUESTION}, False),
    ],
)
def test_a_cheap_pass_frees_lanes_unless_it_ended_early(said, frees_lanes):
    budget, kind = Budget(Settings(max_cost=2)), PassKind("agent")
    budget.learn(kind, AgentReport(**{"cost_usd": 0.01} | said))
    budget.occupy(kind)
    assert budget.has_room == frees_lanes


def test_a_generous_cap_idles_no_lane():
    costs = [random.Random(seed).uniform(0.5, 1.5) for seed in range(40)]
    assert Capped(costs, max_cost=100).run().starts == Capped(costs).run().starts
