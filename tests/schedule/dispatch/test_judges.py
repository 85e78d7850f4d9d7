"""A judge is bound by the same caps and limits as an author."""

import json

from tests.run.overnight.aftermath import finish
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
    await_event(project, "lane_changed", task_id="t2", phase="check")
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
