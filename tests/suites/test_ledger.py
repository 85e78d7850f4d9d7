from tests.suites.conftest import CHECK, PYTEST, give_tasks

KNOWN = CHECK + "known_failures = true\n"


def reason(project, task_id):
    return project.tasks()[task_id].get("reason") or ""


def test_known_failures_let_a_red_project_start_and_a_mended_test_must_keep_passing(suite):
    settings = KNOWN.replace("}]", '}, "echo >> $SCRATCH/later"]')
    project = suite(
        {"old": "false", "sum": "[ -e mended ]"}, "touch a", "touch mended", "rm mended", settings=settings
    )
    project.lanes("run", code=None)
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


def test_a_script_that_writes_no_report_raises_no_alarm(suite):
    project = suite({}, "echo 'exit 0' > suite")
    project.lanes("run")
    assert project.landed() == ["a"]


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
