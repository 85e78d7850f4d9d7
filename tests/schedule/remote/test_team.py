"""The seeded world of `Costly`, with a remote that is often down and a teammate who pushes to it."""

import os
from collections import Counter

import pytest
from msgspec.structs import replace

from lanes.model.attempts import Progress, Purpose, Stage, Work
from lanes.model.events import StopReason
from lanes.model.remotes import Route
from lanes.model.tasks import DoneHow, Status
from lanes.plan.simulator import ROOT
from lanes.schedule import messages
from tests.schedule.costly import Costly

SEEDS = int(os.getenv("LANES_SIMULATION_SEEDS", "1200")) // 20
BASE, COPY = "origin/main", "origin/nightly"


class Team(Costly):
    def __init__(self, seed, route, **settings):
        super().__init__(seed)
        self.settings, self.route = replace(self.settings, **settings), route
        self.merges, self.mended_by = self.settings.land == "target", None
        self.heads = {BASE: ROOT}
        self.seen = Counter()

    def holds(self, commit, other):
        return other == ROOT or any(other in (each, work.merges) for each, work in self.history(commit))

    def teammate_pushes(self):
        own = Work(attempt_id=f"team-{self.dice.random()}", base="", commit="", paths=("theirs",), agent="")
        self.heads[BASE] = self.commit(own, self.heads[BASE])
        return own

    def one_run(self):
        finished = super().one_run()
        return None if finished and "has not gone out" in finished.detail else finished

    def meddle(self):
        if self.mishap(1 / 5):
            self.teammate_pushes()
        return super().meddle()

    def edit(self, old):
        if not old.merges_commit and {f"t{int(old.id[1:]) - 1}"} - {"t-1"} <= self.board.keys():
            super().edit(old)

    def store(self, task, progress):
        if task.id not in self.board:
            self.board[task.id] = task, progress
            self.owner[progress.work.attempt_id], self.asked[progress.work.attempt_id] = task.id, task.request
            self.seen["merge task"] += 1
        super().store(task, progress)

    def work(self, start, paths):
        merges = start.progress.work and start.progress.work.merges
        work = replace(super().work(start, paths), merges=merges)
        self.parents[work.commit] = start.base, work
        return work

    def carry_out(self, command):
        if isinstance(command, messages.Sync):
            self.post(self.dice.expovariate(1), self.sync(command))
        elif isinstance(command, messages.MergeUpstream):
            self.post(0.01, self.merge_upstream(command))
        elif isinstance(command, messages.Land) and not command.works:
            self.post(0.1, self.catch_up(command))
        else:
            super().carry_out(command)

    def require_green(self, commit):
        assert {check.command for check in self.settings.check} <= self.green.get(commit, set())

    def catch_up(self, land):
        assert self.landing is None and self.holds(land.new, land.old)
        self.landing = ("",)
        self.require_green(land.new)
        if land.old != self.tip:
            return messages.TargetMoved(self.tip)
        if self.now < self.blocked_until:
            return messages.LandingBlocked("it is being rebased")
        self.tip = land.new
        self.seen["caught up"] += 1
        return messages.Landed()

    def sync(self, sync):
        if self.mishap():
            return messages.Synced(heads=dict(self.heads), trouble="it is down", is_unsent=bool(sync.push))
        if sync.push and not self.holds(self.heads.get(self.route.pushed_to, ROOT), sync.push):
            self.require_green(sync.push)
            assert self.holds(sync.push, self.heads.get(self.route.pushed_to, ROOT))
            self.heads[self.route.pushed_to] = sync.push
            self.seen["pushed"] += 1
        return messages.Synced(heads=dict(self.heads))

    def merge_upstream(self, asked):
        if self.holds(asked.onto, asked.head):
            return messages.UpstreamMerged(commit=asked.onto)
        if self.holds(asked.head, asked.onto):
            landed = {work.attempt_id: commit for commit, work in self.history(asked.head)}
            return messages.UpstreamMerged(commit=asked.head, landed=landed)
        name = f"merge-{asked.head}-{self.now}"
        work = Work(
            attempt_id=name, base=ROOT, commit=asked.head, paths=("theirs",), agent="", merges=asked.head
        )
        if self.is_red(asked.head) or self.mishap():
            self.faults[name] = True
        return messages.UpstreamMerged(
            commit=None if self.mishap() else self.commit(work, asked.onto), work=work
        )

    def land(self, land):
        """The commits before the tasks' own are the remote's."""
        assert self.landing is None and self.holds(land.new, land.old)
        self.landing = land.task_ids
        self.check_the_landing(land)
        if land.old != self.tip:
            return 0.1, messages.TargetMoved(self.tip)
        if self.now < self.blocked_until:
            return 0.1, messages.LandingBlocked("it is down")
        if failure := self.push_first(land):
            return 0.5, failure
        self.tip = land.new
        return 0.5, messages.Landed(0.5, pushed=land.new if self.route.pushes_first else None)

    def push_first(self, land):
        return None


