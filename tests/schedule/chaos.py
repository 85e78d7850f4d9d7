"""A seeded world in which everything goes wrong, and that holds the scheduler to its promises."""

import random
from collections import Counter

from msgspec.structs import replace

from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Check, Failure, Gate, Progress, Stage, Verdict, Work
from lanes.model.events import AgentChanged, AgentState, StopReason
from lanes.model.jobs import AttemptResult, CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Kind, Status, Task
from lanes.plan.simulator import ROOT, Simulator
from lanes.schedule import messages
from lanes.schedule.estimates import learn


def random_board(dice, agents):
    tasks = []
    for number in range(dice.randint(1, 30)):
        kind = dice.choices(list(Kind), (12, 1, 1))[0]
        blockers = {f"t{dice.randrange(number)}" for _ in range(dice.choice((0, 0, 1, 2))) if number}
        tasks.append(
            Task(
                id=f"t{number}",
                title="task",
                kind=kind,
                blocked_by=tuple(sorted(blockers)),
                priority=dice.randint(0, 4),
                locks=(dice.choice("xy"),) if dice.random() < 0.15 else (),
                checks=(f"own {number}",) if dice.random() < 0.2 else (),
                scope=(f"{dice.choice('abc')}/**", "hot") if dice.random() < 0.2 else (),
                agent=dice.choice(agents) if dice.random() < 0.1 else None,
            )
        )
    dice.shuffle(tasks)
    return tasks


