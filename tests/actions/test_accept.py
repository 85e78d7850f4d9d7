"""`lanes accept`: saved work, or a person's own, lands with no agent."""

import json
import shlex

import lanes
from tests.actions.conftest import task

TESTS = {
    "test_kept.py": "def test_kept():\n    assert True\n",
    "test_old.py": "def test_old():\n    assert 1 + 1 == 2\n",
}


def suggested(project):
    (row,) = project.json("review")
    return shlex.split(row["command"])[1:]


def test_refused_work_lands_once_each_gate_is_waived_but_never_past_the_runs_checks(obedient):
    project = obedient
    project.commit(TESTS)
    project.board(task("tidy", "rm test_old.py; echo more >> README"))
    checks = ("--check", "pytest -q", "--check", "! grep more README || test ! -e $SCRATCH/red")
    project.lanes("run", *checks, "--protect", "README", "--repairs", 0, code=2)

    assert "protected paths" in project.lanes("accept", "ti", code=2).stdout
    assert (
        "Next: lanes accept --waive protect --waive tests tidy"
        in project.lanes(*suggested(project), code=2).stdout
    )
    command = suggested(project)
    assert "cannot be waived" in project.lanes(*command, "--waive", "check", code=64).stderr
    assert "takes: tests," in project.lanes(*command, "--waive", "test", code=64).stderr
    (project.scratch / "red").touch()
    assert "grep more README" in project.json(*command, code=2)["reason"]
    (project.scratch / "red").unlink()
    assert project.json(*command)["done_how"] == "landed"

    assert (project.landed(), project.lines("passes")) == (["tidy"], ["tidy talk-tidy-1"])
    assert project.git("log", "-1", "--format=%(trailers:key=Lanes-Waived,valueonly)") == "protect, tests"
    assert project.json("review") == []
    assert "done already" in project.lanes("accept", "tidy", code=1).stderr
    project.lanes("task", "verify")


def test_a_waiver_does_not_pass_to_an_agents_later_work(obedient):
    project = obedient
    project.board(task("a", "echo more >> README", checks=["test -f a"]))
    project.lanes("run", "--protect", "README", "--repairs", 0, code=2)
    assert "test -f a" in project.json("accept", "a", "--waive", "protect", code=2)["reason"]
    assert "protected paths" in project.json("continue", "a", "do: touch a", code=2)["reason"]


def test_a_persons_branch_lands_as_one_commit_on_a_target_that_has_moved(obedient):
    project = obedient
    project.board(task("a", "echo draft > a", checks=["grep final a"]), task("b", "true", status="backlog"))
    project.lanes("run", "--repairs", 0, code=2)
    project.git("switch", "-qc", "fix", project.json("review")[0]["commit"])
    project.commit({"a": "final\n"}, "Say final")
    project.git("switch", "-q", "main")
    project.commit({"other": "1\n"})
    parked = project.tasks()

    assert "names no commit" in project.lanes("accept", "a", "--from", "--all", code=1).stderr
    assert "no change that the target lacks" in project.lanes("accept", "a", "--from", "main", code=1).stderr
    assert "no saved work" in project.lanes("accept", "b", code=1).stderr
    assert project.tasks() == parked
    project.lanes("accept", "a", "--from", "fix")

    assert project.git("show", "--format=%s|%b", "--name-only").startswith("a|Say final\n\nLanes-Task: a\n")
    assert (project.git("show", "main:a"), project.git("show", "main:other")) == ("final", "1")
    assert len(project.lines("passes")) == 1


def test_already_done_is_confirmed_only_if_the_tasks_own_checks_pass(obedient):
    project = obedient
    project.board(
        task("a", "touch scratch; echo OUTCOME: already_done", checks=["test -f there"]),
        task("q", "echo OUTCOME: question"),
        task("b", "touch b", blocked_by=["a"]),
    )
    project.lanes("run", code=2)
    assert "no saved work" in project.lanes("accept", "q", code=1).stderr
    assert "b waits for a" in project.lanes("accept", "b", code=1).stderr
    assert "test -f there" in project.json("accept", "a", code=2)["reason"]

    project.commit({"there": ""})
    done = project.json("accept", "a")

    assert (done["status"], done["commit"], done["checked"]) == ("done", None, True)
    assert (project.landed(), len(project.lines("passes"))) == ([], 2)


