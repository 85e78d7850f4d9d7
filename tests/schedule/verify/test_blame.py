"""Who is blamed when a check fails in the queue. A slow first task keeps the others in the queue together."""

from msgspec.structs import replace

from lanes.model.attempts import Check, Failure, Gate, Progress, Verdict
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.plan.simulator import ROOT, Simulator
from lanes.schedule.estimates import learn


class Scripted(Simulator):
    """`fails(command, {task ID: its attempt's number})` decides each check."""

    def __init__(self, tasks, fails, needless=lambda task_id, present: False):
        tasks = [Task(id="quick"), Task(id="slow", checks=("slow",)), *tasks]
        seconds = {"quick": 1, "slow": 0.5}
        super().__init__(
            [(task, Progress()) for task in tasks],
            Settings(check=(Check(command="suite"),)),
            lanes=8,
            mix={"a": None},
            estimates=learn(),
            seconds=lambda task: seconds.get(task.id, 110),
        )
        self.fails, self.needless, self.numbers = fails, needless, {}

    def present(self, commit):
        found = {}
        while commit != ROOT:
            commit, work = self.parents[commit]
            found.update([self.numbers[work.attempt_id]])
        return found

    def attempt(self, start):
        self.numbers.setdefault(start.assignment.attempt_id, (start.task.id, start.task.attempts + 1))
        seconds, result = super().attempt(start)
        saved = start.progress.work
        if self.needless(start.task.id, self.present(start.base)) or not (start.agent or saved.paths):
            work = replace(result.work, commit=start.base, paths=())
            result = replace(result, work=work, failure=Failure(gate=Gate.NO_CHANGE, summary="nothing"))
        return seconds / (1 + 100 * bool(start.task.blocked_by)), result

    def check(self, start):
        present = self.present(start.commit)
        red = next((check for check in start.checks if self.fails(check.command, present)), None)
        failure = Failure(gate=red.gate, summary="red", check=red) if red else None
        slow = any(check.command == "slow" for check in start.checks)
        passed = start.checks[: start.checks.index(red)] if red else start.checks
        verdicts = tuple(
            Verdict(gate=each.gate, sha="", passed=True, command=each.command) for each in passed
        )
        return 100 if slow else 5, CheckResult(job_id=start.job_id, failure=failure, verdicts=verdicts)

    def outcome(self):
        finished = self.run().finished
        return self.present(self.tip), finished.needs_person


def test_a_task_may_outdate_the_check_of_its_blockers_blocker():
    tasks = [Task(id="a", checks=("v1",)), Task(id="b", blocked_by=("a",)), Task(id="c", blocked_by=("b",))]
    landed, _ = Scripted(tasks, lambda command, present: command == "v1" and "c" in present).outcome()
    assert (landed["a"], landed["b"], landed["c"]) == (1, 1, 1)


def test_a_check_that_a_task_broke_is_asked_of_all_its_later_attempts():
    def fails(command, present):
        return {"of a": "a" in present and "b" in present, "of b": present.get("b") == 2}.get(command)

    landed, needs_person = Scripted(
        [Task(id="a", checks=("of a",)), Task(id="b", checks=("of b",))], fails
    ).outcome()
    assert "a" in landed and set(needs_person) == {"b"}


def test_a_task_is_not_parked_as_needless_on_work_that_never_lands():
    def fails(command, present):
        return {"suite": present.get("a") == 1, "of n": present.get("a") != 1 and "n" not in present}.get(
            command
        )

    tasks = [Task(id="a"), Task(id="n", blocked_by=("a",), checks=("of n",))]
    world = Scripted(tasks, fails, lambda task_id, present: task_id == "n" and present.get("a") == 1)
    landed, needs_person = world.outcome()
    assert (landed["a"], "n" in landed, needs_person) == (2, True, {})
