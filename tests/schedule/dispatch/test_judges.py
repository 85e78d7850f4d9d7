"""A judge is bound by the same caps and limits as an author."""

import json

import pytest

from tests.run.overnight.aftermath import finish, until
from tests.run.overnight.scripts import WAIT, WORK, await_event, numbered, stop_reason

PASS = """echo '{"verdict": "pass"}'"""


def limited(seconds):
    return f"""{{ echo '{{"retry_after": {seconds}}}' > $LANES_RESULT_FILE; exit 75; }}"""


def with_judges(project, table="", **bodies):
    """Each judge notes its calls in a file of its own name."""
    scripts = [project.script(name, f"echo >> $SCRATCH/{name}; {body}") for name, body in bodies.items()]
    tables = (f"[agents.{each.name}]\ncommand = {json.dumps([str(each)])}\n{table}" for each in scripts)
    project.agent(WORK, "\n".join([f'judge = "{",".join(bodies)}"', *tables]))


def test_a_judge_at_its_limit_is_paused_until_the_reset_and_the_work_lands_in_the_same_run(project):
    with_judges(project, critic=f"mkdir $SCRATCH/once 2>/dev/null && {limited(1)}; {PASS}")
    project.board(*numbered(6))
    project.lanes("run", "--judge", "critic:1")
    assert (len(project.landed()), len(project.lines("starts")), len(project.lines("critic"))) == (6, 6, 7)
    paused = project.events("agent_changed")[0]
    assert (paused["agent"], paused["state"]) == ("critic", "paused")
    calls = [event["at"] for event in project.events("lane_changed") if event["phase"] == "judge"]
    assert len(calls) == 7 and min(calls[1:]) >= paused["until"]


def test_no_more_judges_run_at_once_than_their_cap(project):
    with_judges(
        project, critic=f"mkdir $SCRATCH/busy || exit 1; git log >/dev/null; rmdir $SCRATCH/busy; {PASS}"
    )
    project.board(*numbered(8))
    project.lanes("run", "-j", 8, "--judge", "critic:1")
    judging, most = set(), 0
    for event in project.events():
        if event["event"] == "lane_changed" and event["agent"] == "critic":
            judging.add(event["lane"])
        elif event["event"] == "gate_finished" and event["verdict"]["gate"] == "judge":
            judging.remove(event["lane"])
        most = max(most, len(judging))
    assert (most, len(project.landed())) == (1, 8)


def test_authors_do_not_run_far_ahead_of_a_busy_judge(project):
    with_judges(project, critic=f"mkdir $SCRATCH/once 2>/dev/null && {{ {WAIT}; }}; {PASS}")
    project.board(*numbered(40))
    here, go = project.signal("here"), project.signal("go")
    run = project.start("run", "-j", 2, "--judge", "critic:1")
    here.wait()
    await_event(project, "limit_changed", limit="judge")
    project.lanes("stop")
    go.send()
    finish(run)
    events = project.events()
    backlog = next(at for at, event in enumerate(events) if event.get("limit") == "judge")
    assert not [event for event in events[backlog:] if event["event"] == "attempt_started"]
    assert len(project.lines("starts")) == len(project.landed()) < 40


def paused_before_the_review(project, *flags):
    """Starts a run whose one task waits for its judge, on a target that has moved."""
    with_judges(project, critic=f"test -e t0 && {PASS}")
    project.script("agent.sh", f"{WAIT}; {WORK}")
    project.board(*numbered(1))
    here, go = project.signal("here"), project.signal("go")
    run = project.start("run", "--check", "true", *flags)
    here.wait()
    project.commit({"other": "by hand"})
    project.lanes("pause")
    await_event(project, "run_adjusted", paused=True)
    go.send()
    await_event(project, "queue_changed", awaiting_judge=1)
    return run


def test_waiting_work_is_shown_and_a_stop_ends_the_pause_for_it(project):
    run = paused_before_the_review(project)
    until(lambda: "1 waiting for a judge" in project.lanes("status").stdout)
    project.lanes("stop")
    finish(run)
    assert project.landed() == ["t0"]


def test_a_judge_reviews_work_that_waited_through_a_garbage_collection(project):
    run = paused_before_the_review(project)
    # A worker's HEAD would keep the commit, until its next job.
    for worktree in project.root.glob("state/lanes/*/*-1"):
        project.git("-C", str(worktree), "checkout", "-q", "--force", "--detach", "main")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    project.lanes("resume")
    finish(run)
    assert (project.landed(), project.lines("starts")) == (["t0"], ["t0"])


