import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.model.attempts import Check, Gate, Verdict, Work
from lanes.model.jobs import CheckJob, CheckResult
from lanes.model.reports import Report
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.model.workers import Worker
from lanes.run.driver.report_checker import ReportChecker
from lanes.schedule.messages import CheckKind, StartCheck
from tests.suites.conftest import CHECK, PYTEST, give_tasks, run_job

KNOWN = CHECK + "known_failures = true\n"


def reason(project, task_id):
    return project.tasks()[task_id].get("reason") or ""


def test_known_failures_let_a_red_project_start_and_a_mended_test_must_keep_passing(suite):
    settings = KNOWN.replace("}]", '}, "echo >> $SCRATCH/later"]')
    project = suite(
        {"old": "false", "sum": "[ -e mended ]"}, "touch a", "touch mended", "rm mended", settings=settings
    )
    assert "Known to fail: suite::old\n" in project.lanes("run", code=None).stdout
    assert json.loads(project.lanes("status", "--json").stdout)["known_tests"] == ["suite\told"]
    assert project.landed() == ["a", "b"]
    assert "suite::sum failed" in reason(project, "c") and "suite::old" not in reason(project, "c")
    assert project.events("gate_finished")[0]["verdict"]["known_failures"] == 2
    assert len(project.lines("later")) >= 3


def test_a_crash_after_a_known_failure_is_red(suite):
    project = suite({"a-old": "false", "z": "[ ! -e bad ] || exit 99"}, "touch bad", settings=KNOWN)
    project.lanes("run", code=None)
    assert "its report lacks suite::z" in reason(project, "a")


def test_a_known_failure_that_passes_by_luck_blames_no_task(suite):
    lucky = "[ -e a ] && mkdir $SCRATCH/passed 2>/dev/null"
    project = suite({"old": lucky}, "touch a", "touch b", settings=KNOWN)
    project.lanes("run")
    assert project.landed() == ["a", "b"] and (project.scratch / "passed").exists()


def test_known_failures_do_not_excuse_a_command_whose_later_steps_they_hide(suite):
    settings = 'check = "sh suite && false"\nknown_failures = true'
    project = suite({"old": "false"}, "touch a", settings=settings)
    done = project.lanes("run", code=None)
    assert done.returncode and not project.landed()
    assert "a check of their own" in " ".join((done.stdout + done.stderr).split())


def test_doctor_says_what_it_got_and_suggests_known_failures(suite):
    project = suite({"old": "false"}, "true", settings=CHECK.replace("}]", '}, "true"]'))
    said = " ".join(project.lanes("doctor", code=None).stdout.split())
    assert "JUnit XML: 2 tests, can rerun single ones" in said and "exit codes only" in said
    assert "known_failures = true" in said


def test_a_skipped_test_fails_the_tests_gate_unless_the_task_may_change_tests(suite):
    project = suite({"sum": "[ ! -e off ] || exit 77"}, "touch off", "touch b")
    project.lanes("run", code=None)
    assert "suite::sum from running" in reason(project, "a") and "allow_test_changes" in reason(project, "a")

    project.board({"id": "a", "allow_test_changes": True})
    project.lanes("task", "retry", "a")
    project.lanes("run")
    assert project.landed() == ["a", "b"]


def test_a_script_that_writes_no_report_any_more_gets_a_remark(suite):
    project = suite({}, "echo 'exit 0' > suite")
    said = " ".join(project.lanes("run").stdout.split())
    assert project.landed() == ["a"]
    assert "the check no longer reports its tests" in said


def test_a_test_muted_by_configuration_is_seen_and_a_renamed_one_is_not(project):
    project.commit({"test_a.py": "def test_one(): pass\ndef test_two(): pass\n"})
    mute = "printf '[pytest]\\naddopts = -k two\\n' > pytest.ini"
    give_tasks(project, f'check = "{PYTEST}"', "sed -i s/test_one/test_uno/ test_a.py", mute)
    project.lanes("run", code=None)
    assert project.landed() == ["a"]
    assert "test_a::test_uno from running" in reason(project, "b")


def test_an_outage_does_not_become_a_known_failure(suite):
    # It ends once a check of the bare target has met it.
    down = "[ ! -e $SCRATCH/down ] || { [ -e a ] || rm $SCRATCH/down; false; }"
    project = suite({"old": "false", "db": down}, "touch a $SCRATCH/down", settings=KNOWN)
    project.lanes("run")
    assert project.landed() == ["a"]
    assert {event["verdict"]["known_failures"] for event in project.events("gate_finished")} == {0, 1}


