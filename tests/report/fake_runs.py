"""Made-up runs: events and board changes in the order that the driver gives them."""

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.model import events
from lanes.model.agents import AgentReport, Ending, Session, Tokens
from lanes.model.attempts import Attempt, FailedTest, Failure, Gate, Outcome, Phase, Purpose, Span, Verdict
from lanes.model.layout import Layout
from lanes.model.tasks import DoneHow, Kind, Status, Task
from lanes.report.records.folder import create_run_folder
from lanes.report.records.overview import read_overview
from lanes.report.records.writer import Records

HOSTILE = "\x1b]0;owned\x07\x1b[2J[bold red]x[/] </script><img src=x onerror=\"document.title='owned'\">"


class FakeRun:
    def __init__(self, project, *tasks, lanes=2, listeners=(), now=1_800_000_000.0, checks=("make test",)):
        self.layout = Layout(project.path, project.path / ".git")
        self.board = Board(self.layout, by="run")
        self.folder = create_run_folder(self.layout, None)
        self.listeners = [Records(self.board, self.folder), *listeners]
        self.now = now
        self.tip = project.git("rev-parse", "HEAD")
        with self.board.transaction():
            for task in tasks:
                self.board.put(Task(id=task, title=f"Do {task}") if isinstance(task, str) else task)
        self.publish(
            events.RunStarted,
            run_id=self.folder.name,
            pid=4242,
            target="main",
            base=self.tip,
            lanes=lanes,
            agents=("script",),
            checks=checks,
            executor="local",
            counts={Status.TODO: len(tasks)},
        )

    def publish(self, kind, **fields):
        for listener in self.listeners:
            listener.handle(kind(at=self.now, **fields))

    def wait(self, seconds):
        """Ends a burst of events. Returns when each listener wants its next flush."""
        for listener in self.listeners:
            listener.flush(self.now)
        self.now += seconds
        return [listener.flush(self.now) for listener in self.listeners]

    def change(self, task_id, **fields):
        old = self.board.task(task_id)
        new = replace(old, **fields)
        self.board.put(new)
        told = {name: getattr(new, name) for name in ("status", "reason", "commit", "done_how")}
        self.publish(events.TaskChanged, task_id=task_id, title=new.label, previous=old.status, **told)

    def start(self, task_id, lane=1, agent="script"):
        number = len(self.board.attempts(task_id)) + 1
        attempt_id = f"{self.board.revision}-{number}"
        attempt = Attempt(
            id=attempt_id,
            task_id=task_id,
            run_id=self.folder.name,
            number=number,
            purpose=Purpose.FIRST if number == 1 else Purpose.REPAIR,
            lane=lane,
            agent=agent,
            program="custom",
            base=self.tip,
            started_at=self.now,
            prompt=str(self.folder / "logs" / f"{attempt_id}.prompt"),
            log=str(self.folder / "logs" / f"{attempt_id}.log"),
        )
        self.board.put_attempt(attempt)
        self.change(task_id, status=Status.IN_PROGRESS)
        self.publish(events.AttemptStarted, attempt=attempt, title=self.board.task(task_id).label)
        self.publish(events.LaneChanged, lane=lane, phase=Phase.AGENT, task_id=task_id, agent=agent)
        return attempt

    def end(self, attempt, *, fails=None, cost=None, response="Done.", commit=None, tokens=10):
        session = Session(id=f"session-{attempt.id}", agent=attempt.agent, directory="")
        report = AgentReport(
            ending=Ending.FINISHED,
            response=response,
            session=session,
            cost_usd=cost,
            tokens=Tokens(tokens, 2),
        )
        sha = attempt.id
        verdict = Verdict(gate="check", sha=sha, passed=not fails, command="make test", detail=fails or "")
        answers = self.board.task(attempt.task_id).kind is Kind.RESPONSE
        attempt = replace(
            attempt,
            finished_at=self.now,
            outcome=Outcome.FAILED if fails else Outcome.ANSWERED if answers else Outcome.LANDED,
            charged=True,
            report=report,
            commit=commit,
            landed_commit=None if fails else commit,
            gates=(verdict,),
            failure=Failure(gate="check", summary=fails) if fails else None,
            spans=(Span(Phase.AGENT, attempt.started_at, self.now),),
        )
        self.board.put_attempt(attempt)
        self.publish(events.Spent, agent=attempt.agent, task_id=attempt.task_id, cost_usd=cost)
        self.publish(events.GateFinished, verdict=verdict, task_ids=(attempt.task_id,), lane=attempt.lane)
        self.publish(events.LaneChanged, lane=attempt.lane, phase=None)
        self.publish(events.AttemptFinished, attempt=attempt)
        if not fails:
            how = DoneHow.ANSWERED if answers else DoneHow.LANDED
            self.change(attempt.task_id, status=Status.DONE, response=response, commit=commit, done_how=how)
        return attempt

    def leave_lane(self, attempt, *gates):
        """The agent has ended, and its work waits for a checker."""
        attempt = replace(attempt, gates=gates, report=AgentReport(ending=Ending.FINISHED))
        self.publish(events.AgentFinished, attempt=attempt)
        self.publish(events.LaneChanged, lane=attempt.lane, phase=None)
        return attempt

    def check(self, task_ids, seconds, *, passed=True, command="make test", **found):
        self.publish(events.LaneChanged, lane=events.FIRST_CHECKER, phase=Phase.CHECK)
        self.wait(seconds)
        verdict = Verdict(gate=Gate.CHECK, sha="".join(task_ids), passed=passed, command=command, **found)
        self.publish(events.GateFinished, verdict=verdict, task_ids=task_ids, lane=events.FIRST_CHECKER)
        if verdict.flaky_tests:
            self.publish(events.CheckFlaked, command=command, task_id=None, tests=verdict.flaky_tests)

    def conclude(self, attempt, failure=None):
        outcome = Outcome.FAILED if failure else Outcome.LANDED
        attempt = replace(attempt, finished_at=self.now, outcome=outcome, failure=failure)
        self.board.put_attempt(attempt)
        self.publish(events.AttemptFinished, attempt=attempt)
        if not failure:
            self.change(attempt.task_id, status=Status.DONE, done_how=DoneHow.LANDED)

    def limit(self, limit, check_jobs=1):
        self.publish(events.LimitChanged, limit=limit, check_jobs=check_jobs)

    def work(self, task_id, seconds=1, lane=1, agent="script", **ending):
        attempt = self.start(task_id, lane, agent)
        self.wait(seconds)
        return self.end(attempt, **ending)

    def park(self, task_id, reason):
        self.work(task_id, fails=reason)
        self.change(task_id, status=Status.PARKED, reason=reason)

    def finish(self, reason=events.StopReason.DRAINED, **fields):
        fields["overview"] = read_overview(self.board, fields.get("needs_person", {}))
        self.publish(events.RunFinished, stop_reason=reason, exit_code=reason.exit_code, **fields)


