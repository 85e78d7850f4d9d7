import json
from pathlib import Path

AGENT = """case $LANES_TASK_ID-$LANES_ATTEMPT in
    api-1) echo wrong > api ;;
    api-2) echo right > api ;;
    broken-*) echo $LANES_ATTEMPT > broken ;;
    schema-1) echo table > schema ;;
esac
echo "About $LANES_TASK_ID, with $API_TOKEN"
printf '{"session_id": "%s", "total_cost_usd": 0.25}' $LANES_TASK_ID-$LANES_ATTEMPT > $LANES_RESULT_FILE"""
SECRET = "made-up-0123456789"


def test_a_run_leaves_every_record_and_they_agree(project):
    project.agent(AGENT, 'check = ["true"]\nrepairs = 1\ncheck_alone = true')
    project.board(
        {"id": "schema"},
        {"id": "api", "blocked_by": ["schema"], "checks": ["grep right api"]},
        {"id": "review", "kind": "response"},
        {"id": "broken", "checks": ["false"]},
        {"id": "later", "blocked_by": ["broken"]},
    )
    said = project.lanes("run", "-j", 2, code=2, env={"API_TOKEN": SECRET}).stdout
    for words in ("2 landed", "1 answered", "1 parked · 1 left · 6 attempts", "$1.50", "task retry broken"):
        assert words in said

    tip = project.git("rev-parse", "main")
    status = project.record("parallel_runner_status")
    assert status == project.json("status")
    assert (status["state"], status["exit_code"], status["stop_reason"]) == ("completed", 2, "stuck")
    assert {name: count for name, count in status["counts"].items() if count} == {
        "done": 3,
        "parked": 1,
        "todo": 1,
    }
    assert (status["total_cost_usd"], status["tip"]) == (1.5, tip)
    assert list(status["needs_person"]) == ["broken", "later"]

    api = project.record("api")
    assert (api["status"], api["commit"], api["session_id"], api["agent"]) == ("done", tip, "api-2", "script")
    assert (api["response"].strip(), api["total_cost_usd"]) == ("About api, with [masked]", 0.5)
    first, repair = api["attempts"]
    assert (first["outcome"], repair["outcome"], repair["purpose"]) == ("failed", "landed", "repair")
    assert {gate["command"] for gate in first["gates"] if not gate["passed"]} == {"grep right api"}
    assert project.git("show", f"{first['ref']}:api") == "wrong"
    assert "About api" in Path(first["log"]).read_text()
    assert "grep right api" in Path(repair["prompt"]).read_text()

    folder = project.path / ".lanes/latest"
    (aggregation,) = (json.loads(path.read_text()) for path in folder.glob("aggregation_*.json"))
    assert aggregation["tasks"] == {
        name: project.record(name) for name in ("api", "broken", "review", "schema")
    }
    totals = aggregation["meta"]["agents"]["script"]
    assert (totals["attempts"], totals["passed"], totals["failed"], totals["total_cost_usd"]) == (
        6,
        3,
        3,
        1.5,
    )
    assert 0 < aggregation["meta"]["lane_utilisation"] <= 1

    events = project.events()
    assert (events[0]["event"], events[-1]["event"]) == ("run_started", "run_finished")
    verdicts = [json.loads(path.read_text()) for path in folder.glob("gates/*.json")]
    failed = sorted(task for verdict in verdicts if not verdict["passed"] for task in verdict["task_ids"])
    assert (set(failed), failed.count("broken")) == ({"api", "broken"}, 2)
    history = json.loads((project.path / ".lanes/session_history.json").read_text())["sessions"]
    assert {each["session_id"] for each in history} == {
        each["session_id"] for each in project.json("session", "list")
    }
    assert len(history) == 6

    report = project.json("report")
    assert {job["task_id"] for job in report["timeline"]} >= set(aggregation["tasks"])
    assert "+right" in next(task["diff"] for task in report["tasks"] if task["id"] == "api")
    for form in (["--markdown"], ["-o", "-"]):
        assert str(project.root) not in project.lanes("report", *form).stdout
    for path in (*(project.path / ".lanes").rglob("*"), *(project.path / ".git/lanes").glob("board*")):
        assert path.is_dir() or SECRET.encode() not in path.read_bytes(), path
    assert project.git("status", "--short") == "?? lanes.toml"


def test_records_go_where_they_are_asked_to_and_unknown_cost_is_null(project):
    project.agent("echo work > a")
    project.board({"id": "a"})
    project.lanes("run", "--output-dir", "out")
    status = project.json("status")
    record = json.loads((project.path / "out" / status["run_id"] / "a.json").read_text())
    assert (status["total_cost_usd"], record["total_cost_usd"], record["session_id"]) == (None, None, None)
    assert project.git("status", "--short") == "?? lanes.toml"