def fails_at_first(times):
    return f'echo >> $SCRATCH/tries; [ "$(wc -l < $SCRATCH/tries)" -gt {times} ] && [ ! -e bad ]'


@pytest.mark.parametrize("check", [CHECK, 'check = "sh suite"\n'])
def test_a_flake_on_the_target_does_not_become_known(suite, check):
    tests = {"old": "false", "luck": fails_at_first(2)}
    project = suite(tests, "touch bad", settings=check + "known_failures = true")
    project.lanes("run", code=None)
    assert "suite::luck failed" in reason(project, "a")
    verdict = project.events("gate_finished")[0]["verdict"]
    assert (verdict["known_tests"], verdict["flaky_tests"]) == (["suite\told"], ["suite\tluck"])


def test_two_flakes_on_the_target_do_not_end_the_run(suite):
    project = suite({"luck": fails_at_first(2)}, "touch a")
    project.lanes("run")
    assert project.landed() == ["a"]


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"pytest.ini": "[pytest]\naddopts = -x\n"}, "the suite stops early"),
        ({"test_old.py": "import gone"}, "a file does not import"),
    ],
)
def test_known_failures_say_why_they_do_not_apply(project, files, why):
    script = f'{PYTEST} --junitxml="$LANES_JUNIT"'
    project.commit({"suite": script, "test_a.py": "def test_a(): assert 0\ndef test_b(): pass\n"} | files)
    assert why in run_job(project, "sh suite", sets_known=True).failure.summary


@pytest.fixture
def judge(project):
    """Commits as a task, or as a person, and has a report checker judge a pass with that report."""
    tasks = {"free  one": Task(id="free  one", allow_test_changes=True), "b": Task(id="b")}
    board, check = SimpleNamespace(get=tasks.get, note=lambda *_: None), Check(command="suite")
    base = project.git("rev-parse", "HEAD")

    def judge(*works, **report):
        project.commit({"file": project.git("rev-parse", "HEAD")})
        if works:
            project.git("commit", "--amend", "-m", f"Work\n\nLanes-Task: {' '.join(works[-1].split())}")
        head, report = project.git("rev-parse", "HEAD"), Report(**report)
        job = {"base": base if works else head, "commit": head, "checks": (check,), "retries": 0}
        kind = CheckKind.PROBE if works else CheckKind.TARGET
        work = Work(attempt_id="a", base=base, commit=head, paths=(), agent="script")
        start = StartCheck(
            job_id="j", kind=kind, worker=Worker.checker(1), works=dict.fromkeys(works, work), **job
        )
        report_checker.inform(start, CheckJob(id="j", paths=(), **job))
        failed = len(report.failed)
        verdict = Verdict(gate=Gate.CHECK, sha=head, passed=True, command="suite", known_failures=failed)
        return report_checker.judge(
            CheckResult(job_id="j", verdicts=(verdict,), reports={"suite": report})
        ).failure

    judge.tasks = tasks
    with closing(Objects(project.path / ".git")) as objects:
        report_checker = ReportChecker(board, Git(project.path), objects, Settings(known_failures=True))
        yield judge


def test_leave_to_change_tests_ends_with_the_tree_that_used_it(judge):
    assert not judge(passed=("x", "y", "z"))
    assert not judge("free  one", passed=("x", "y"), skipped=("z",))
    judge.tasks["free  one"] = Task(id="free  one", allow_test_changes=True, status=Status.DONE)
    assert "y from running" in judge("free  one", "b", passed=("x",), skipped=("y", "z")).summary


def test_a_persons_commit_makes_a_new_test_known_but_not_one_that_passed(judge):
    assert not judge(passed=("db",), failed={"old": ""})
    assert not judge(passed=("db",), failed={"old": "", "added": ""})
    for _ in range(2):
        refusal = judge(failed={"db": "down", "old": "", "added": ""})
        assert refusal.summary.startswith("db failed") and "passed earlier in this run" in refusal.summary
    assert not judge(passed=("db",), failed={"old": "", "added": ""})
    assert judge("b", failed={"db": "", "old": "", "added": ""}).summary == "db failed"
