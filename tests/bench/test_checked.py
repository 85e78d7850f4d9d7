"""`lanes bench --workload`."""

import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from lanes.bench.checked import WORKLOADS, CheckedTask, CheckedWorkload, verify, write_suite
from lanes.bench.scratch_repo import open_scratch_repo
from lanes.model.errors import LanesError


def test_a_named_workload_has_its_faults_and_times():
    scripted = WORKLOADS["laptop-exit-codes"].scripted_tasks()
    words = Counter(task.first_word for task in scripted)
    assert words == {"right": 96, "wrong": 18, "pair0": 2, "pair1": 2, "pair2": 2}
    assert all(1 <= task.seconds <= 3 for task in scripted)


def test_a_wrong_task_and_a_clash_each_cost_a_pass(project):
    flags = "--tasks 4 -j 2 --seconds 0.02 --check-seconds 0 --wrong-rate 0.25 --clash-rate 0.25"
    (result,) = project.json("bench", "--workload", "laptop-test-names", *flags.split())["checked"]
    assert (result["workload"]["lanes"], result["workload"]["check_jobs"]) == (2, 2)
    assert (result["passes"], result["wasted_passes"]) == (6, 0)
    assert result["suites"] >= 3 and result["suites_per_task"] == result["suites"] / 4
    assert 0 < result["share_of_agents_rate"] < 1


def test_the_suite_names_its_failed_tests_and_reruns_the_chosen_ones(tmp_path):
    report, tests = tmp_path / "report.xml", tmp_path / "tests"
    tests.write_text("suite\ttest_t1\n")
    with open_scratch_repo() as repo:
        repo.fill(0)
        write_suite(repo, CheckedWorkload(name="", tasks=4, check_seconds=0, flake_rate=1, test_names=True))

        def run(script):
            env = repo.env | {"LANES_JUNIT": str(report), "LANES_TESTS": str(tests)}
            code = subprocess.run(["sh", script], cwd=repo.layout.checkout, env=env).returncode
            cases = ElementTree.parse(report).getroot()
            return code, len(cases), [case.get("name") for case in cases if len(case)]

        assert run("suite") == (0, 5, [])
        for name, word in {"t0": "wrong", "t1": "pair0", "t2": "pair0"}.items():
            (repo.layout.checkout / "out" / name).write_text(f"{word}\n")
        assert run("suite") == (1, 5, ["test_t0", "test_t2", "test_flaky"])
        assert run("retest") == (0, 1, [])
        assert repo.counts() == {"suite": 2, "retest": 1}


@pytest.mark.parametrize(
    ("landings", "complaint"),
    [
        (["t0 right"], "did not land once: t1"),
        (["t0 right", "t1 right", "t0 right"], "did not land once: t0"),
        (["t0 wrong", "t1 right"], "was red"),
        (["t0 pair0", "t1 pair0"], "was red"),
    ],
)
def test_a_lost_task_or_a_red_target_gives_no_figure(landings, complaint):
    scripted = {name: CheckedTask(name, 0, "right") for name in ("t0", "t1")}
    with open_scratch_repo() as repo:
        repo.fill(0)
        for name, word in map(str.split, landings):
            (repo.layout.checkout / "out" / name).write_text(f"{word}\n")
            repo.git("add", "out")
            repo.git("commit", "--allow-empty", "-m", f"{name}\n\nLanes-Task: {scripted[name].id}")
        repo.git("rm", "out/t0")
        repo.git("commit", "-m", "Green in the end")
        with pytest.raises(LanesError, match=complaint):
            verify(repo, list(scripted.values()))
