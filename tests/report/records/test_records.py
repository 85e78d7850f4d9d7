import csv
import json
import shutil
import stat
from datetime import UTC, datetime
from pathlib import Path

import pytest

from lanes.model import events
from lanes.model.attempts import Gate
from lanes.model.layout import Layout
from lanes.model.tasks import Kind, Status, Task
from lanes.report.follow import read_events
from lanes.report.records import history
from lanes.report.records.encoding import encode
from lanes.report.records.folder import create_run_folder
from tests.report.fake_runs import FakeRun, stuck_run


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def aggregation(run):
    return json.loads(only(run.folder, "aggregation_*.json").read_text())


def sessions(run):
    return json.loads(run.layout.session_history.read_text())["sessions"]


def question(task_id, **extra):
    return Task(id=task_id, title="Ask", kind=Kind.RESPONSE, source="items", extra={"item": task_id, **extra})


def test_run_folders_sort_by_age_and_stay_out_of_git(project):
    layout = Layout(project.path, project.path / ".git")
    folders = [create_run_folder(layout, None) for _ in range(20)]
    assert sorted(set(folders)) == folders
    assert layout.latest_run.resolve() == folders[-1]
    elsewhere = create_run_folder(layout, Path("out"))
    (elsewhere / "logs/1.log").touch()
    assert layout.latest_run.resolve() == elsewhere == project.path / "out" / elsewhere.name
    assert project.git("status", "--porcelain") == ""


def test_every_file_is_private_and_every_record_has_a_version(project):
    stuck_run(project)
    paths = [path for path in (project.path / ".lanes").rglob("*") if not path.is_symlink()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}
    records = [json.loads(path.read_text()) for path in paths if path.suffix == ".json"] + project.events()
    assert {record["schema_version"] for record in records} == {1}


def test_a_task_record_lists_every_pass(project):
    stuck_run(project)
    record = project.record("api")
    assert [(each["outcome"], each["charged"]) for each in record["attempts"]] == [
        ("failed", True),
        ("landed", True),
    ]
    assert (record["status"], record["exit_code"], record["response"]) == ("done", 0, "Added /things.")
    assert (record["total_cost_usd"], record["wall_time_seconds"]) == (0.5, 20)
    assert (
        record["session_id"] == record["attempts"][1]["session_id"] == record["backend_result"]["session_id"]
    )
    assert record["attempts"][1]["ref"] == f"refs/lanes/attempts/{record['attempts'][1]['id']}"
    assert (project.record("broken")["exit_code"], project.record("broken")["total_cost_usd"]) == (1, None)


def test_the_aggregation_totals_the_run(project):
    found = aggregation(stuck_run(project))
    meta = found["meta"]
    assert (meta["total_tasks"], meta["succeeded"], meta["failed"], meta["parallelism"]) == (5, 4, 1, 2)
    assert (meta["total_cost_usd"], meta["unknown_cost_passes"]) == (2, 2)
    assert (meta["wall_time_seconds"], meta["lane_utilisation"]) == (91, round(101 / 182, 3))
    assert (meta["agents"]["script"]["passed"], meta["agents"]["script"]["failed"]) == (3, 2)
    assert meta["agents"]["script"]["tokens"]["input"] == 50
    assert meta["agents"]["other"]["total_cost_usd"] is None
    assert found["tasks"]["api"] == project.record("api")
    assert [each["task_id"] for each in found["session_summary"]["tasks"]] == sorted(found["tasks"])
    assert set(found["needs_person"]) == {"broken", "later"}


def test_a_run_that_cannot_start_still_leaves_its_records(project):
    run = FakeRun(project, "a")
    run.finish(events.StopReason.BASELINE_RED, detail="make test fails on main")
    status = project.record("parallel_runner_status")
    assert (status["state"], status["exit_code"], status["error"]) == (
        "completed",
        1,
        "make test fails on main",
    )
    assert (aggregation(run)["tasks"], sessions(run)) == ({}, [])
    assert [type(event) for event in read_events(run.folder)] == [events.RunStarted, events.RunFinished]


def test_an_adopted_attempt_is_recorded_without_its_start(project):
    killed = FakeRun(project, "a")
    attempt = killed.start("a")
    run = FakeRun(project)
    run.end(attempt, cost=1)
    run.finish()
    assert aggregation(run)["tasks"]["a"]["status"] == "done"
    assert [each["id"] for each in sessions(run)] == [attempt.id]


def test_no_id_takes_another_files_name(project):
    ids = ["parallel_runner_status", "aggregation_1", "../../x", "a/b", "Same", "same", "logs", "é" * 300]
    run = FakeRun(project, *ids)
    for task_id in ids:
        run.work(task_id)
    run.finish()
    files = list(run.folder.glob("*.json"))
    assert len({path.name.lower() for path in files}) == len(ids) + 2
    assert {json.loads(path.read_text()).get("task_id") for path in files} == {*ids, None}
    assert project.record("parallel_runner_status")["state"] == "completed"
    assert aggregation(run)["meta"]["succeeded"] == len(ids)


def test_a_gates_file_keeps_each_commands_verdict_and_fails_if_one_did(project):
    run = FakeRun(project, checks=("lint", "test", "types"))
    for command, passed in (("lint", True), ("test", False), ("types", True), ("test --only one", True)):
        verdict = events.Verdict(
            gate=Gate.CHECK, sha="abc", passed=passed, command=command, retest="--only" in command
        )
        run.publish(events.GateFinished, verdict=verdict, task_ids=(), lane=None)
    whole = json.loads((run.folder / "gates/check-abc.json").read_text())
    assert (whole["command"], whole["passed"]) == ("test", False)
    assert [each["passed"] for each in whole["commands"]] == [True, False, True]