def test_a_judge_is_overruled_only_by_name_and_is_not_paid_again(obedient):
    project = obedient
    judge = project.script("judge.sh", """echo >> $SCRATCH/judged; echo '{"verdict": "fail"}'""")
    with (project.path / "lanes.toml").open("a") as file:
        file.write(f"[agents.judge]\ncommand = {json.dumps([str(judge)])}\n")
    project.board(task("a", "touch a"))
    project.lanes("run", "--judge", "judge", "--repairs", 0, code=2)

    assert "--waive judge" in project.lanes("accept", "a", code=1).stderr
    project.lanes(*suggested(project))

    assert (project.landed(), len(project.lines("judged"))) == (["a"], 1)


def test_it_needs_no_agent_to_be_installed_and_works_from_python(obedient, monkeypatch):
    project = obedient
    project.board(task("a", "touch a", checks=["false"]))
    project.lanes("run", "--repairs", 0, code=2)
    (project.root / "agent.sh").unlink()
    monkeypatch.setattr("os.environ", project.env)
    board = lanes.open_board(project.path)

    assert [item.task_id for item in board.review()] == ["a"]
    result = board.accept("a", waive=["task-check"])

    assert (result.exit_code, result.task.checked, project.landed()) == (0, False, ["a"])


def test_a_live_run_lands_it_and_goes_on_to_what_waited(obedient):
    project = obedient
    started, go = project.signal("started"), project.signal("go")
    project.board(task("a", "touch a junk", scope=["a"]), task("after", "cp a after", blocked_by=["a"]))
    project.lanes("run", "--repairs", 0, code=2)
    project.board(task("slow", "echo > $SCRATCH/started; read _ < $SCRATCH/go; touch slow"))
    run = project.start("run")
    started.wait()

    assert "The run is working on slow" in project.lanes("accept", "slow", code=1).stderr
    assert "not on other" in project.lanes("accept", "a", "--target", "other", code=1).stderr
    project.lanes("accept", "a", "--waive", "scope")
    assert project.landed()[0] == "a"
    go.send()

    assert (run.wait(), sorted(project.landed())) == (0, ["a", "after", "slow"])


def test_held_work_is_accepted_or_retried_with_no_second_pass(obedient):
    project = obedient
    project.board(task("a", "echo agent > a"), task("b", "echo agent > b"))
    project.write({"a": "mine\n", "b": "mine\n"})
    project.lanes("run", "--max-time", 3, code=None)
    assert [row["command"] for row in project.json("review")] == ["lanes accept a", "lanes accept b"]
    project.git("clean", "-fq", "a", "b")

    project.lanes("accept", "a")
    project.lanes("task", "retry", "b")
    project.lanes("run")

    assert (project.landed(), len(project.lines("passes"))) == (["a", "b"], 2)


def test_a_persons_work_is_what_diff_continue_and_retry_go_on_from(obedient):
    project = obedient
    project.board(task("a", "echo agent >> a", checks=["grep final a"]))
    project.lanes("run", "--repairs", 0, code=2)
    project.git("switch", "-qc", "fix")
    project.commit({"a": "mine\n"})
    project.git("switch", "-q", "main")
    project.lanes("accept", "a", "--from", "fix", code=2)
    assert "+mine" in project.lanes("diff", "a").stdout

    project.lanes("task", "retry", "--parked")
    project.lanes("run", "--repairs", 0, code=2)
    assert "+mine\n+agent\n" in project.lanes("diff", "a").stdout

    project.lanes("accept", "a", "--from", "fix", code=2)
    project.lanes("continue", "a", "do: echo final >> a")
    assert project.git("show", "main:a") == "mine\nfinal"


def test_an_accept_that_could_not_run_stays_in_the_review_with_its_waiver(obedient):
    project = obedient
    project.board(task("a", "touch a junk", scope=["a"]))
    project.lanes("run", "--repairs", 0, "--check", "test ! -e $SCRATCH/red", code=2)
    (project.scratch / "red").touch()
    assert "Next: lanes accept a" in project.lanes(*suggested(project), code=1).stdout
    (project.scratch / "red").unlink()
    project.lanes(*suggested(project))
    assert project.landed() == ["a"]


def test_work_that_lacks_a_file_is_refused(obedient):
    project = obedient
    project.board(task("a", "touch a; head -c 2000000 /dev/zero > big; echo OUTCOME: gave_up"))
    project.lanes("run", "--max-file-mb", 1, code=2)
    assert "could not be committed: big" in project.lanes("accept", "a", code=1).stderr
