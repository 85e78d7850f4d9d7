from types import SimpleNamespace

import pytest

from lanes.process import deadline
from lanes.process.deadline import Deadline


@pytest.fixture
def clock(monkeypatch):
    made = SimpleNamespace(now=0.0)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: made.now))
    return made


def test_waiting_as_told_takes_exactly_the_allowance(clock):
    allowance = Deadline(1800)
    while wait := allowance.next_wait():
        clock.now += wait
    assert clock.now == 1800


def test_a_night_asleep_costs_seconds(clock):
    allowance = Deadline(1800)
    clock.now += 8 * 3600
    assert allowance.left() == 1780