@pytest.mark.parametrize(("failures", "status"), [(1, "done"), (2, "in_progress")])
def test_a_set_up_that_fails_for_the_judge_costs_the_author_nothing(project, failures, status):
    project.write({".env": "A=1"})
    setup = f"cd $SCRATCH; [ ! -e down ] || {{ echo >> down; [ $(wc -l < down) -gt {failures} ]; }}"
    run = paused_before_the_review(project, "--copy", ".env", "--setup", setup)
    project.write({".env": "A=22"})  # So the lane is set up again.
    (project.scratch / "down").touch()
    project.lanes("resume")
    run.communicate()
    assert len(project.lines("down")) >= 2
    assert (project.statuses()["t0"], project.lines("starts")) == (status, ["t0"])


def test_a_judges_cap_does_not_bind_tasks_that_name_it_as_their_author(project):
    with_judges(project, critic=f"{WAIT}; {WORK}", other=PASS)
    project.board(*({"id": name, "agent": "critic"} for name in "ab"))
    here, go = project.signal("here"), project.signal("go")
    run = project.start("run", "-j", 2, "--judge", "critic:1,other")
    assert {here.wait(), here.wait()} == {"a", "b"}
    go.send()
    go.send()
    finish(run)
    assert sorted(project.landed()) == ["a", "b"]


def test_the_next_judge_stands_in_for_one_that_is_paused_dropped_or_unreadable(project):
    with_judges(project, spent=limited(3600), locked="exit 77", vague="echo Fine.", fresh=PASS)
    project.board(*numbered(3))
    project.lanes("run", "-j", 1)
    calls = [len(project.lines(name)) for name in ("spent", "locked", "vague", "fresh")]
    assert (calls, len(project.landed())) == ([1, 1, 3, 3], 3)


def test_lanes_go_on_while_the_judge_is_away_and_a_stop_does_not_wait_for_it(project):
    with_judges(project, critic=limited(3600))
    project.board(*numbered(3))
    run = project.start("run", "-j", 1)
    await_event(project, "agent_changed", agent="critic", state="paused")
    await_event(project, "queue_changed", awaiting_judge=3)
    project.lanes("stop")
    finish(run)
    assert (stop_reason(project), set(project.statuses().values())) == ("stopped", {"todo"})
    assert len(project.lines("critic")) == 1
    with_judges(project, critic=PASS)
    project.lanes("run")
    assert (len(project.landed()), len(project.lines("starts"))) == (3, 3)


def test_a_judges_calls_of_an_hour_are_capped_across_runs(project):
    with_judges(project, "calls_per_hour = 2", critic=PASS)
    project.board(*numbered(3))
    for _ in range(2):
        run = project.start("run")
        await_event(project, "run_started", pid=run.pid)
        await_event(project, "agent_changed", agent="critic", state="paused")
        project.lanes("stop")
        finish(run)
        assert len(project.lines("critic")) == len(project.landed()) == 2


def test_no_judge_starts_once_max_cost_is_reached(project):
    with_judges(project, critic=f"""echo '{{"total_cost_usd": 1}}' > $LANES_RESULT_FILE; {PASS}""")
    project.board(*numbered(4))
    project.lanes("run", "-j", 4, "--judge", "critic:1", "--max-cost", 2)
    assert (stop_reason(project), len(project.landed())) == ("max_cost", 2)
    assert project.record("parallel_runner_status")["total_cost_usd"] == 2
    project.lanes("run")
    assert len(project.landed()) == len(project.lines("starts")) == len(project.lines("critic")) == 4


def test_cancelling_a_task_ends_its_judge(project):
    with_judges(project, critic=f"{WAIT}; {PASS}")
    project.board(*numbered(1))
    here, _ = project.signal("here"), project.signal("go")
    run = project.start("run")
    here.wait()
    project.lanes("task", "cancel", "t0")
    finish(run)
    assert (project.landed(), project.statuses()) == ([], {"t0": "cancelled"})


def test_a_verdict_is_not_paid_for_again_when_the_landing_was_blocked(project):
    with_judges(project, critic=PASS)
    project.board(*numbered(1))
    project.write({"t0": "mine"})
    project.lanes("run", code=2)
    (project.path / "t0").unlink()
    project.lanes("run")
    assert (project.landed(), len(project.lines("critic"))) == (["t0"], 1)