class Chaos(Simulator):
    def __init__(self, seed):
        dice = self.dice = random.Random(seed)
        self.caps = {name: dice.choice((None, 1, 3)) for name in ("a", "b")[: dice.randint(1, 2)]}
        settings = Settings(
            check=(Check(command="suite"),) * (dice.random() < 0.8),
            check_jobs=dice.choice((None, 1, 2)),
            check_every_commit=dice.random() < 0.2,
            max_batch=dice.choice((1, 3, 256)),
            queue_depth=dice.choice((1, 4)),
            repairs=dice.randint(0, 2),
            resamples=dice.randint(0, 1),
            stale_threshold=dice.choice((0, 1, 3)),
            max_iterations=dice.choice((None, None, 7)),
        )
        self.board = {task.id: (task, Progress()) for task in random_board(dice, list(self.caps))}
        super().__init__([], settings, lanes=dice.randint(1, 8), mix=self.caps, estimates=learn())
        self.trouble = dice.choice((0.0, 0.05, 0.2))  # the chance of each kind of mishap
        self.owner = {}  # attempt ID: task ID
        self.faults = {}  # attempt ID: True if it is red alone, or the task with which it is red
        self.assignments = {}  # job ID: (the command, when it ends, its result); they outlive a restart
        self.charged = Counter()
        self.green = {}  # commit: the commands that passed on it
        self.landing = None

    def drain(self):
        """Runs, is killed, and runs again, until a run ends by itself."""
        for _ in range(500):
            finished = self.one_run()
            if finished and finished.stop_reason not in (StopReason.MAX_ITERATIONS, StopReason.INTERRUPTED):
                return self.judge_the_end(finished)
        raise AssertionError("it never drains")

    def one_run(self):
        self.checks, self.paused, self.iterations, self.landing = {}, {}, 0, None
        self.own_jobs, self.dropped = set(), False
        on_target = {self.owner.get(work.attempt_id): commit for commit, work in self.history(self.tip)}
        landed = {
            name: commit
            for name, commit in on_target.items()
            if name and self.status(name) is not Status.DONE
        }
        agents = {
            start.assignment.attempt_id: start.agent
            for start, _, _ in self.assignments.values()
            if start.agent
        }
        scheduler, inbox = self.start(list(self.board.values()), agents, landed), []
        for _ in range(20_000):
            if finished := self.turn(scheduler, inbox):
                assert not self.assignments and not self.checks
                assert self.iterations <= (self.settings.max_iterations or self.iterations)
                return finished
            if self.dice.random() < self.trouble / 8:
                return None
            arrived = self.wait(scheduler)
            inbox = [*self.meddle(), *filter(self.arrives, arrived)]
        raise AssertionError("it never stops")

    def arrives(self, message):
        if isinstance(message, AttemptResult):
            start, _, result = self.assignments.get(message.job_id, (None, None, None))
            if result is not message:
                return False
            del self.assignments[message.job_id]
            if message.report and message.report.ending.charged and not self.cancelled(start):
                self.charged[start.task.id] += 1
            if message.report and message.report.ending in (Ending.FINISHED, Ending.INTERRUPTED):
                self.iterations += message.job_id in self.own_jobs
        elif isinstance(message, CheckResult):
            return self.checks.pop(message.job_id, None) is not None
        elif isinstance(message, messages.WorkerLost):
            return message.job_id in self.assignments or self.checks.pop(message.job_id, None) is not None
        elif not isinstance(message, messages.Built | messages.LaneOpened):
            self.landing = None
        return True

    def cancelled(self, start):
        return self.status(start.task.id) is Status.CANCELLED

    def meddle(self):
        """What people do meanwhile."""
        if self.dice.random() < self.trouble / 30:
            yield messages.Stop(StopReason.INTERRUPTED)
        if self.dice.random() < self.trouble / 10:
            task, progress = self.dice.choice(list(self.board.values()))
            if task.status in (Status.TODO, Status.IN_PROGRESS) and task.id not in (self.landing or ()):
                self.board[task.id] = replace(task, status=Status.CANCELLED), progress
                yield messages.TaskUpdated(*self.board[task.id])

    def status(self, task_id):
        return self.board[task_id][0].status

    def history(self, commit):
        while commit != ROOT:
            parent, work = self.parents[commit]
            yield commit, work
            commit = parent

    def tasks_in(self, commit):
        return [self.owner.get(work.attempt_id) for _, work in self.history(commit)]

    def is_red(self, commit):
        present = set(self.tasks_in(commit))
        faults = [self.faults.get(work.attempt_id) for _, work in self.history(commit)]
        return any(fault is True or (fault and fault in present) for fault in faults)

    def carry_out(self, command):
        if isinstance(command, messages.Store):
            before = self.board[command.task.id][0].status
            assert before not in (Status.DONE, Status.CANCELLED) or command.task.status is before
            self.board[command.task.id] = command.task, command.progress
        elif isinstance(command, messages.Recover):
            _, ends, result = self.assignments[command.assignment.job_id]
            self.post(max(0, ends - self.now), result)
        elif isinstance(command, AgentChanged) and command.state is AgentState.PAUSED:
            self.paused[command.agent] = command.until
        elif isinstance(command, AgentChanged):
            self.dropped |= command.state is AgentState.DROPPED
        else:
            super().carry_out(command)

    def attempt(self, start):
        task, job_id, dice = start.task, start.assignment.job_id, self.dice
        self.own_jobs.add(job_id)
        self.check_the_start(start)
        self.owner[start.assignment.attempt_id] = task.id
        saved = start.progress.work
        if start.agent:
            paths = (task.id, "hot") if dice.random() < self.trouble * 2 else (task.id,)
            work = self.work(start, paths)
            result = AttemptResult(job_id=job_id, work=work, report=AgentReport(ending=Ending.FINISHED))
            if dice.random() < self.trouble:
                self.faults[work.attempt_id] = dice.choice(
                    (True, dice.choice(sorted(self.board.keys() - {task.id}) or [0]))
                )
            if dice.random() < self.trouble:
                result = replace(
                    result, failure=Failure(gate=dice.choice((Gate.SCOPE, Gate.NO_CHANGE)), summary="bad")
                )
            elif dice.random() < self.trouble:
                ending = dice.choice((Ending.LIMITED, Ending.OVERLOADED, Ending.INTERRUPTED))
                retry_at = dice.choice((None, self.now + 500))
                result = replace(result, report=AgentReport(ending=ending, retry_at=retry_at))
            if result.failure and result.failure.gate is Gate.NO_CHANGE:
                result = replace(result, work=replace(work, paths=(), commit=work.base))
        elif isinstance(conflict := self.merge(saved, start.base), Failure):
            result = AttemptResult(job_id=job_id, failure=conflict)
        elif saved.paths:
            result = AttemptResult(job_id=job_id, work=self.work(start, saved.paths))
        else:
            result = AttemptResult(
                job_id=job_id, work=saved, failure=Failure(gate=Gate.NO_CHANGE, summary="none")
            )
        seconds = dice.expovariate(1 / 60) if start.agent else 0.1
        self.assignments[job_id] = start, self.now + seconds, result
        if dice.random() < self.trouble / 4:
            self.post(seconds / 2, messages.WorkerLost(job_id))
        return seconds, result

    def check_the_start(self, start):
        task, lane = start.task, start.assignment.lane
        running = [other for other, _, _ in self.assignments.values()]
        assert self.board[task.id][1].assignment == start.assignment, "a job started before it was stored"
        assert lane <= self.lanes and lane not in [other.assignment.lane for other in running]
        assert lane not in [check.lane for check in self.checks.values()]
        assert task.id not in [other.task.id for other in running], "a task runs twice"
        assert not any(set(task.locks) & set(other.task.locks) for other in running), "a lock is held twice"
        assert task.id not in self.tasks_in(self.tip), "landed work is done again"
        for blocker, _ in map(self.board.get, task.blocked_by):
            if blocker.kind is Kind.CHANGE:
                assert blocker.id in self.tasks_in(start.base), "the base lacks a blocker's work"
            else:
                assert blocker.status is Status.DONE
        if start.agent:
            assert start.progress.stage is Stage.AGENT, "finished work is paid for again"
            assert task.agent in (None, start.agent)
            assert sum(other.agent == start.agent for other in running) < (
                self.caps[start.agent] or self.lanes
            )
            assert self.paused.get(start.agent, 0) <= self.now

    def check(self, start):
        assert start.lane not in [check.lane for check in self.checks.values()]
        assert start.lane not in [other.assignment.lane for other, _, _ in self.assignments.values()]
        self.checks[start.job_id] = start
        assert len(self.checks) <= (self.settings.check_jobs or self.lanes)
        seconds, dice = self.dice.expovariate(1 / 20), self.dice
        if dice.random() < self.trouble / 4:
            return seconds, messages.WorkerLost(start.job_id)
        flaked = start.works and dice.random() < self.trouble ** (1 + start.retries)
        suite = next((check for check in start.checks if check.task_id is None), None)
        if start.checks and (flaked or (suite and self.is_red(start.commit))):
            failure = Failure(gate=Gate.CHECK, summary="red", check=suite or start.checks[0])
            return seconds, CheckResult(job_id=start.job_id, failure=failure)
        self.green.setdefault(start.commit, set()).update(check.command for check in start.checks)
        return seconds, CheckResult(
            job_id=start.job_id, verdicts=(Verdict(gate=Gate.CHECK, sha="", passed=True),)
        )

    def cancel(self, job_id):
        if job_id in self.checks:
            self.post(0.01, CheckResult(job_id=job_id, cancelled=True))
        elif job_id in self.assignments and self.assignments[job_id][0].agent:
            start, _, result = self.assignments[job_id]
            result = replace(result, failure=None, report=AgentReport(ending=Ending.INTERRUPTED))
            self.assignments[job_id] = start, self.now, result
            self.post(0, result)

    def merge(self, work, onto):
        known = {each.attempt_id for _, each in self.history(work.base)}
        newer = [each for _, each in self.history(onto) if each.attempt_id not in known]
        if "hot" in work.paths and any("hot" in each.paths for each in newer):
            return Failure(gate=Gate.CONFLICT, summary="conflict", paths=("hot",))
        return self.commit(work, onto)

    def land(self, land):
        assert self.landing is None
        self.landing = land.task_ids
        if self.dice.random() < self.trouble / 2:
            own = Work(attempt_id=f"person-{self.now}", base=self.tip, commit="", paths=("theirs",), agent="")
            self.tip = self.commit(own, self.tip)
        if land.old != self.tip:
            return 0.1, messages.TargetMoved(self.tip)
        added = self.tasks_in(land.new)[: len(land.task_ids)][::-1]
        assert tuple(added) == land.task_ids and self.tasks_in(land.new)[len(added) :] == self.tasks_in(
            self.tip
        )
        tasks = [self.board[task_id][0] for task_id in added]
        assert all(task.status is Status.IN_PROGRESS for task in tasks), "a cancelled task lands"
        needed = {check.command for check in self.settings.check} | {
            line for task in tasks for line in task.checks
        }
        assert needed <= self.green.get(land.new, set()), "the target moves to a tree that did not pass"
        if self.settings.check_every_commit and self.settings.check:
            assert all(commit in self.green for commit, _ in list(self.history(land.new))[: len(added)])
        self.tip = land.new
        return self.dice.random(), messages.Landed(self.dice.random())

    def judge_the_end(self, finished):
        settings, order = self.settings, [name for name in self.tasks_in(self.tip)[::-1] if name]
        landed = [task.id for task, _ in self.board.values() if task.done_how is DoneHow.LANDED]
        assert sorted(order) == sorted(landed), "each done task is exactly one commit"
        for task, progress in self.board.values():
            assert progress.assignment is None
            assert task.attempts == self.charged[task.id]
            assert task.attempts <= 1 + settings.repairs + settings.resamples + settings.conflicts * (
                1 + settings.resamples
            )
            if task.status is Status.DONE:
                assert all(self.status(blocker) is Status.DONE for blocker in task.blocked_by)
            if task.id in order:
                assert all(
                    order.index(name) < order.index(task.id) for name in task.blocked_by if name in order
                )
            if task.status in (Status.TODO, Status.IN_PROGRESS):
                assert finished.stop_reason is StopReason.STALE or task.id in finished.needs_person
                assert not finished.needs_person.get(task.id, "").startswith("no lane"), finished
        assert finished.stop_reason is not StopReason.NO_AGENT or self.dropped
        if not self.trouble:
            assert finished.stop_reason is StopReason.DRAINED
            assert all(task.attempts == (task.kind is not Kind.CONTAINER) for task, _ in self.board.values())
        return finished