def test_the_status_file_is_throttled_and_nothing_ticks_at_rest(project):
    run = FakeRun(project, "a")
    run.start("a", lane=2)
    run.wait(0)
    run.publish(events.AgentActed, lane=2, action="Edit a.py")
    (due,) = run.wait(0)
    assert project.record("parallel_runner_status")["lanes"][1]["action"] is None
    assert run.wait(due - run.now) == [None]
    status = project.record("parallel_runner_status")
    assert [(lane["task_id"], lane["action"]) for lane in status["lanes"]] == [
        (None, None),
        ("a", "Edit a.py"),
    ]
    assert (status["counts"]["todo"], status["counts"]["in_progress"]) == (0, 1)


def test_work_that_waits_to_land_needs_no_more_lane_time(project):
    run = FakeRun(project, *"abcd", lanes=1)
    finished = []
    for task_id in "abc":
        attempt = run.start(task_id)
        run.wait(100)
        finished.append(run.leave_lane(attempt))
    run.conclude(finished[0])
    run.wait(1)
    finish = datetime.fromisoformat(project.record("parallel_runner_status")["estimated_finish_at"])
    assert finish.timestamp() - (run.now - 1) == 300  # the agent of d, and a wait like that of a


def test_the_history_keeps_the_newest_sessions_of_all_runs(project, monkeypatch):
    monkeypatch.setattr(history, "KEPT", 3)
    for ids in ("ab", "cd"):
        run = FakeRun(project, *ids)
        run.layout.session_history.write_text("damaged")
        for task_id in ids:
            run.work(task_id)
        run.finish()
    assert [(each["task_id"], each["status"]) for each in sessions(run)] == [
        (name, "landed") for name in "dcb"
    ]


def test_answers_are_merged_and_tabled_with_those_of_earlier_runs(project):
    strict = {"file_format": "csv", "strict": True}
    first = FakeRun(
        project, question("item-10", **strict), question("item-9", **strict), question("x", **strict)
    )
    first.work("item-10", response="Here:\n```csv\nname,n\nten,10\n```")
    run = FakeRun(project)
    run.work("item-9", response="=cmd()\n```CSV\nname,n\nnine,9\n```\n```sh\nno\n```")
    run.park("x", "no block")
    run.finish()
    assert aggregation(run)["merged_extracted"] == "name,n\nnine,9\nten,10"
    assert only(run.folder, "merged_*.csv").read_text() == "name,n\nnine,9\nten,10\n"
    assert (run.folder / "item-9.csv").read_text() == "name,n\nnine,9\n"
    assert project.record("x")["extraction_error"] == "The response has no ```csv block."
    with only(run.folder, "answers_*.csv").open(newline="") as table:
        rows = list(csv.DictReader(table))
    assert [(row["item"], row["status"]) for row in rows] == [
        ("item-9", "done"),
        ("item-10", "done"),
        ("x", "parked"),
    ]
    assert rows[0]["response"].startswith("'=cmd()")


@pytest.mark.parametrize(("task_id", "language"), [("a", "json"), ("events", "jsonl")])
def test_an_answer_overwrites_no_record(project, task_id, language):
    run = FakeRun(project, question(task_id, file_format=language, strict=True))
    run.work(task_id, response=f"```{language}\n[1]\n```")
    run.finish()
    assert project.record(task_id)["extracted_response"] == "[1]"
    assert project.events()[0]["event"] == "run_started"
    assert sum(path.read_text() == "[1]\n" for path in run.folder.glob("*.json*")) == 2  # its own, and merged


def test_a_file_name_that_is_not_utf8_is_recorded(project):
    run = FakeRun(project)
    run.publish(events.Notice, level="info", text="caf\udce9.txt")
    run.wait(0)
    assert project.events("notice")[0]["text"] == "caf?.txt"


def test_numbers_that_json_libraries_refuse_are_recorded(project):
    huge = 2**70 + 1
    run = FakeRun(project, question("a", item={"n": [huge, -huge]}), question("b"))
    run.work("a", tokens=huge)
    run.work("b", cost=0.5)
    run.publish(events.AgentChanged, agent="script", state=events.AgentState.ACTIVE, cap=huge)
    run.finish(detail="caf\udce9")
    record = project.record("a")
    assert (record["item"], record["attempts"][0]["tokens"]["input"]) == ({"n": [huge, -huge]}, huge)
    assert project.events("attempt_finished")[0]["attempt"]["report"]["tokens"]["input"] == huge
    assert project.record("parallel_runner_status")["detail"] == "caf?"
    whole = aggregation(run)
    assert whole["tasks"] == {"a": record, "b": project.record("b")}
    assert (whole["meta"]["agents"]["script"]["tokens"]["input"], whole["meta"]["counts"]["done"]) == (
        huge + 10,
        2,
    )
    assert huge in [each["tokens"]["input"] for each in project.json("session", "list")]


@pytest.mark.parametrize("odd", [1, 2**70], ids=["plain", "beside a huge integer"])
def test_times_enums_and_nan_are_spelt_one_way(odd):
    at = datetime(2027, 1, 2, 3, 4, 5, 600, UTC)
    value = {"at": at, "counts": {Status.DONE: odd}, "status": Status.TODO, "cost": float("nan")}
    assert encode(value) == (
        b'{"at":"2027-01-02T03:04:05.000600Z","counts":{"done":%d},"status":"todo","cost":null}' % odd
    )


def test_records_that_cannot_be_written_do_not_end_the_run(project, capsys):
    run = FakeRun(project, "a")
    shutil.rmtree(run.layout.records)
    run.layout.records.touch()  # so that the folder cannot be made again
    run.work("a")
    run.finish()
    assert run.board.task("a").status is Status.DONE
    assert capsys.readouterr().err.count("are incomplete") == 1
