"""A done task whose work has left the target is named, and holds its dependents."""

import re
import shlex

import lanes
from tests.run.overnight.aftermath import until
from tests.run.overnight.scripts import WAIT, WORK, named


def status(project, task_id):
    return lanes.open_board(project.path).task(task_id).status


def test_each_way_out_works(project):
    project.board(
        *named("again", "by-hand", "dropped"),
        {"id": "epic", "kind": "container", "blocked_by": ["again"]},
        {"id": "last", "blocked_by": ["epic", "by-hand"]},
    )
    project.lanes("run", "--id", "epic,by-hand,dropped")
    project.git("reset", "-q", "--hard", "main~3")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")

    faults = project.json("task", "verify", code=1)["faults"]
    assert status(project, "again") == "done"
    project.lanes("run", code=2)
    assert len(project.lines("starts")) == 3
    shown = project.lanes("status").stdout
    for name, way in (("again", 0), ("by-hand", 1), ("dropped", 2)):
        (fault,) = (fault for fault in faults if fault.startswith(f"task {name}: "))
        assert fault.removeprefix("task ") in shown
        project.lanes(*shlex.split(re.findall("`lanes (.*?)`", fault)[way]))

    project.lanes("run")
    assert project.lines("starts")[3:] == ["last"]
    assert project.landed() == ["again", "last"]
    project.lanes("task", "verify")


def test_a_task_whose_objects_a_power_cut_emptied_is_named(project):
    project.board({"id": "a"})
    before = set(project.path.glob(".git/objects/??/*"))
    project.lanes("run")
    project.git("reset", "-q", "--hard", "main~")
    for path in set(project.path.glob(".git/objects/??/*")) - before:
        path.unlink()
        path.touch()
    assert "git no longer has that commit" in project.lanes("run", code=2).stdout


def test_a_rebase_a_squash_and_another_branch_are_no_loss(project):
    project.agent("echo $LANES_TASK_ID > same; touch $LANES_TASK_ID")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    start = project.git("rev-parse", "main")
    project.lanes("run")
    project.git("switch", "-qc", "other", start)
    project.commit({"theirs": "1"})
    project.lanes("run")
    project.git("rebase", "-q", "other", "main")
    project.lanes("task", "verify")
    project.git("reset", "-q", "--soft", start)
    project.git("commit", "-qm", "All of it")
    project.lanes("run")

    # With nothing left to compare, another rewrite is no reason for doubt.
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/lanes").split():
        project.git("update-ref", "-d", ref)
    project.lanes("clean")
    project.git("commit", "-q", "--amend", "-m", "Reworded")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    project.lanes("task", "verify")


def test_a_rebased_commit_is_missed_after_its_original_was_collected(project):
    project.board({"id": "a"})
    project.lanes("run")
    project.git("commit", "-q", "--amend", "--no-edit", "--date=2020-01-01T00:00")
    project.lanes("run")
    project.git("update-ref", "-d", project.git("for-each-ref", "--format=%(refname)", "refs/lanes"))
    project.lanes("clean")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    project.git("reset", "-q", "--hard", "main~")
    assert "Land its saved work again" in project.lanes("task", "verify", code=1).stderr


def test_a_run_holds_dependents_until_the_work_is_back(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"{WORK}; [ $LANES_TASK_ID = a ] || {{ {WAIT}; }}")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]}, {"id": "keeps-it-going", "priority": 4})
    project.lanes("run", "--id", "a")
    run = project.start("run", "--lanes", "2")
    here.wait(), here.wait()
    project.git("reset", "-q", "--soft", "main~")
    project.lanes("task", "edit", "keeps-it-going", "--priority", "3")  # A run looks whenever it is woken.
    until(lambda: status(project, "a") == "parked")
    project.git("commit", "-qm", "In my own words")
    go.send(2)
    assert run.wait() == 0
    assert "`lanes task retry a`" in run.stdout.read()
    assert sorted(project.lines("starts")) == sorted(["a", *project.landed()]) == ["a", "b", "keeps-it-going"]


def test_a_dependent_that_is_under_way_does_not_land_without_its_blocker(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"{WORK}; [ $LANES_TASK_ID = a ] || {{ {WAIT}; }}")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    run = project.start("run")
    here.wait()
    until(lambda: status(project, "a") == "done")
    project.git("reset", "-q", "--hard", "main~")
    go.send()
    assert (run.wait(), project.landed()) == (2, [])
    project.lanes("task", "retry", "a")
    project.lanes("run")
    assert project.lines("starts") == project.landed() == ["a", "b"]


def test_dropped_work_comes_back_only_by_name_and_can_be_redone(project):
    project.agent(f"cat > $SCRATCH/$LANES_TASK_ID.prompt; {WORK}; wc -l < $SCRATCH/starts >> $LANES_TASK_ID")
    project.board(*named("noted", "redone"))
    project.lanes("run")
    project.git("reset", "-q", "--hard", "main~2")
    project.lanes("run", code=2)
    assert project.json("task", "retry", "--parked") == []
    project.lanes("task", "retry", "noted", "--note", "Use JSON")
    project.lanes("task", "mark", "todo", "--id", "redone", "--response", "Again")
    project.lanes("run")
    assert sorted(project.lines("starts")[2:]) == ["noted", "redone"]
    assert "Use JSON" in project.lines("noted.prompt")


def test_an_amended_commit_that_keeps_most_of_the_work_is_no_loss(project):
    project.agent("seq 10 > a")
    project.board(*named("a"))
    project.lanes("run")
    project.write({"a": (project.path / "a").read_text().replace("7", "seven")})
    project.git("commit", "-qa", "--amend", "-m", "Mine")
    project.lanes("task", "verify")
