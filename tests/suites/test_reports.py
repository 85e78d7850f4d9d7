import pytest

from lanes.suites.reports import read_junit
from tests.suites.conftest import CHECK

BREAKS = "[ ! -e bad ] || { echo 2 is not $API_TOKEN; exit 1; }"


def test_a_repair_and_a_reason_lead_with_the_failed_test(suite):
    project = suite({"sum": BREAKS}, "date +%N > bad", settings=CHECK + "repairs = 1")
    project.lanes("run", code=None, env={"API_TOKEN": "made-up-token-1234"})

    assert "suite::sum failed: 2 is not [masked]" in project.tasks()["a"]["reason"]
    prompt = "\n".join(project.lines("prompt"))
    assert prompt.index("suite::sum: 2 is not [masked]") < prompt.index("end of the log")
    assert project.lines("runs")[:3] == ["whole", "whole", "only"]


def test_a_flaky_test_costs_no_attempt_and_gets_more_reruns_in_the_next_run(suite):
    flaky = '[ ! -e a ] || { n=$(cat $SCRATCH/left); echo $((n - 1)) > $SCRATCH/left; [ "$n" -le 0 ]; }'
    project = suite({"clock": flaky}, "touch a", "touch b")
    (project.scratch / "left").write_text("1")
    project.lanes("run", "--id", "a")
    verdicts = [event["verdict"] for event in project.events("gate_finished")]
    assert [each["flaky_tests"] for each in verdicts if each["flaky"]] == [["suite\tclock"]]

    (project.scratch / "left").write_text("4")
    project.lanes("run")
    assert project.landed() == ["a", "b"]
    assert "suite::clock (2 times)" in project.lanes("doctor", "--quick").stdout


def test_a_test_that_fails_only_in_the_whole_suite_is_red(suite):
    project = suite({"order": '[ ! -e bad ] || [ "$1" = only ]'}, "touch bad")
    project.lanes("run", code=None)
    assert project.statuses()["a"] == "parked"
    assert project.lines("runs")[:4] == ["whole", "whole", "only", "whole"]


def test_only_a_report_that_this_run_wrote_counts(suite):
    command = "[ ! -e bad ] && REPORT=out.xml sh suite"
    stale = '<testsuite><testcase name="old"><failure/></testcase></testsuite>'
    settings = f'check = [{{command = "{command}", junit = "*.xml"}}]'
    project = suite({"sum": "[ ! -e wrong ]"}, "touch bad", "touch wrong", settings=settings, blocked_by=[])
    project.commit({"stale.xml": stale})
    project.lanes("run", "-j", "1", code=None)
    reasons = {name: task["reason"] for name, task in project.tasks().items()}
    assert "exited 1" in reasons["a"] and "suite::sum failed" in reasons["b"]
    assert "old failed" not in reasons["a"]


def test_held_out_tests_are_not_named(suite):
    project = suite({"hidden": "[ ! -e bad ]"}, "touch bad", settings='held_out_check = "sh suite"')
    project.lanes("run", code=None)
    assert "held-out tests failed" in project.tasks()["a"]["reason"]
    assert "hidden" not in str(project.events())


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<testsuite><testcase name='a'><failure/>",
        "<html/>",
        "<?xml version='1.0' encoding='nonsense'?><testsuite/>",
        "<testsuite><testcase name='a'><error message='collection failure'/></testcase></testsuite>",
    ],
)
def test_a_bad_report_counts_as_none(tmp_path, text):
    (tmp_path / "r.xml").write_text(text)
    assert read_junit([tmp_path / "r.xml"], str) is None


def test_a_report_outside_the_repository_is_refused(project):
    project.agent("true", 'check = [{command = "true", junit = "/tmp/*.xml"}]')
    assert "inside the repository" in project.lanes("run", code=None).stderr
