import json

from tests.run.overnight.aftermath import assert_drained, finish
from tests.run.overnight.scripts import WORK, await_event, numbered, stop_reason


def limited(seconds):
    return f"""echo '{{"retry_after": {seconds}}}' > $LANES_RESULT_FILE; exit 75"""


def mix(project, **bodies):
    scripts = [project.script(name, f"echo >> $SCRATCH/{name}; {body}") for name, body in bodies.items()]
    tables = (f"[agents.{script.name}]\ncommand = {json.dumps([str(script)])}" for script in scripts)
    project.write({"lanes.toml": "\n".join([*tables, f'[run]\nservice = "{",".join(bodies)}"\n'])})


def test_the_board_drains_through_the_agent_that_is_not_at_its_limit(project):
    mix(project, spent=limited(3600), fresh=WORK)
    project.board(*numbered(12))
    said = project.lanes("run", "-j", 4).stdout
    assert {task["attempts"] for task in assert_drained(project).values()} == {1}
    assert 1 <= len(project.lines("spent")) <= 4
    paused = project.events("agent_changed")[0]
    assert (paused["agent"], paused["state"]) == ("spent", "paused")
    assert 3500 < paused["until"] - paused["at"] <= 3600
    assert "until" in said


def test_with_every_agent_paused_the_run_waits_and_then_resumes_from_the_saved_files(project):
    body = f"[ -e half ] || {{ touch half; {limited(1.5)}; }}; rm half; {WORK}"
    mix(project, one=body, two=body)
    project.board(*numbered(2))
    project.lanes("run", "-j", 2, "--repairs", 0)
    assert {task["attempts"] for task in assert_drained(project).values()} == {1}
    paused_until = {}
    for event in project.events():
        if event["event"] == "agent_changed" and event["state"] == "paused":
            paused_until[event["agent"]] = event["until"]
        elif event["event"] == "attempt_started":
            assert event["at"] >= paused_until.get(event["attempt"]["agent"], 0)
    assert set(paused_until) == {"one", "two"}


def test_a_run_that_waits_for_a_reset_still_stops_at_max_time(project):
    project.agent(limited(3600))
    project.board(*numbered(1))
    project.lanes("run", "--max-time", 1.5)
    assert (stop_reason(project), project.statuses()) == ("max_time", {"t0": "todo"})


def test_bad_credentials_on_a_hundred_tasks_start_at_most_one_agent_a_lane(project):
    project.agent("echo >> $SCRATCH/starts; echo 'log in first' >&2; exit 77")
    project.board(*numbered(100))
    assert "log in first" in project.lanes("run", "-j", 4, code=1).stdout
    assert stop_reason(project) == "no_agent"
    assert 1 <= len(project.lines("starts")) <= 4
    assert {(task["status"], task["attempts"]) for task in project.tasks().values()} == {("todo", 0)}


def test_the_calls_of_an_hour_are_capped_across_runs(project):
    project.agent(WORK, "calls_per_hour = 3")
    project.board(*numbered(5))
    for _ in range(2):
        run = project.start("run")
        await_event(project, "run_started", pid=run.pid)
        paused = await_event(project, "agent_changed", state="paused")
        assert 3400 < paused["until"] - paused["at"] <= 3600
        project.lanes("stop")
        finish(run)
        assert len(project.lines("starts")) == len(project.landed()) == 3
