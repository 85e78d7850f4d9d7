import json
import re

import pytest


def answers(project, *tasks, first=""):
    lines = "\n".join(task if isinstance(task, str) else json.dumps(task) for task in tasks)
    (project.scratch / "answer").write_text(f"Here is the plan.\n```jsonl\n{lines}\n```\nGood luck.\n")
    project.agent(f"cat > $SCRATCH/prompt; {first}\ncat $SCRATCH/answer")


def test_the_tasks_go_to_the_backlog_and_nothing_else_changes(project):
    project.board({"id": "schema"})
    answers(
        project,
        {"id": "api", "title": "List", "blocked_by": ["schema"], "checks": ["make api"], "status": "done"},
        {"id": "schema", "title": "Add a table", "scope": ["db/**"], "agent": "other"},
        first="cat README > $SCRATCH/read; echo changed > README",
    )
    said = project.lanes("split", "-", stdin="Build {orders}.").stdout
    assert "check: make api" in said
    assert "Build {orders}." in project.lines("prompt")
    old, schema, api = project.tasks().values()
    assert [task["status"] for task in (old, schema, api)] == ["todo", "backlog", "backlog"]
    assert (api["blocked_by"], schema["title"], schema["agent"]) == ([schema["id"]], "Add a table", None)
    assert project.lines("read") == ["start"]
    assert project.git("status", "--short") == "?? lanes.toml"
    assert len(project.git("worktree", "list").splitlines()) == 1
    project.lanes(*re.search(r"lanes (task retry .*)", said)[1].split())
    assert set(project.statuses().values()) == {"todo"}


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ({"id": "b", "title": "B", "blocked_by": ["b"]}, "wait for each other"),
        ({"id": "b", "title": "B", "blocked_by": ["nobody"]}, "no such task"),
        ({"id": "a", "title": "Again"}, "two tasks have the ID a"),
        ("{oops", "line 2"),
    ],
)
def test_a_bad_answer_files_nothing_and_is_kept(project, second, said):
    answers(project, {"id": "a", "title": "A"}, second)
    error = project.lanes("split", "-", stdin="Build it.", code=1).stderr
    assert said in error
    assert project.tasks() == {}
    assert '"title": "A"' in (project.path / re.search(r"It is in (\S+)\. ", error)[1]).read_text()


def test_the_pass_is_bounded_and_an_empty_spec_costs_nothing(project):
    answers(project, first="sleep 600")
    assert "spec is empty" in project.lanes("split", "-", code=1).stderr
    assert not project.lines("prompt")
    assert "did not finish (timeout)" in project.lanes("split", "README", "--timeout", 0.2, code=1).stderr
