from tests.suites.conftest import PYTEST, run_job

TESTS = """
import os, subprocess, sys, pytest

class TestSum:
    @pytest.mark.parametrize("text", ["a::b[c]", "wrong one"])
    def test_text(self, text):
        assert text != "wrong one", "not that"

def test_nested(tmp_path):
    assert not {"PYTEST_PLUGINS", "LANES_ADAPTER"} & set(os.environ)
    assert "adapters" not in os.getenv("PYTHONPATH", "")
"""
WRONG = "tests.test_a.TestSum\ttest_text[wrong one]"


def test_pytest_names_and_reruns_its_tests_and_keeps_the_users_report(project):
    project.commit({"tests/test_a.py": TESTS})
    check = f'PYTHONPATH=src {PYTEST} --junitxml="$SCRATCH/own.xml" && echo later >> $SCRATCH/steps'
    result = run_job(project, check)
    assert result.reproducible == (WRONG,) and result.can_retest and result.cpu_seconds > 0
    assert result.failure.summary.startswith("tests.test_a.TestSum::test_text[wrong one] failed: AssertionE")
    assert "wrong one" in "".join(project.lines("own.xml"))

    project.commit({"tests/test_b.py": "import nothing"})
    absent = run_job(project, check, tests=("tests.test_a\ttest_later", "tests.test_later\ttest_it"))
    assert not absent.failure and absent.verdicts[0].detail == "Reran 2 tests"
    assert not project.lines("steps")

    unbuilt = run_job(project, check, tests=(WRONG, "tests.test_b\ttest_it"))
    assert unbuilt.failure and not unbuilt.reproducible and not unbuilt.failure.tests


def test_a_check_that_drops_the_adapter_still_passes(project):
    project.commit({"test_a.py": "def test_a(): pass"})
    result = run_job(project, f"env -u PYTHONPATH {PYTEST}")
    assert not result.failure and not result.can_retest and not result.reports


def test_a_rerun_of_single_tests_is_not_recorded_as_a_commits_verdict(project):
    project.commit({"tests/test_a.py": "import os\ndef test_it():\n    assert not os.path.exists('bad')\n"})
    project.agent("touch $LANES_TASK_ID", f'repairs = 0\ncheck = ["{PYTEST}"]')
    project.board({"id": "good"}, {"id": "bad", "blocked_by": ["good"]})
    project.lanes("run", code=2)
    reruns = [
        each["verdict"] for each in project.events("gate_finished") if "Reran" in each["verdict"]["detail"]
    ]
    assert reruns and all(each["retest"] for each in reruns)
    stored = [path.read_text() for path in (project.path / ".lanes/latest/gates").glob("check-*.json")]
    assert stored and not any("Reran" in each for each in stored)
