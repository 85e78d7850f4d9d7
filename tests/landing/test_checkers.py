"""Checks run beside the lanes, and only the guilty pay for a failure."""

import pytest

from tests.run.overnight.aftermath import finish, until
from tests.run.overnight.scripts import WORK, await_event, named, numbered

# Once any task's work is in the tree, it tells of its first run and waits.
HOLD = (
    '[ "$(ls)" = README ] || ! mkdir $SCRATCH/held 2> /dev/null '
    "|| { echo > $SCRATCH/here; read _ < $SCRATCH/go; }"
)


def test_a_lane_takes_its_next_tasks_during_a_check_and_they_share_the_next_one(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(WORK)
    project.board(*numbered(6))
    run = project.start("run", "-j", 1, "--check", f"echo >> $SCRATCH/suites; {HOLD}")
    here.wait()
    await_event(project, "queue_changed", tasks=6)
    await_event(project, "limit_changed", limit="checks")
    assert project.landed() == []
    go.send()
    finish(run)
    assert (len(project.landed()), len(project.lines("suites"))) == (6, 3)


def test_a_dependent_builds_on_unchecked_work_only_when_nothing_else_is_ready(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"{WORK}; [ $LANES_TASK_ID != b ] || cp a copy")
    project.board({"id": "a", "priority": 0}, {"id": "b", "blocked_by": ["a"], "priority": 0}, {"id": "c"})
    run = project.start("run", "-j", 1, "--check", HOLD)
    here.wait()
    await_event(project, "queue_changed", tasks=3)
    go.send()
    finish(run)
    assert project.lines("starts") == ["a", "c", "b"]
    assert project.git("show", "main:copy") == "a"


def test_a_commit_of_the_users_keeps_no_agent_waiting(project):
    here, go = project.signal("here"), project.signal("go")
    started, committed = project.signal("started"), project.signal("committed")
    first = "[ $LANES_TASK_ID != t0 ] || { echo > $SCRATCH/started; read _ < $SCRATCH/committed; }"
    project.agent(f"{first}; {WORK}")
    project.board(*numbered(3))
    run = project.start("run", "-j", 1, "--check", HOLD)
    started.wait()
    project.commit({"mine": ""})
    committed.send()
    here.wait()
    until(lambda: len(project.lines("starts")) == 3)
    go.send()
    finish(run)
    assert len(project.landed()) == 3


def test_only_the_check_that_names_a_tasks_variable_runs_for_each_task(project):
    project.agent(WORK)
    project.board(*numbered(4))
    checks = ("echo $(ls) >> $SCRATCH/suites", "echo $LANES_TASK_ID $(ls) >> $SCRATCH/each")
    # With one checker, no job is called off between its two checks.
    project.lanes("run", "--check", checks[0], "--check", checks[1], "--check-jobs", 1)
    alone = {line.split()[0] for line in project.lines("each") if not line.startswith("README")}
    assert alone == {"t0", "t1", "t2", "t3"}
    assert len(project.lines("each")) == len(project.lines("suites")) + 4


def test_a_check_for_each_task_still_gets_what_an_earlier_check_builds(project):
    project.commit({".gitignore": "out\n"})
    project.agent(WORK)
    project.board(*named("a", "b"))
    project.lanes("run", "--check", "touch out", "--check", "test -f out && : $LANES_TASK_ID", "--repairs", 0)
    assert sorted(project.landed()) == sorted(project.lines("starts")) == ["a", "b"]


@pytest.mark.parametrize("flags", [[], ["--check-alone"]])
def test_a_check_that_keeps_killing_its_worker_holds_its_task(project, flags):
    project.agent(WORK)
    project.board(*named("a", "b"))
    project.lanes("run", "--check", "[ ! -e a ] || kill -9 $PPID", *flags, code=2)
    assert (project.landed(), sorted(project.lines("starts"))) == (["b"], ["a", "b"])
    assert "worker" in project.tasks()["a"]["reason"]


def test_an_outage_that_passes_costs_nothing(project):
    project.agent(f"{WORK}; ! mkdir $SCRATCH/once 2> /dev/null || touch $SCRATCH/down")
    project.board(*numbered(4))
    run = project.start("run", "--check", "test ! -e $SCRATCH/down", "--repairs", 0)
    await_event(project, "notice", level="warning")
    until(lambda: any("passed earlier" in event["text"] for event in project.events("notice")))
    (project.scratch / "down").unlink()
    finish(run)
    assert len(project.landed()) == len(project.lines("starts")) == 4


def test_two_flakes_on_the_target_do_not_end_the_run(project):
    project.agent(WORK)
    project.board(*named("a"))
    project.lanes("run", "--check", "echo >> $SCRATCH/runs; [ $(wc -l < $SCRATCH/runs) -gt 2 ]")
    assert project.landed() == ["a"]


def test_tasks_that_lose_races_for_a_number_all_land_and_keep_their_repairs(project):
    project.commit({"db/1_start": ""})
    take = "rm -f db/*_$LANES_TASK_ID; touch db/$(($(ls db | cut -c1 | tail -1) + 1))_$LANES_TASK_ID"
    project.agent(f"cat > $SCRATCH/$LANES_TASK_ID-$LANES_ATTEMPT; {take}")
    project.board(*numbered(5))
    project.lanes("run", "-j", 5, "--repairs", 1, "--check", '[ -z "$(ls db | cut -c1 | uniq -d)" ]')
    assert len(project.landed()) == 5
    failures = [each["attempt"].get("failure") for each in project.events("attempt_finished")]
    assert all(failure["lost_race"] for failure in failures if failure)
    repairs = [path.read_text() for path in project.scratch.glob("*-2")]
    assert repairs and all("passed by itself" in prompt for prompt in repairs)


def test_a_task_cannot_mute_a_test_behind_a_commit_of_the_users(project):
    started, committed = project.signal("started"), project.signal("committed")
    project.commit({"test_a.py": "def test_one(): pass\n\ndef test_two(): pass\n"})
    wait = "echo > $SCRATCH/started; read _ < $SCRATCH/committed"
    project.agent(f"{wait}; printf '[pytest]\\naddopts = -k one\\n' > pytest.ini")
    project.board(*named("a"))
    run = project.start("run", "--check", "pytest -q", "--repairs", 0, "--check-retries", 0, "-j", 1)
    started.wait()
    project.commit({"mine": ""})
    committed.send()
    assert run.wait() == 2
    assert "test_two" in project.tasks()["a"]["reason"]


def test_a_check_that_hangs_holds_up_no_other_task(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"{WORK}; [ $LANES_TASK_ID = a ] || read _ < $SCRATCH/go")
    project.board(*named("a", "b"))
    run = project.start("run", "--check", "[ ! -e a ] || { echo > $SCRATCH/here; sleep 600; }")
    here.wait()
    go.send()
    await_event(project, "target_advanced", task_ids=["b"])
    project.lanes("task", "cancel", "a")
    finish(run)


def test_work_that_conflicts_with_failing_work_lands_first_and_the_repair_is_told_of_both(project):
    here, go, landed = project.signal("here"), project.signal("go"), project.signal("landed")
    mend = "cat > $SCRATCH/prompt; rm bad; echo both > README"
    steps = f"a1) touch bad; echo a > README;; b1) read _ < $SCRATCH/go; echo b > README;; a2) {mend};;"
    project.agent(f"case $LANES_TASK_ID$LANES_ATTEMPT in {steps} esac")
    project.board(*named("a", "b"))
    wait = "! mkdir $SCRATCH/once 2> /dev/null || { echo > $SCRATCH/here; read _ < $SCRATCH/landed; }"
    run = project.start("run", "--check", f"[ ! -e bad ] || {{ {wait}; echo got 500; false; }}")
    here.wait()
    go.send()
    await_event(project, "target_advanced", task_ids=["b"])
    landed.send()
    finish(run)
    prompt = (project.scratch / "prompt").read_text()
    assert "    got 500" in prompt and "merge conflict" in prompt
