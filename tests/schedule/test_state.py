"""The rules that keep the scheduler's state in one place."""

import ast
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

import lanes.schedule
from lanes.model.attempts import Progress
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.plan.simulator import Simulator
from lanes.schedule.estimates import learn
from lanes.schedule.state import SUCCESSORS, Claim, Idle, Landing

# Beside its own attributes, each module may write only those of the records that it owns.
OWNED = {
    "transitions.py": {"state"},
    "tasks.py": {"task", "progress"},
    "graph.py": {"unmet", "priority", "chain"},
    "evidence.py": {"passed_at", "cleared_at", "landed_as", "is_queued", "apart"},
    "retests.py": {"base", "tests", "control_passed"},
    "pools.py": {
        *("running", "started", "dropped", "proven", "unproven_waits_until", "window"),
        *("paused_until", "refused_at", "refusals", "shown"),
    },
}


def test_no_object_sets_anothers_fields():
    found = {}
    for path in Path(lanes.schedule.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            is_write = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_write and ast.unparse(node.value) != "self":
                found.setdefault(path.name, set()).add(node.attr)
    assert found == OWNED


def test_the_page_on_internals_draws_exactly_the_transitions_that_exist():
    page = (Path(__file__).parents[2] / "docs/internals.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\|[^|]*\| ([\w, ]+) \|$", page, re.M)
    assert {name: set(successors.split(", ")) for name, successors in rows} == {
        kind.__name__: {successor.__name__ for successor in successors}
        for kind, successors in SUCCESSORS.items()
    }


@pytest.fixture
def scheduler():
    """Its one lane is at work on `a`, and `b` is ready."""
    entries = [(Task(id=name), Progress()) for name in "ab"]
    world = Simulator(entries, Settings(), lanes=1, mix={"agent": None}, estimates=learn())
    scheduler = world.start(entries, {}, {})
    world.turn(scheduler, world.wait(scheduler))
    scheduler.validate()
    return scheduler


@pytest.mark.parametrize(
    "damage",
    [
        lambda scheduler, a: setattr(a, "state", Idle()),
        lambda scheduler, a: setattr(a, "state", replace(a.state, claims=frozenset([Claim("lock", "x")]))),
        lambda scheduler, a: setattr(a, "task", replace(a.task, status=Status.TODO)),
        lambda scheduler, a: a.unmet.add("b"),
        lambda scheduler, a: scheduler._workers.vacate(1),
        lambda scheduler, a: scheduler._pools.vacate("agent"),
        lambda scheduler, a: scheduler._states.ready.take(lambda node: (), bool, may_pay=True),
    ],
)
def test_validation_notices_damage(scheduler, damage):
    damage(scheduler, scheduler._graph.nodes["a"])
    with pytest.raises(AssertionError):
        scheduler.validate()


def test_a_task_cannot_skip_its_gates(scheduler):
    with pytest.raises(AssertionError, match="a cannot go from Attempting"):
        scheduler._states.transition(scheduler._graph.nodes["a"], Landing(claims=frozenset()))
