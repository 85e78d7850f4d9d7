"""Seeded runs in which added lines fail when they are kept beside each other."""

import random

from msgspec.structs import replace

from lanes.model.attempts import Gate
from lanes.schedule.messages import Conclude
from tests.schedule.verify.test_innocent import World, tasks


class Appends(World):
    """Every first pass adds a line to "list". That of t1 fails where it is merged on top of another's."""

    def __init__(self, seed):
        super().__init__(seed, tasks(4), lambda _, start, *rest: self.misfits(start.commit), check_retries=0)
        self.dice, self.kept, self.gates = random.Random(seed), {}, set()

    def misfits(self, commit):
        while commit in self.parents:
            if self.kept.get(commit) == "t1":
                return Gate.CHECK
            commit, _ = self.parents[commit]
        return None

    def work(self, start, paths):
        return super().work(start, (*paths, *(() if start.progress.failure else ("list",))))

    def merge(self, work, onto):
        commit = super().merge(work, onto)
        if "list" in work.paths and self.present(onto) - self.present(work.base):
            self.kept[commit] = work.paths[0]
        return commit

    def build(self, build):
        built = super().build(build)
        return replace(built, kept_both={each: ("list",) for each in built.results if each in self.kept})

    def check(self, start):
        return self.dice.expovariate(1 / 60), super().check(start)[1]

    def carry_out(self, command):
        if isinstance(command, Conclude) and command.failure:
            self.gates.add(command.failure.gate)
        super().carry_out(command)


def test_lines_that_fail_together_are_a_conflict_whichever_lands_first():
    worlds = [Appends(seed) for seed in range(200)]
    for world in worlds:
        assert world.outcome()[0] == 5
    assert set().union(*(world.gates for world in worlds)) == {Gate.CONFLICT}
