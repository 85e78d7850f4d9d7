"""Changes made from another terminal, while a run goes on or while it is dead."""

import pytest

from tests.injection import injecting
from tests.run.overnight.aftermath import assert_drained, assert_no_strays, finish, is_alive, until
from tests.run.overnight.scripts import WAIT, WORK, await_event, named

HANG = "echo $$ > $SCRATCH/here; sleep 600"


def test_a_new_task_starts_on_an_idle_lane_and_a_waiting_one_takes_its_edit(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"cat > $LANES_TASK_ID; [ $LANES_TASK_ID != slow ] || {{ {WAIT}; }}")
    project.board({"id": "slow"}, {"id": "waiting", "blocked_by": ["slow"]})
    run = project.start("run")
    here.wait()
    project.lanes("task", "create", "new", "--id", "new")
    project.lanes("task", "edit", "waiting", "--body", "Second thoughts")
    await_event(project, "task_changed", task_id="new", status="done")
    go.send()
    finish(run)
    assert project.landed() == ["new", "slow", "waiting"]
    assert "Second thoughts" in (project.path / "waiting").read_text()


def start_and_hold(project, stage):
    """Returns a run in which the task `a` hangs at that stage, and the hanging process."""
    here = project.signal("here")
    once = f"mkdir $SCRATCH/hung 2> /dev/null || exit 0; {HANG}"
    project.agent(f"""
        cat > $LANES_TASK_ID; echo $LANES_TASK_ID >> $SCRATCH/starts
        [ $LANES_TASK_ID.{stage} = a.agent ] || exit 0; {once}""")
    project.board({"id": "a", "checks": ["true" if stage == "agent" else once]})
    run = project.start("run", *["--check-alone"] * (stage == "check"))
    return run, here.wait()


STAGES = ["agent", "check", "queue"]


@pytest.mark.parametrize("stage", STAGES)
def test_cancelled_work_is_ended_and_kept_and_never_lands(project, stage):
    run, hanging = start_and_hold(project, stage)
    project.lanes("task", "cancel", "a")
    finish(run)
    assert not is_alive(hanging)
    (attempt,) = project.record("a")["attempts"]
    assert attempt["outcome"] == "cancelled"
    assert project.git("show", f"{attempt['ref']}:a")
    assert (project.landed(), project.statuses()) == ([], {"a": "cancelled"})


@pytest.mark.parametrize("stage", STAGES)
def test_a_task_that_is_reworded_under_way_lands_only_for_its_new_words(project, stage):
    run, _ = start_and_hold(project, stage)
    project.lanes("task", "edit", "a", "--body", "Second thoughts")
    finish(run)
    assert project.landed() == ["a"]
    assert "Second thoughts" in (project.path / "a").read_text()


def test_a_task_cancelled_while_the_run_is_dead_has_its_orphan_ended(project):
    run, hanging = start_and_hold(project, "agent")
    run.kill(), run.wait()
    project.lanes("task", "cancel", "a")
    project.lanes("run")
    assert not is_alive(hanging)
    assert (project.landed(), project.statuses()) == ([], {"a": "cancelled"})
    assert_no_strays(project)


def test_a_task_reworded_while_the_run_is_dead_does_not_land_for_its_old_words(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent("cat > a; grep -q thoughts a || { echo $$ > $SCRATCH/here; read _ < $SCRATCH/go; }")
    project.board(*named("a"))
    run = project.start("run")
    agent = here.wait()
    run.kill(), run.wait()
    go.send()
    until(lambda: not is_alive(agent))
    project.lanes("task", "edit", "a", "--body", "Second thoughts")
    project.lanes("run")
    assert "Second thoughts" in (project.path / "a").read_text()


def test_a_task_cannot_be_changed_in_the_instant_of_its_landing(project):
    here, go = project.signal("here"), project.signal("go")
    project.commit({".gitattributes": "a filter=slow\n"})
    project.git(
        "config", "filter.slow.smudge", f'[ "$PWD" != {project.path.resolve()} ] || {{ {WAIT}; }}; cat'
    )
    project.agent(WORK)
    project.board(*named("a"))
    run = project.start("run")
    here.wait()
    for change in (("cancel", "a"), ("edit", "a", "--body", "Too late")):
        assert "landing right now" in project.lanes("task", *change, code=1).stderr
    go.send()
    finish(run)
    assert project.landed() == ["a"]


def test_new_checks_apply_to_work_under_way_with_no_new_agent(project):
    run, _ = start_and_hold(project, "check")
    project.lanes("task", "edit", "a", "--check", "test -e a && touch $SCRATCH/checked-anew")
    finish(run)
    assert (project.scratch / "checked-anew").exists()
    assert (project.landed(), project.lines("starts")) == (["a"], ["a"])


def test_a_run_on_a_disk_with_no_named_pipes_hears_edits_and_commands(project):
    here, go = project.signal("here"), project.signal("go")
    env = injecting(project, "import os\ndef fail(*_): raise OSError(95, 'Not supported')\nos.mkfifo = fail")
    project.agent(f"{WORK}; {WAIT}")
    project.board(*named("a"))
    run = project.start("run", "-j", 2, env=env)
    here.wait()
    project.board(*named("b"))
    assert here.wait() == "b"
    project.lanes("stop")
    await_event(project, "run_adjusted", stopping="stopped")
    go.send(2)
    finish(run)
    assert_drained(project)
    assert "No run" in project.lanes("pause", code=1).stderr
