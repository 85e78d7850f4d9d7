import json

import pytest

from tests.report.fake_runs import HOSTILE, stuck_run
from tests.terminal import Terminal

WAITS = """echo "$LANES_TASK_ID" > $SCRATCH/started; read go < $SCRATCH/go; echo work > "$LANES_TASK_ID.txt"
printf '\\033]0;owned\\007[red]answer[/red]'"""


@pytest.fixture
def gates(project):
    """Agents say that they have started, and wait to be let go."""
    project.agent(WAITS)
    started, go = project.signal("started"), project.signal("go")
    yield started, go
    go.send(10)


def status_once(project, holds):
    """The status file trails the run by a moment."""
    while not holds(status := project.json("status")):
        assert status["state"] == "running", status
    return status


def test_before_any_run(project):
    assert "no run here yet" in project.lanes("status").stdout
    assert project.json("status")["state"] == "none"
    assert "no run here yet" in project.lanes("status", "--wait", code=1).stderr
    assert "nothing to stop" in project.lanes("stop").stdout
    assert "No run is going on" in project.lanes("pause", code=1).stderr
    project.lanes("resize", 0, code=64)


def test_an_ended_run_reads_the_same_from_any_worktree(project):
    stuck_run(project)
    project.git("worktree", "add", "-q", "../other")
    assert project.json("status", cwd=project.root / "other") == project.record("parallel_runner_status")
    said = project.lanes("status", "--wait", code=2).stdout
    assert "4 landed · 1 parked · 1 left" in said
    assert "    1 waits for it: later\n    lanes task retry broken\n" in said
    assert "\x1b" not in said


def test_status_loads_nothing_heavy(project):
    stuck_run(project)
    said = project.lanes("status", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "click" in loaded
    assert not loaded & {
        "rich",
        "psutil",
        "ray",
        "filelock",
        "lanes.run",
        "lanes.schedule",
        "lanes.board.formats",
    }


@pytest.mark.parametrize(
    ("content", "said"), [("{", "is damaged"), ('{"schema_version": 99}', "newer lanes")]
)
def test_a_status_file_that_cannot_be_read(project, content, said):
    stuck_run(project)
    project.write({".lanes/latest/parallel_runner_status.json": content})
    assert said in project.lanes("status", code=1).stderr


def test_watch_wait_and_stop_follow_a_live_run(project, gates):
    started, go = gates
    project.board({"id": "a"}, {"id": "b"})
    run = project.start("run", "-j", 1)
    started.wait()
    status = status_once(project, lambda status: status["lanes"][0]["phase"] == "agent")
    assert (status["pid"], status["lanes"][0]["task_id"]) == (run.pid, "a")
    waiter, watcher = project.start("status", "--wait", "--json"), project.start("status", "--watch")
    assert "0/2 done" in watcher.stdout.readline()
    project.lanes("stop")
    go.send()
    assert json.loads(waiter.stdout.read())["stop_reason"] == "stopped"
    watched = watcher.stdout.read()
    assert "landed      a" in watched
    assert "Stopped as asked" in watched
    assert (run.wait(), waiter.wait(), watcher.wait(), project.landed()) == (0, 0, 0, ["a"])


def test_pause_resize_resume_and_stop_now(project, gates):
    started, go = gates
    project.board(*({"id": name} for name in "abcd"))
    run = project.start("run", "-j", 1)
    started.wait()
    project.lanes("pause")
    project.lanes("resize", 2)
    go.send()
    status = status_once(project, lambda status: status["counts"]["done"] == 1)
    assert (status["paused"], status["parallelism"], status["attempts"]) == (True, 2, 1)
    project.lanes("resume")
    assert {started.wait(), started.wait()} == {"b", "c"}
    assert "Interrupted" in project.lanes("stop", "--now", "--wait").stdout
    assert run.wait() == 130


def test_a_killed_run_is_seen_to_have_died(project, gates):
    started, _ = gates
    project.board({"id": "a"})
    run = project.start("run", "-j", 1)
    started.wait()
    watcher = project.start("status", "--watch", "--wait")
    watcher.stdout.readline()
    run.kill()
    said = watcher.stdout.read()
    assert "The run died" in said
    assert "cost unknown" in said
    assert watcher.wait() == 1
    assert (project.json("status")["state"], project.json("status")["exit_code"]) == ("died", 1)
    assert "## The run died" in project.lanes("report", "--markdown").stdout


def test_a_run_and_its_watcher_show_the_same_on_terminals(project, gates):
    started, go = gates
    project.board({"id": "a", "title": HOSTILE})
    with Terminal() as own, Terminal() as other:
        run = own.start(project, "run", "-j", "2", env={"NO_COLOR": "1"})
        started.wait()
        watcher = other.start(project, "status", "--watch")
        for terminal in (own, other):
            terminal.wait_for("0/1 done", r"\x1b]0;owned\x07\x1b[2J[bold red]x[/]", "2 idle")
        go.send()
        for terminal in (own, other):
            assert "merge queue" not in terminal.wait_for("Drained the board", "lanes report")
            assert terminal.screen.title == ""
        assert (run.wait(), watcher.wait()) == (0, 0)
    assert (b"\x1b[32m" in own.received, b"\x1b[32m" in other.received) == (False, True)


def test_a_run_outlives_its_reader(project, gates):
    started, go = gates
    project.board({"id": "a"})
    run = project.start("run")
    started.wait()
    run.stdout.close()
    go.send()
    assert (run.wait(), project.landed()) == (0, ["a"])


def test_an_agent_cannot_stop_the_run(project):
    project.agent("lanes stop 2> said.txt; true")
    project.board({"id": "a"})
    project.lanes("run")
    assert "cannot be steered" in project.git("show", "main:said.txt")
