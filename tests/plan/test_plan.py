"""`lanes plan`."""

import json

import pytest


def timed(task_id, seconds, *after, **fields):
    return {"id": task_id, "blocked_by": after, "extra": {"estimate_seconds": seconds}, **fields}


def write_board(project, *tasks):
    project.write({"tasks.jsonl": "".join(json.dumps({"title": t["id"], **t}) + "\n" for t in tasks)})


def test_the_chain_goes_first_and_more_lanes_stop_helping(project):
    chain = [timed("a", 100), timed("b", 100, "a"), timed("c", 100, "b")]
    waiting = [timed("later", 9, status="backlog"), timed("stuck", 999, "later", "c")]
    write_board(project, *(timed(f"t{number}", 100) for number in range(6)), *chain, *waiting)
    plan = project.json("plan", "tasks.jsonl", "-j", "2,1,3,8")
    assert {each["lanes"]: each["seconds"] for each in plan["options"]} == {1: 900, 2: 500, 3: 300, 8: 300}
    assert (plan["lanes"], plan["knee"], plan["cost_usd"]) == (2, 3, None)
    assert (plan["critical_path"], plan["critical_path_seconds"]) == (["a", "b", "c"], 300)
    assert plan["order"][0]["task_id"] == "a" and plan["left_out"].keys() == {"later", "stuck"}
    said = project.lanes("plan", "tasks.jsonl").stdout
    assert "Critical path, 5m00s: a > b > c" in said and "More than 3 lanes" in said
    assert project.tasks() == {}


def test_locks_caps_and_checks_count(project):
    write_board(project, timed("a", 60, locks=["db"]), timed("b", 60, locks=["db"]), timed("c", 60))
    assert project.json("plan", "tasks.jsonl")["seconds"] == 120
    assert project.json("plan", "tasks.jsonl", "-s", "claude:1", "-j", 8)["seconds"] == 180
    flags = ("--id", "c", "--check", "touch $SCRATCH/ran", "--check-time", "10s")
    assert project.json("plan", "tasks.jsonl", *flags)["seconds"] == 80  # the target is checked first
    assert not (project.scratch / "ran").exists()


def test_recorded_times_and_costs_replace_the_guess(project):
    project.agent("""touch "$LANES_TASK_ID"; echo '{"total_cost_usd": 2}' > "$LANES_RESULT_FILE" """)
    project.board({"id": "past"}, {"id": "next", "size": "L"})
    project.lanes("run", "--id", "past")
    plan = project.json("plan")
    assert [step["task_id"] for step in plan["order"]] == ["next"]
    assert plan["pace"]["estimates"]["samples"] == 1 and plan["cost_usd"] == pytest.approx(5)


def test_a_sprint_says_why_each_task_is_below_the_line(project):
    write_board(
        project,
        {"id": "first", "size": "M", "priority": 0, "title": "A | <b>"},
        {"id": "big", "size": "L", "priority": 1},
        {"id": "epic", "kind": "container", "blocked_by": ["big"]},
        {"id": "after", "size": "S", "blocked_by": ["epic"]},
        {"id": "small", "size": "S", "priority": 4},
        {"id": "idea", "status": "backlog"},
    )
    above, below = project.lanes("plan", "tasks.jsonl", "--capacity", 5).stdout.split("\n---\n")
    assert r"| 1 | first | A \| \<b\> | M |" in above and "| 2 | small |" in above
    assert "| big | big | L | needs 6 points, with 2 left |" in below
    assert "| after | after | S | waits for big, below the line |" in below
    assert "| idea | idea | M? | is in the backlog |" in below
    sprint = project.json("plan", "tasks.jsonl", "--capacity", "5m")["sprint"]
    assert [item["task_id"] for item in sprint["above"]] == ["first", "small"]
    assert sprint["below"][0]["why"] == "would end at 12m30s"
    assert "points above zero" in project.lanes("plan", "--capacity", 0, code=64).stderr


def test_one_pass_sizes_the_unsized_and_is_not_paid_again(project):
    project.agent(
        """cat >> $SCRATCH/prompts; printf '```json\\n{"a": "l", "kept": "L", "b": "S"}\\n```\\n'"""
    )
    project.board({"id": "a"}, {"id": "b"}, {"id": "kept", "size": "S"})
    plan = project.json("plan", "--estimate")
    assert plan["sizing"]["sizes"] == {"a": "L", "b": "S"} and plan["seconds"] == 750
    again = project.json("plan", "--estimate")
    assert {step["task_id"]: step["size"] for step in again["order"]} == {"a": "L", "b": "S", "kept": "S"}
    assert sum(line.startswith('{"id"') for line in project.lines("prompts")) == 2


def test_an_answer_without_sizes_is_an_error(project):
    project.agent("echo They all look hard")
    write_board(project, {"id": "a"})
    assert "They all look hard" in project.lanes("plan", "tasks.jsonl", "--estimate", code=1).stderr


def test_an_answer_that_nests_too_deeply_gives_no_sizes(project):
    project.agent("""printf '{"a": '; printf '[%.0s' $(seq 20000)""")
    write_board(project, {"id": "a"})
    assert "gave no sizes" in project.lanes("plan", "tasks.jsonl", "--estimate", code=1).stderr


def test_an_empty_board_has_an_empty_plan(project):
    assert "no task" in project.lanes("plan").stdout
