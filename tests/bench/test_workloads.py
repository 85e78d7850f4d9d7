"""Workloads, their bound, and `lanes bench` on them."""

from xml.etree import ElementTree

import pytest

from lanes.bench.results import Percentiles
from lanes.bench.scratch_repo import open_scratch_repo
from lanes.bench.workloads import ScriptedTask, Shape, Workload, bound
from lanes.model.errors import LanesError


def test_a_seed_fixes_the_board_and_a_swept_rate_leaves_the_rest_alone():
    shared = {"shape": Shape.RANDOM, "tasks": 50, "seconds": 1, "spread": 1}
    plain, failing = (
        Workload(**shared).scripted_tasks(),
        Workload(**shared, failure_rate=0.2).scripted_tasks(),
    )
    assert plain == Workload(**shared).scripted_tasks() != Workload(**shared, seed=2).scripted_tasks()
    assert sum(task.fails for task in failing) == 10
    assert [task._replace(fails=False) for task in failing] == plain


@pytest.mark.parametrize(("shape", "longest"), [("independent", 1), ("chains", 4), ("fan-in", 2)])
def test_each_shape_has_its_critical_path(shape, longest):
    scripted = Workload(shape=Shape(shape), tasks=16, seconds=1).scripted_tasks()
    assert (bound(scripted, 100), bound(scripted, 2)) == (longest, 8)


def test_a_percentile_is_a_value_that_was_seen():
    assert Percentiles.of(range(200, 0, -1)) == Percentiles(100, 198)
    assert Percentiles.of([7]) == Percentiles(7, 7)


def test_a_target_without_the_work_gives_no_figure():
    with open_scratch_repo() as repo:
        repo.fill(1)
        with pytest.raises(LanesError, match="does not hold the work that was done: lost"):
            repo.verify([ScriptedTask("lost")])


def test_every_runner_drains_one_board_with_failures_and_conflicts(project):
    flags = "--shape independent --tasks 4 -j 4 --seconds 0.02 --spread 0 --files 3 --check-seconds 0"
    chart = project.root / "chart.svg"
    temp = {"TMPDIR": str(project.scratch), "LANES_MAX_ITERATIONS": "1"}
    rates = ("--failure-rate", 0.25, "--conflict-rate", 0.5)
    record = project.json("bench", *flags.split(), *rates, "--chart", chart, env=temp)
    results = {result["runner"]: result for result in record["workloads"][0]["results"]}
    assert {name: result["done"] for name, result in results.items()} == dict.fromkeys(
        ("lanes", "waves", "serial", "bare-git"), 4
    )
    assert (results["serial"]["attempts"], results["waves"]["attempts"]) == (5, 6)
    lanes = results["lanes"]
    assert lanes["attempts"] >= 5 and lanes["bound_seconds"] == 0.04
    assert lanes["efficiency"] == pytest.approx(0.04 / lanes["makespan_seconds"], abs=0.001)
    assert {"prepare", "agent", "commit", "check", "queue"} <= lanes["overhead_seconds"].keys()
    assert results["bare-git"]["efficiency"] is None and results["serial"]["speed_up"] == 1
    assert {"lanes", "waves", "serial", "bound"} <= set(ElementTree.parse(chart).getroot().itertext())
    assert not list(project.scratch.iterdir()) and not (project.path / ".git/lanes").exists()


def test_a_sweep_prints_a_table_for_each_combination_and_needs_no_repository(project):
    flags = ("--shape", "chains,fan-in", "--tasks", 2, "--seconds", 0, "-j", 1, "--baselines", "none")
    said = project.lanes("bench", *flags, cwd=project.scratch).stdout
    assert "2 tasks, chains, instant" in said and "2 tasks, fan-in, instant" in said
    assert said.count("tasks/hour") == said.count("p50/p99") == 2 and "waves" not in said


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["--spread", "nan"], "not a list of numbers"),
        (["--chart", "missing/chart.svg"], "cannot write"),
        (["tasks.jsonl"], "FILE needs --compare"),
        (["--replay", ".", "--tasks", "3"], "--tasks does not go with --replay"),
        (["--wrong-rate", "0.1"], "--wrong-rate needs --workload or --replay"),
        (["--workload", "wide", "--clash-rate", "0.6"], "Lower --wrong-rate or --clash-rate"),
        (["--replay", ".", "--wrong-rate", "0.1"], "need --check"),
    ],
)
def test_a_wrong_flag_is_refused_before_anything_runs(project, args, complaint):
    assert complaint in project.lanes("bench", *args, code=64).stderr
