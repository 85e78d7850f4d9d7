"""A slip is refused before it is paid for, and the message names its cause."""

import subprocess

import pytest


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (("run", "README", "--items", "a"), 64, "give no FILE"),
        (("run", "--items", "a", "--prompt", "Do {{itm}}"), 64, "Did you mean {{item}}?"),
        (("task", "create", "x", "--check", ""), 64, "--check is empty"),
        (("task", "create", "x", "--scope", "!"), 1, "as in .gitignore"),
        (("plan", "-s", "nope"), 0, "no agent named 'nope'"),
    ],
)
def test_a_slip_makes_no_task(project, args, code, said):
    project.agent("touch made")
    assert said in project.lanes(*args, code=code).stderr
    assert project.tasks() == {}


def test_files_after_the_flag_are_items(project):
    assert len(project.json("plan", "--items", "a", "README")["order"]) == 2


def test_doctor_finds_a_damaged_board(project):
    project.agent("touch made")
    project.write({".git/lanes/board.sqlite3": "junk" * 100})
    assert "lanes task restore" in project.lanes("doctor", "--quick", code=1).stdout


@pytest.mark.parametrize(
    ("script", "said"), [("#!/bin/sh\nexit 77", "bad credentials"), ("#!/no", "#! line")]
)
def test_an_agent_that_cannot_work_says_why(project, script, said):
    project.agent("")
    (project.root / "agent.sh").write_text(script + "\n")
    project.board({"id": "a"})
    assert said in project.lanes("run", code=1).stdout


def test_a_deleted_folder_is_named(project):
    line = "mkdir gone; cd gone; rmdir ../gone; lanes status"
    done = subprocess.run(line, shell=True, cwd=project.path, env=project.env, capture_output=True, text=True)
    assert (done.returncode, "folder has been deleted" in done.stderr) == (1, True)


def test_stop_gives_the_status_as_json(project):
    assert project.json("stop", "--wait")["state"] == "none"
    started = project.signal("started")
    project.agent("echo > $SCRATCH/started; sleep 600")
    project.board({"id": "a"})
    project.start("run")
    started.wait()
    assert project.json("stop", "--now", "--wait")["stop_reason"] == "interrupted"


def test_a_comparison_suggests_nothing_for_the_users_own_board(project):
    project.agent("exit 1", "repairs = 0")
    project.board({"id": "a"})
    said = project.lanes("bench", "--compare", "script").stderr
    assert "Needs you" in said and "lanes task retry" not in said


def test_a_task_queued_beside_a_narrowed_run_is_named(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent("touch made; echo > $SCRATCH/started; read go < $SCRATCH/go")
    project.board({"id": "a"}, {"id": "earlier"})
    run = project.start("run", "--id", "a")
    started.wait()
    project.lanes("task", "create", "late")
    go.send()
    assert "not among this run's tasks: late." in run.communicate()[0]


def test_init_knows_an_agent_that_is_a_script(project):
    project.write({".lanes-agents/mine": ""})
    said = project.lanes("init", "--subagent", "mine,other").stderr
    assert "other is not a built-in" in said and "mine is not" not in said