def stuck_run(project):
    """schema ─ api ─ hostile land in turn, beside docs. `broken` is parked, and `later` waits on it."""
    run = FakeRun(
        project,
        "schema",
        "docs",
        Task(id="api", title="Add the endpoint", blocked_by=("schema", "docs")),
        Task(id="hostile", title=HOSTILE, blocked_by=("api",)),
        "broken",
        Task(id="later", title="Do later", blocked_by=("broken",)),
    )

    def commit(files):
        project.commit(files)
        return project.git("rev-parse", "HEAD")

    docs = run.start("docs", lane=2, agent="other")
    schema = run.start("schema")
    run.wait(10)
    run.end(docs, commit=commit({"docs.md": "words\n"}))
    run.wait(20)
    run.end(schema, cost=0.5, commit=commit({"schema.sql": "CREATE TABLE t;\n"}))
    run.work("api", 10, cost=0.25, fails="make test exited 2")
    run.work(
        "api", 10, cost=0.25, response="Added /things.", commit=commit({"api.py": "def things(): ...\n"})
    )
    run.work("hostile", 40, cost=1, response=HOSTILE, commit=commit({"<b>.txt": HOSTILE + "\n"}))
    run.park("broken", f"make test still fails: {HOSTILE}")
    needs_person = {"later": "waits on broken", "broken": run.board.task("broken").reason}
    run.finish(events.StopReason.STUCK, needs_person=needs_person)
    return run


def batched_run(project, **options):
    """Two lanes finish a, b and c before one checker. A rerun convicts b, which is parked."""

    def remark(text):
        return Verdict(gate=Gate.TESTS, sha="", passed=True, remarks=(text,))

    run = FakeRun(project, "a", "b", "c", **options)
    run.limit(events.Limit.AGENTS)
    a, b = run.start("a", 1), run.start("b", 2)
    run.wait(20)
    a = run.leave_lane(a, remark("an earlier version"), remark("tests/test_a.py lost 2 of its 20 tests"))
    b = run.leave_lane(b, remark("it never landed"))
    c = run.start("c", 1)
    run.limit(events.Limit.CHECKS)
    run.check(("a", "b"), 25, passed=False, flaky_tests=("tests.net\ttest_retry",))
    c = run.leave_lane(c, remark(HOSTILE))
    run.check(("b",), 5, passed=False, command="make retest", retest=True)
    tests = (FailedTest("tests.cart\ttest_total", "assert 3 == 4"), FailedTest("\ttest_tax", HOSTILE))
    run.conclude(b, Failure(gate=Gate.CHECK, summary="make test exited 2", tests=tests, lost_race=True))
    run.change("b", status=Status.PARKED, reason="make test exited 2")
    run.check(
        ("a", "c"),
        30,
        flaky_tests=(HOSTILE, "tests.net\ttest_retry"),
        known_failures=3,
        known_tests=("tests.old\ttest_a",),
        test_count=9,
    )
    run.conclude(a)
    run.conclude(c)
    run.finish(events.StopReason.STUCK, needs_person={"b": "make test exited 2"})
    return run


def large_run(project, size, lanes):
    """Waves of tasks, each of which waits on two of the wave before."""
    blockers = [
        (f"t{n - lanes}", f"t{n - lanes - n % lanes // 2}") if n >= lanes else () for n in range(size)
    ]
    tasks = [
        Task(id=f"t{n}", title=f"Task number {n}", blocked_by=tuple({*blockers[n]})) for n in range(size)
    ]
    run = FakeRun(project, *tasks, lanes=lanes)
    project.commit({"file": "a line\n" * 30})
    commit = project.git("rev-parse", "HEAD")
    with run.board.transaction():
        for first in range(0, size, lanes):
            for attempt in [
                run.start(task.id, lane) for lane, task in enumerate(tasks[first : first + lanes], 1)
            ]:
                run.wait(0.01)
                run.end(attempt, cost=0.01, commit=commit)
    run.finish()
    return run
