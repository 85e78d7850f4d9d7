import signal

import pytest

from tests.run.overnight.aftermath import assert_drained, assert_no_strays, finish, is_alive
from tests.run.overnight.scripts import WAIT, WORK, await_event, named, numbered, stop_reason


def test_an_empty_board_starts_no_agent(project):
    project.agent(WORK)
    project.lanes("run")
    assert (stop_reason(project), project.lines("starts")) == ("drained", [])


def test_max_iterations_is_exact_with_many_lanes_and_counts_repairs(project):
    project.agent(f"{WORK}; [ $LANES_TASK_ID.$LANES_ATTEMPT != t0.1 ]")
    project.board(*numbered(30))
    project.lanes("run", "-j", 8, "--max-iterations", 11)
    assert stop_reason(project) == "max_iterations"
    assert len(project.lines("starts")) == 11
    assert len(project.landed()) == 10
    assert set(project.statuses().values()) == {"done", "todo"}


def test_max_cost_is_overshot_by_less_than_one_attempt(project):
    project.agent(f"""{WORK}; echo '{{"total_cost_usd": 0.4}}' > $LANES_RESULT_FILE""")
    project.board(*numbered(12))
    project.lanes("run", "-j", 3, "--max-cost", 1)
    status, starts = project.record("parallel_runner_status"), project.lines("starts")
    assert status["stop_reason"] == "max_cost"
    assert 1 <= status["total_cost_usd"] < 1 + 0.4
    assert status["total_cost_usd"] == pytest.approx(0.4 * len(starts))
    assert sorted(project.landed()) == sorted(starts)


def test_at_max_time_the_running_attempt_finishes_and_lands(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"{WORK}; {WAIT}")
    project.board(*named("a", "b"))
    run = project.start("run", "-j", 1, "--max-time", 1.5)
    here.wait()
    await_event(project, "run_adjusted", stopping="max_time")
    go.send()
    finish(run)
    assert (stop_reason(project), project.statuses()) == ("max_time", {"a": "done", "b": "todo"})


def test_a_second_run_is_refused_and_stop_lets_the_first_land_what_is_running(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"{WORK}; {WAIT}")
    project.board(*named("a", "b", "c"))
    run = project.start("run", "-j", 2)
    here.wait(), here.wait()
    assert f"process {run.pid}" in project.lanes("run", code=1).stderr
    project.lanes("stop")
    await_event(project, "run_adjusted", stopping="stopped")
    go.send(2)
    finish(run)
    assert stop_reason(project) == "stopped"
    assert project.statuses() == {"a": "done", "b": "done", "c": "todo"}


def warnings(project):
    return [task for task in project.tasks().values() if "lanes-warning" in task.get("tags", ())]


def test_stale_runs_stop_early_and_file_one_warning_between_them(project):
    project.agent("echo $LANES_TASK_ID >> $SCRATCH/starts; exit 1", "repairs = 0\nlanes = 1")
    project.board(*numbered(8))
    for parked in (3, 6):
        project.lanes("run", code=2)
        assert (stop_reason(project), len(project.lines("starts"))) == ("stale", parked)
    assert [task["status"] for task in warnings(project)] == ["backlog"]


def test_a_stuck_run_finishes_the_rest_and_names_who_waits(project):
    project.agent(f"[ $LANES_TASK_ID = bad ] && exit 1; {WORK}", "repairs = 0")
    project.board(*named("bad", "good"), {"id": "behind", "blocked_by": ["bad"]})
    for _ in range(2):
        said = project.lanes("run", code=2).stdout
        assert stop_reason(project) == "stuck"
        assert "behind" in said
    assert project.landed() == ["good"]
    assert len(warnings(project)) == 1


def test_a_red_target_starts_no_agent(project):
    project.agent(WORK)
    project.board(*named("a"))
    project.lanes("run", "--check", "false", code=1)
    assert (stop_reason(project), project.lines("starts")) == ("baseline_red", [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_the_first_signal_ends_agents_gently_and_the_next_run_gets_their_files(project, number):
    here = project.signal("here")
    project.agent(f"""
        [ -e parting-words ] && {{ {WORK}; exit; }}
        trap 'echo bye > parting-words; exit 1' TERM
        echo > $SCRATCH/here; while :; do sleep 0.05; done""")
    project.board(*named("a"))
    run = project.start("run")
    here.wait()
    run.send_signal(number)
    finish(run, 130)
    assert stop_reason(project) == "interrupted"
    assert_no_strays(project)
    project.lanes("run")
    assert project.tasks()["a"]["attempts"] == 1
    assert project.git("show", "main:parting-words") == "bye"


@pytest.mark.parametrize("adopted", [False, True])
def test_the_second_signal_ends_agents_at_once(project, adopted):
    here = project.signal("here")
    # It would have five seconds after TERM, and needs three.
    project.agent(f"""{WORK}
        trap 'echo > $SCRATCH/here; sleep 3; touch $SCRATCH/had-time' TERM
        echo $$ > $SCRATCH/here; while :; do sleep 0.05; done""")
    project.board(*named("a"))
    run = project.start("run")
    agent = here.wait()
    if adopted:
        run.kill(), run.wait()
        run = project.start("run")
        await_event(project, "run_started", pid=run.pid)
    run.terminate()
    here.wait()
    run.terminate()
    finish(run, 130)
    assert not is_alive(agent)
    assert not (project.scratch / "had-time").exists()
    (attempt,) = project.record("a")["attempts"]
    assert project.git("show", f"{attempt['ref']}:a") == "a"


def test_work_interrupted_in_its_check_lands_later_with_no_agent(project):
    here, _ = project.signal("here"), project.signal("go")
    project.agent(WORK)
    project.board({"id": "a", "checks": [f"[ -e $SCRATCH/quick ] || {{ {WAIT}; }}"]})
    run = project.start("run")
    here.wait()
    project.lanes("stop", "--now")
    finish(run, 130)
    (project.scratch / "quick").touch()
    project.lanes("run")
    assert_drained(project)
    assert project.lines("starts") == ["a"]
