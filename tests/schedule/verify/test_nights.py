"""Seeded nights on a simulated clock. They count checks and passes, and time nothing."""

import random

import pytest

from benchmarks.simulated_night import Faults, Night
from lanes.model.attempts import Gate, Verdict
from lanes.model.jobs import CheckResult
from lanes.model.workers import Worker
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.messages import CheckKind, Outbox, StartCheck
from lanes.schedule.verify.candidates import Aim
from lanes.schedule.verify.jobs import CandidateJobs


def drained(tasks, lanes, faults, seed, **options):
    dice = random.Random(seed)
    night = Night([dice.uniform(1, 3) for _ in range(tasks)], lanes, 1, faults, seed=seed, **options)
    night.run()
    assert sorted(name for _, name in night.landings) == sorted(night.seconds)
    assert night.passes == tasks + len(night.wrong) + len(night.pairs), "an innocent task was repaired"
    return night


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("faults", "names", "most_suites"),
    [(Faults(), False, 0.7), (Faults(0.15, 0.025), False, 1.2), (Faults(0.15, 0.025, 0.05), True, 0.8)],
)
def test_two_checkers_find_every_culprit_with_few_suites(faults, names, most_suites, seed):
    assert drained(120, 8, faults, seed, names=names, check_jobs=2).suites <= most_suites * 120


def test_a_long_line_with_several_clashes_is_checked_in_overlapping_blocks(monkeypatch):
    aims, add = set(), CandidateJobs.add
    monkeypatch.setattr(CandidateJobs, "add", lambda self, each: aims.add(each.aim) or add(self, each))
    drained(600, 300, Faults(clashing=0.03), 1)
    assert Aim.OVERLAP in aims


@pytest.mark.parametrize(("cpu_seconds", "capacity"), [(0.1, 8), (10, 4), (20, 2), (40, 1)])
def test_the_checkers_fit_the_cores_that_a_check_is_seen_to_use(cpu_seconds, capacity):
    checkers = Checkers(Outbox("", 0), lanes=8, check_jobs=None)
    checkers.set_cores(4)
    assert checkers.capacity == 4
    place = {"worker": Worker.checker(1), "base": "", "commit": ""}
    checkers.start(StartCheck(job_id="1", kind=CheckKind.TARGET, checks=(), retries=0, **place))
    verdict = Verdict(gate=Gate.CHECK, sha="", passed=True, seconds=10)
    checkers.finish(CheckResult(job_id="1", verdicts=(verdict,), cpu_seconds=cpu_seconds))
    assert checkers.capacity == capacity