class PushesFirst(Team):
    def __init__(self, seed):
        super().__init__(seed, Route(base=BASE, pushed_to=BASE), land="target")

    commit_as_a_person = Team.teammate_pushes

    def edit(self, old):
        if old.id not in self.tasks_in(self.heads[BASE]):  # An edit cannot take a push back.
            super().edit(old)

    def push_first(self, land):
        if not self.holds(land.new, self.heads[BASE]):
            self.seen["lost a race"] += 1
            return messages.LandingBlocked("it has moved", remote_moved=True)
        if self.mishap(1 / 2):
            self.seen["refused"] += 1
            return messages.LandingBlocked("a hook says no", may_be_its_work=True)
        self.heads[BASE] = land.new
        return None

    def check_the_end(self, finished):
        assert self.holds(self.heads[BASE], self.tip), "a task is done, and the remote lacks it"
        return super().check_the_end(finished)


class Nightly(Team):
    def __init__(self, seed):
        super().__init__(seed, Route(base=BASE, pushed_to=COPY), land="target")

    def teammate_pushes(self):
        own = super().teammate_pushes()
        if self.mishap(1 / 4):
            self.faults[own.attempt_id] = True
            self.seen["red base"] += 1

    def check_the_blame(self, concluded):
        if not concluded.attempt_id.startswith("merge-"):
            super().check_the_blame(concluded)

    def check_the_end(self, finished):
        if finished.stop_reason is StopReason.DRAINED:
            assert self.holds(self.heads.get(COPY, ROOT), self.tip), "it is drained, and not pushed"
        return super().check_the_end(finished)


class Reviews(Team):
    def __init__(self, seed):
        super().__init__(seed, Route(base=BASE, proposes=True), land="pr", wait_for_review=True)

    commit_as_a_person = Team.teammate_pushes

    def publish(self, land):
        self.check_the_landing(land)
        ((task_id, work),) = land.works.items()
        self.publishing[task_id] = work.attempt_id
        return self.dice.random(), messages.Published(task_id=task_id, how=None, branch="", commit=land.new)

    def wait(self, scheduler):
        """As in a run, what a sync has done is on the board before its message arrives."""
        arrived = super().wait(scheduler)
        self.has_synced = any(isinstance(each, messages.Synced) for each in arrived)
        return arrived

    def meddle(self):
        for name, (task, progress) in list(self.board.items()) if self.has_synced else ():
            is_ripe = all(self.status(blocker) is Status.DONE for blocker in task.blocked_by)
            if (
                progress.stage is Stage.REVIEW
                and task.status is Status.IN_PROGRESS
                and self.dice.random() < 0.3
            ):
                if self.mishap():
                    self.fresh_starts[name] += 1
                    again = replace(progress, stage=Stage.AGENT, purpose=Purpose.REPAIR, feedback="more")
                    self.board[name] = replace(task, status=Status.TODO), again
                    self.seen["sent back"] += 1
                elif self.mishap(1 / 2):
                    self.board[name] = replace(task, status=Status.PARKED, pull_request="#"), Progress()
                elif is_ripe:
                    self.board[name] = replace(task, status=Status.DONE, done_how=DoneHow.MERGED), Progress()
                    self.teammate_pushes()
                    self.seen["merged"] += 1
                yield messages.TaskUpdated(*self.board[name])
        yield from super().meddle()

    def check_the_end(self, finished):
        assert all(task.attempts == self.charged[task.id] for task, _ in self.board.values())
        is_capped = self.settings.max_iterations or self.settings.max_cost
        assert self.trouble or is_capped or {task.status for task, _ in self.board.values()} == {Status.DONE}
        return finished


@pytest.mark.timeout(0)
@pytest.mark.parametrize(
    ("world", "expected"),
    [
        (PushesFirst, {"lost a race", "refused", "caught up"}),
        (Nightly, {"merge task", "red base", "pushed", "caught up"}),
        (Reviews, {"sent back", "merged", "caught up"}),
    ],
)
def test_the_promises_hold_with_a_remote(world, expected):
    seen = Counter()
    for seed in range(SEEDS):
        try:
            (one := world(seed)).drain()
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        seen += one.seen
    assert seen.keys() >= expected
