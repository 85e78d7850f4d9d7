"""A seeded world in which everything goes wrong, and that holds the scheduler to its promises."""

import random
from collections import Counter

from msgspec.structs import replace

from lanes.board import edits
from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Failure, Gate, Progress, Purpose, Stage, Verdict, Work
from lanes.model.events import AgentChanged, AgentState, StopReason
from lanes.model.jobs import AttemptResult, CheckResult, JudgeResult
from lanes.model.tasks import OPEN, DoneHow, Kind, Status, Task
from lanes.model.workers import Role, Worker
from lanes.plan.simulator import ROOT, Simulator
from lanes.schedule import messages
from lanes.schedule.dispatch.pools import HOUR
from lanes.schedule.estimates import learn
from lanes.schedule.messages import CheckKind
from lanes.schedule.retries import MOST_RACES
from lanes.settings.resolve import escalation_of
from tests.schedule.world import SUITE, random_board, random_settings

RUN_AGAIN = (StopReason.MAX_ITERATIONS, StopReason.MAX_COST, StopReason.INTERRUPTED, StopReason.STOPPED)
RUN_AGAIN += (StopReason.BASELINE_RED,)  # after an outage
FINISHED = AgentReport(ending=Ending.FINISHED, cost_usd=1.0)


class Chaos(Simulator):
    def __init__(self, seed):
        dice = self.dice = random.Random(seed)
        self.caps = {name: dice.choice((None, 1, 3)) for name in ("a", "b")[: dice.randint(1, 2)]}
        settings = random_settings(dice)
        self.board = random_board(dice, list(self.caps))
        super().__init__([], settings, lanes=dice.randint(1, 8), mix=self.caps, estimates=learn())
        self.most_lanes = self.lanes
        self.trouble = dice.choice((0.0, 0.05, 0.2))  # the chance of each kind of mishap
        self.owner = {}  # attempt ID: task ID
        self.asked = {}  # attempt ID: the request that its agent was given
        self.faults = {}  # attempt ID: True if it is red alone, or the task with which it is red
        self.hidden_faults = set()  # attempt IDs that only the held-out tests catch
        self.misfits = set()  # attempt IDs that are red if their lines in "list" are kept beside another's
        self.kept_both = {}  # commit: its attempt's ID
        self.blocked_until = 0.0  # Until then, nothing can land.
        self.assignments = {}  # job ID: (the command, when it ends, its result); they outlive a restart
        self.withdrawn = set()  # job IDs
        self.charged = Counter()
        self.fresh_starts = Counter()  # by task ID: the edits that entitle it to more attempts
        self.green = {}  # commit: the commands that passed on it
        self.approved = set()  # attempt IDs that a judge passed
        self.published = {}  # task ID: attempt ID
        self.late_blockers = set()  # tasks that were given a blocker after they began
        self.kills_workers = dice.choice(list(self.board)) if self.mishap() else None
        self.kills_checkers = dice.choice(list(self.board)) if self.mishap() else None
        self.names_tests = dice.random() < 0.5
        self.flaky = self.trouble * dice.choice((0, 1))
        self.down_after = self.down_until = 0.0  # Between these, every run of the suite fails.
        self.outages = 0
        self.mended_by = None  # The target starts red, and is green once it has this task's work.
        if settings.allow_red and settings.check and self.mishap(3):
            self.mended_by = dice.choice(list(self.board))

    def mishap(self, times=1.0):
        return self.dice.random() < self.trouble * times

    def drain(self):
        """Runs, is killed, and runs again, until a run ends by itself."""
        for _ in range(500):
            finished = self.one_run()
            if finished and finished.stop_reason not in RUN_AGAIN:
                return self.check_the_end(finished)
        raise AssertionError("it never drains")

    def one_run(self):
        self.checks, self.judging, self.paused, self.calls = {}, {}, {}, []
        self.own_jobs, self.dropped, self.landing, self.publishing = set(), set(), None, {}
        self.iterations, self.spent, self.on_pause, self.lanes = 0, 0.0, False, self.most_lanes
        self.told_to_stop = False
        self.cancelled_at_once = Counter()  # by commit
        self.check_began = {}  # job ID: when
        on_target = {self.owner.get(work.attempt_id): commit for commit, work in self.history(self.tip)}
        landed = {
            name: commit
            for name, commit in on_target.items()
            if name and self.status(name) is not Status.DONE
        }
        agents = {start.assignment.attempt_id: start.agent for start in self.attempting() if start.agent}
        scheduler, inbox = self.start(list(self.board.values()), agents, landed), []
        for _ in range(20_000):
            if finished := self.turn(scheduler, inbox):
                assert not (self.assignments or self.checks or self.judging or self.publishing)
                assert self.iterations <= (self.settings.max_iterations or self.iterations)
                return finished
            scheduler.validate()
            if self.mishap(1 / 8):
                return None
            arrived = self.wait(scheduler)
            inbox = [*self.meddle(), *filter(self.arrives, arrived)]
        raise AssertionError("it never stops")

    def attempting(self):
        return [start for start, _, _ in self.assignments.values()]

    def arrives(self, message):
        """Keeps the books, and drops the second of two answers to one job."""
        match message:
            case AttemptResult():
                return self.attempt_ends(message)
            case CheckResult():
                return self.checks.pop(message.job_id, None) is not None
            case JudgeResult():
                if not (start := self.judging.pop(message.job_id, None)):
                    return False
                self.spent += message.report.cost_usd or 0
                if message.passed:
                    self.approved.add(start.work.attempt_id)
            case messages.WorkerLost(job_id=job_id):
                return job_id in self.assignments or self.checks.pop(job_id, 0) or self.judging.pop(job_id, 0)
            case messages.Adjust():
                self.on_pause = self.on_pause if message.paused is None else message.paused
                self.lanes = message.lanes or self.lanes
            case messages.Published():
                self.published[message.task_id] = self.publishing.pop(message.task_id)
            case messages.Landed() | messages.TargetMoved() | messages.LandingBlocked():
                self.landing = None
        return True

    def attempt_ends(self, message):
        start, _, result = self.assignments.get(message.job_id, (None, None, None))
        if result is not message:
            return False
        del self.assignments[message.job_id]
        if report := message.report:
            self.spent += report.cost_usd or 0
            if report.ending.charged and message.job_id not in self.withdrawn:
                self.charged[start.task.id] += 1
            if report.ending in (Ending.FINISHED, Ending.INTERRUPTED):
                self.iterations += message.job_id in self.own_jobs
        return True

    def meddle(self):
        """What people do meanwhile."""
        dice = self.dice
        if self.mishap(1 / 30):
            reason = dice.choice((StopReason.INTERRUPTED, StopReason.STOPPED))
            self.told_to_stop |= reason is StopReason.STOPPED
            yield messages.Stop(reason)
        if self.mishap(1 / 10) and not self.on_pause:
            self.post(0, messages.Adjust(paused=True))
            self.post(dice.expovariate(1 / 100), messages.Adjust(paused=False))
        if self.mishap(1 / 20):
            self.post(0, messages.Adjust(lanes=dice.randint(1, self.most_lanes)))
        if self.mishap(1 / 20):
            task = Task(id=f"t{len(self.board)}", title="new", blocked_by=(dice.choice(list(self.board)),))
            self.board[task.id] = task, Progress()
            yield messages.TaskUpdated(*self.board[task.id])
        if self.mishap(1 / 30) and not self.outages:
            self.down_after, self.down_until, self.outages = self.now, self.now + dice.expovariate(1 / 100), 1
        if self.mishap(1 / 20) and not self.landing:
            self.commit_as_a_person()
            yield messages.TargetMoved(self.tip)
        if self.mishap(1 / 30):
            self.blocked_until = self.now + dice.expovariate(1 / 30)
        if self.mishap(1 / 2):
            busy = [name for name, (task, progress) in self.board.items() if progress.work]
            task = self.board.task(dice.choice(dice.choice((busy, None)) or list(self.board)))
            # The board refuses to change a task that is landing.
            if task.status is not Status.DONE and task.id not in (self.landing or ()):
                self.edit(task)
                yield messages.TaskUpdated(*self.board[task.id])
        # As in a run, what people did to the board comes first.
        if self.mishap(1 / 30):
            saved = [progress.work for task, progress in self.board.values() if progress.work]
            lost = [work for work in saved if dice.random() < 0.2]
            self.fresh_starts.update(self.owner[work.attempt_id] for work in lost)
            yield messages.ObjectsLost(frozenset(work.attempt_id for work in lost))

    def edit(self, old):
        number = int(old.id[1:])
        new = self.dice.choice(
            (
                replace(old, status=Status.CANCELLED if old.status in OPEN else Status.TODO),
                replace(old, status=Status.BACKLOG),
                replace(old, body=f"edited at {self.now}"),
                replace(old, checks=(f"own {number} at {self.now}",)),
                replace(old, priority=self.dice.randint(0, 4)),
                replace(old, blocked_by=tuple({*old.blocked_by, f"t{number - 1}"} - {"t-1"})),
            )
        )
        new = edits.revise(self.board, old, new)
        if new.blocked_by != old.blocked_by:
            self.late_blockers.add(old.id)
        if new.status is not old.status or new.request != old.request:
            self.fresh_starts[old.id] += 1
            if assignment := self.board.progress(old.id).assignment:
                self.withdrawn.add(assignment.job_id)

    def status(self, task_id):
        return self.board.task(task_id).status

    def history(self, commit):
        while commit != ROOT:
            parent, work = self.parents[commit]
            yield commit, work
            commit = parent

    def tasks_in(self, commit):
        return [self.owner.get(work.attempt_id) for _, work in self.history(commit)]

    def commit_as_a_person(self):
        own = Work(attempt_id=f"person-{self.now}", base=self.tip, commit="", paths=("theirs",), agent="")
        self.tip = self.commit(own, self.tip)

    def failing_tests(self, commit):
        present = set(self.tasks_in(commit))
        faults = {work.attempt_id: self.faults.get(work.attempt_id) for _, work in self.history(commit)}
        failing = {name for name, fault in faults.items() if fault is True or (fault and fault in present)}
        failing |= {self.kept_both.get(each) for each, _ in self.history(commit)} & self.misfits
        return failing | ({"old"} if self.mended_by and self.mended_by not in present else set())

    def is_red(self, commit):
        return bool(self.failing_tests(commit))

    def carry_out(self, command):
        if isinstance(command, messages.Store):
            self.store(command.task, command.progress)
        elif isinstance(command, messages.Conclude) and command.failure:
            self.check_the_blame(command)
        elif isinstance(command, messages.Inspect):
            cleared = frozenset(path for path in command.paths if self.dice.random() < 0.05)
            self.post(0.01, messages.Inspected(cleared))
        elif isinstance(command, messages.Recover):
            _, ends, result = self.assignments[command.assignment.job_id]
            self.post(max(0, ends - self.now), result)
        elif isinstance(command, AgentChanged) and command.state is AgentState.PAUSED:
            self.paused[command.agent] = command.until
        elif isinstance(command, AgentChanged) and command.state is AgentState.DROPPED:
            self.dropped.add(command.agent)
        else:
            super().carry_out(command)

    def check_the_blame(self, concluded):
        """Two flakes in a row, or an outage when no rerun is allowed, can pass for a fault."""
        failure, task_id = concluded.failure, self.owner.get(concluded.attempt_id)
        excused = self.flaky or self.mended_by or (self.outages and self.settings.allow_red)
        excused = excused or (self.outages and not self.settings.check_retries)
        if failure.gate is Gate.CHECK and not excused:
            # An outage can hide that work which does not fit with another's passes by itself.
            is_rival = task_id in self.faults.values() or (
                self.outages and concluded.attempt_id in self.misfits
            )
            assert concluded.attempt_id in self.faults or is_rival, "an innocent task is blamed"
            assert self.faults.get(concluded.attempt_id) is not True or not failure.lost_race

    def build(self, build):
        built = super().build(build)
        return replace(built, kept_both={each: ("list",) for each in built.results if each in self.kept_both})

    def refuse(self, start, conflict):
        result = AttemptResult(job_id=start.assignment.job_id, failure=conflict)
        self.assignments[result.job_id] = replace(start, agent=None), self.now, result
        self.post(0, result)

    def store(self, task, progress):
        before, earlier = self.board[task.id]
        assert (
            before.status not in (Status.DONE, Status.CANCELLED, Status.BACKLOG)
            or task.status is before.status
        )
        if (
            task.status is Status.DONE
            and before.status is not Status.DONE
            and task.kind is not Kind.CONTAINER
        ):
            attempt_id = earlier.work.attempt_id
            assert self.asked[attempt_id] == task.request, "work for an outdated request counts as done"
            assert attempt_id in self.approved or not self.settings.judge, "no judge passed it"
            assert task.done_how is not DoneHow.BRANCHED or self.published[task.id] == attempt_id
        self.board[task.id] = task, progress

    def attempt(self, start):
        task, job_id, attempt_id = start.task, start.assignment.job_id, start.assignment.attempt_id
        self.own_jobs.add(job_id)
        self.check_the_start(start)
        self.owner[attempt_id] = task.id
        saved = start.progress.work
        if start.agent:
            self.asked[attempt_id] = task.request
            result = self.agent_pass(start)
        elif isinstance(conflict := self.merge(saved, start.base), Failure):
            result = AttemptResult(job_id=job_id, failure=conflict)
        elif saved.paths:
            work = replace(self.work(start, saved.paths), agent=saved.agent, kept_both=saved.kept_both)
            if saved.kept_both or work.commit in self.kept_both:
                self.kept_both[work.commit], work = attempt_id, replace(work, kept_both=("list",))
            result = AttemptResult(job_id=job_id, work=work)
        else:
            result = AttemptResult(
                job_id=job_id, work=saved, failure=Failure(gate=Gate.NO_CHANGE, summary="none")
            )
        seconds = self.dice.expovariate(1 / 60) if start.agent else 0.1
        self.assignments[job_id] = start, self.now + seconds, result
        if self.mishap(1 / 4):
            self.post(seconds / 2, messages.WorkerLost(job_id))
        return seconds, result

    def agent_pass(self, start):
        task, dice = start.task, self.dice
        resolves = start.progress.purpose is Purpose.CONFLICT and "hot" in start.progress.failure.paths
        shared = ("hot",) * (resolves or self.mishap(2)) + ("list",) * self.mishap(3)
        work = self.work(start, (task.id, *shared))
        if self.mishap():
            self.misfits.add(work.attempt_id)
        result = AttemptResult(job_id=start.assignment.job_id, work=work, report=FINISHED)
        if self.mishap():
            other = dice.choice(sorted(self.board.keys() - {task.id}) or [0])
            self.faults[work.attempt_id] = dice.choice((True, other))
        if self.mishap(1 / 2):
            self.hidden_faults.add(work.attempt_id)
        if task.id == self.kills_workers and not self.settings.judge:
            return replace(result, report=AgentReport(ending=Ending.INTERRUPTED))
        if self.mishap(1 / 2):
            return replace(result, failure=Failure(gate=Gate.SCOPE, summary="bad"))
        if self.mishap(1 / 2):
            failure = Failure(gate=Gate.NO_CHANGE, summary="bad")
            work = replace(work, paths=(), commit=work.base)
            return replace(result, failure=failure, work=work, unchanged=True)
        return replace(result, report=self.provider_trouble()) if self.mishap() else result

    def provider_trouble(self):
        ending = self.dice.choice((Ending.LIMITED, Ending.OVERLOADED, Ending.INTERRUPTED))
        return AgentReport(ending=ending, retry_at=self.dice.choice((None, self.now + 500)))

    def check_the_start(self, start):
        task, running = start.task, self.attempting()
        assert self.board.progress(task.id).assignment == start.assignment, (
            "a job started before it was stored"
        )
        assert start.assignment.lane <= self.lanes
        self.check_the_worker(Worker.lane(start.assignment.lane))
        presubmits = (each for each in self.checks.values() if each.kind is CheckKind.PRESUBMIT)
        others = [*running, *self.judging.values(), *presubmits]
        assert task.id not in [other.task.id for other in others], "a task runs twice"
        assert not any(set(task.locks) & set(other.task.locks) for other in others), "a lock is held twice"
        assert task.id not in self.tasks_in(self.tip), "landed work is done again"
        for blocker in map(self.board.task, task.blocked_by):
            if blocker.kind is Kind.CHANGE and self.merges:
                assert blocker.id in self.tasks_in(start.base), "the base lacks a blocker's work"
            else:
                assert blocker.status is Status.DONE or self.board.progress(blocker.id).stage is Stage.REVIEW
        if start.agent:
            assert start.progress.stage is Stage.AGENT, "finished work is paid for again"
            assert task.agent in (None, start.agent)
            self.check_the_call(start.agent)

    def check_the_worker(self, worker):
        lanes = [each.assignment.lane for each in self.attempting()] + [
            each.lane for each in self.judging.values()
        ]
        assert worker not in (*map(Worker.lane, lanes), *(each.worker for each in self.checks.values()))

    def check_the_call(self, agent, *, is_review=False):
        """The same limits hold for an author and for a judge."""
        running = [each.agent for each in (*self.attempting(), *self.judging.values())]
        assert running.count(agent) < ((escalation_of(self.settings) | self.caps).get(agent) or self.lanes)
        assert self.paused.get(agent, 0) <= self.now and agent not in self.dropped
        assert not self.on_pause or (is_review and self.told_to_stop), "an agent starts in a paused run"
        assert self.spent < (self.settings.max_cost or self.spent + 1), "an agent starts over the budget"
        self.calls.append(self.now)
        within_the_hour = sum(call + HOUR > self.now for call in self.calls)
        assert within_the_hour <= (self.settings.calls_per_hour or within_the_hour)

    def check(self, start):
        self.check_the_worker(start.worker)
        self.checks[start.job_id], self.check_began[start.job_id] = start, self.now
        assert len(self.checks) <= (self.settings.check_jobs or self.most_lanes)
        assert start.worker.role is Role.CHECKER, "a check takes a lane"
        seconds = self.dice.expovariate(1 / 20)
        if self.mishap(1 / 4) or self.kills_checkers in start.works:
            return seconds, messages.WorkerLost(start.job_id)
        if start.tests:
            return seconds / 10, self.retest(start)
        if failure := self.failure_of(start, seconds):
            failing = self.failing_at(start) if self.names_tests and failure.gate is Gate.CHECK else ()
            return seconds, CheckResult(
                job_id=start.job_id, failure=failure, reproducible=tuple(sorted(failing))
            )
        retried = SUITE if self.is_down() else None  # Its first try met the outage.
        verdicts = [
            Verdict(
                gate=check.gate,
                sha="",
                passed=True,
                command=check.command,
                seconds=seconds,
                flaky=check == retried,
            )
            for check in start.checks
        ]
        verdicts += [Verdict(gate=Gate.HELD_OUT, sha="", passed=True, command="hidden")] * start.held_out
        self.green.setdefault(start.commit, set()).update(verdict.command for verdict in verdicts)
        if start.needs_judge and start.works[start.task.id].attempt_id in self.approved:
            verdicts.append(Verdict(gate=Gate.JUDGE, sha="", passed=True))
        return seconds, CheckResult(
            job_id=start.job_id, verdicts=tuple(verdicts), can_retest=self.names_tests
        )

    def is_down(self):
        """Checks that start at the same instant all find the same."""
        return self.down_after < self.now < self.down_until

    def failing_at(self, start):
        failing = self.failing_tests(start.commit) | ({"database"} if self.is_down() else set())
        return failing | ({"clock"} if self.dice.random() < self.flaky else set())

    def retest(self, start):
        failure = Failure(gate=Gate.CHECK, summary="red", check=start.checks[-1])
        if self.mishap():  # It gives no report.
            return CheckResult(job_id=start.job_id, failure=failure)
        failing = tuple(sorted(self.failing_at(start).intersection(start.tests)))
        return CheckResult(job_id=start.job_id, failure=failure if failing else None, reproducible=failing)

    def failure_of(self, start, seconds):
        last_try_at = self.now + seconds * start.retries / (start.retries + 1)
        flaked = start.kind is not CheckKind.TARGET and self.dice.random() < self.flaky ** (1 + start.retries)
        stays_down = self.is_down() and last_try_at < self.down_until
        broken = SUITE in start.checks and (self.is_red(start.commit) or stays_down)
        if start.checks and (flaked or broken):
            return Failure(gate=start.checks[0].gate, summary="red", check=start.checks[0])
        if start.held_out and any(
            work.attempt_id in self.hidden_faults for _, work in self.history(start.commit)
        ):
            return Failure(gate=Gate.HELD_OUT, summary="red")
        return None

    def judges_for(self, author, model):
        return tuple(name for name in self._judges if name != author)

    def judge(self, start):
        self.check_the_worker(Worker.lane(start.lane))
        self.check_the_call(start.agent, is_review=True)
        judging = [each.agent for each in self.judging.values()]
        assert judging.count(start.agent) < (self._judges[start.agent] or self.lanes)
        assert start.agent != start.work.agent
        assert start.work.attempt_id not in self.approved, "a judge is paid again"
        assert self.needed([start.task]) <= self.green[start.commit], "a judge sees work that did not pass"
        self.judging[start.job_id] = start
        seconds, result = self.dice.expovariate(1 / 20), JudgeResult(job_id=start.job_id, report=FINISHED)
        if self.mishap(1 / 4) or start.task.id == self.kills_workers:
            return seconds, messages.WorkerLost(start.job_id)
        if self.mishap():
            return seconds, replace(result, report=self.provider_trouble())
        if self.mishap(1 / 20):
            return seconds, replace(result, report=AgentReport(ending=Ending.UNUSABLE), unanswered="no key")
        if self.mishap(1 / 2):
            return seconds, replace(result, unanswered="unreadable")
        if self.mishap(1 / 2):
            return seconds, replace(result, failure=Failure(gate=Gate.SETUP, summary="the registry is down"))
        if self.mishap():
            return seconds, replace(result, failure=Failure(gate=Gate.JUDGE, summary="refused"))
        return seconds, replace(result, verdicts=(Verdict(gate=Gate.JUDGE, sha="", passed=True),))

    def cancel(self, job_id):
        interrupted = AgentReport(ending=Ending.INTERRUPTED)
        if start := self.checks.get(job_id):
            self.cancelled_at_once[start.commit] += self.now - self.check_began[job_id] < 0.05
            assert self.cancelled_at_once[start.commit] < 10, "a check is started and cancelled over and over"
            self.post(0.01, CheckResult(job_id=job_id, cancelled=True))
        elif job_id in self.judging:
            self.post(0.01, JudgeResult(job_id=job_id, report=interrupted))
        elif job_id in self.assignments and self.assignments[job_id][0].agent:
            start, _, result = self.assignments[job_id]
            result = replace(result, failure=None, report=interrupted)
            self.assignments[job_id] = start, self.now, result
            self.post(0, result)

    def merge(self, work, onto):
        known = {each.attempt_id for _, each in self.history(work.base)}
        newer = [each for _, each in self.history(onto) if each.attempt_id not in known]
        if "hot" in work.paths and any("hot" in each.paths for each in newer):
            return Failure(gate=Gate.CONFLICT, summary="conflict", paths=("hot",))
        commit = self.commit(work, onto)
        if work.kept_both or ("list" in work.paths and any("list" in each.paths for each in newer)):
            self.kept_both[commit] = work.attempt_id
        return commit

    def needed(self, tasks):
        """The commands that must have passed on a tree with these tasks' work."""
        commands = {line for task in tasks for line in task.checks}
        if any(task.kind is Kind.CHANGE for task in tasks):
            commands |= {check.command for check in self.settings.check}
            commands |= {self.settings.held_out_check} - {None}
        return commands

    def check_the_landing(self, land):
        tasks = list(map(self.board.task, land.task_ids))
        assert all(task.status is Status.IN_PROGRESS for task in tasks), "a cancelled task lands"
        assert self.needed(tasks) <= self.green.get(land.new, set()), "a tree lands that did not pass"
        for task in tasks:
            attempt_id = land.works[task.id].attempt_id
            assert self.asked[attempt_id] == task.request, "work for an outdated request lands"
            assert attempt_id in self.approved or not self.settings.judge, "work lands that no judge passed"

    def land(self, land):
        assert self.landing is None and self.settings.land == "target"
        self.landing = land.task_ids
        if self.mishap(1 / 2):
            self.commit_as_a_person()
        if land.old != self.tip:
            return 0.1, messages.TargetMoved(self.tip)
        count = len(land.task_ids)
        assert self.tasks_in(land.new) == [*land.task_ids[::-1], *self.tasks_in(self.tip)]
        self.check_the_landing(land)
        if self.settings.check_every_commit and self.settings.check:
            assert all(commit in self.green for commit, _ in list(self.history(land.new))[:count])
        if self.now < self.blocked_until:
            return 0.1, messages.LandingBlocked("it is being rebased")
        if self.mishap(1 / 4):
            paths = self.dice.choice(((), (self.dice.choice(land.task_ids),)))
            return 0.1, messages.LandingBlocked("a file is in the way", paths)
        self.tip = land.new
        return self.dice.random(), messages.Landed(self.dice.random())

    def publish(self, land):
        assert self.settings.land == "branch"
        self.check_the_landing(land)
        ((task_id, work),) = land.works.items()
        self.publishing[task_id] = work.attempt_id
        return self.dice.random(), super().publish(land)[1]

    def check_the_end(self, finished):
        settings, order = self.settings, [name for name in self.tasks_in(self.tip)[::-1] if name]
        landed = [task.id for task, _ in self.board.values() if task.done_how is DoneHow.LANDED]
        assert sorted(order) == sorted(landed), "each done task is exactly one commit"
        assert not landed or not (settings.check and self.is_red(self.tip)), "the target is red"
        allowed = 1 + settings.repairs + settings.resamples + settings.conflicts * (1 + settings.resamples)
        allowed += MOST_RACES * (1 + settings.resamples) * bool(settings.repairs)
        allowed *= 1 + len(settings.escalate)
        for task, progress in self.board.values():
            assert progress.assignment is None
            assert task.attempts == self.charged[task.id]
            assert task.attempts <= allowed * (1 + self.fresh_starts[task.id])
            # Only the merge queue can still stop work whose task gains a blocker.
            if task.status is Status.DONE and (task.id in order or task.id not in self.late_blockers):
                assert all(self.status(blocker) is Status.DONE for blocker in task.blocked_by)
            if task.id in order:
                assert all(
                    order.index(name) < order.index(task.id) for name in task.blocked_by if name in order
                )
            if task.status in OPEN and finished.stop_reason is not StopReason.NO_AGENT:
                assert finished.stop_reason is StopReason.STALE or task.id in finished.needs_person
                assert not finished.needs_person.get(task.id, "").startswith("no lane"), finished
        assert finished.stop_reason is not StopReason.NO_AGENT or self.dropped >= self.caps.keys()
        if not self.trouble:
            assert finished.stop_reason is StopReason.DRAINED
            assert all(task.attempts == (task.kind is not Kind.CONTAINER) for task, _ in self.board.values())
        return finished
