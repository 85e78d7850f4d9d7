"""A board that is lost, empty or older than the target pays for nothing twice."""

import json
import shutil

import pytest

import lanes
from lanes.lane.message import request_digest
from lanes.model.tasks import Task
from tests.run.overnight.scripts import WORK

BOARD = ".git/lanes/board.sqlite3"


def write_tasks(project, name, *tasks):
    project.write({name: "".join(json.dumps({"title": task["id"], **task}) + "\n" for task in tasks)})


def tasks(project):
    return {task.id: task for task in lanes.open_board(project.path).tasks()}


def test_a_tasks_digest_never_changes():
    task = Task(id="shop.T1", title="Add", body="it", scope=("src",), source="tasks.md", source_id="T1")
    assert request_digest(task) == "8acf60adb82a5a46"


def test_an_older_board_catches_up_and_a_reopened_task_is_redone(project):
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]}, {"id": "c"})
    shutil.copy(project.path / BOARD, project.root / "older")
    project.lanes("run", "--id", "b")
    commits = {name: task.commit for name, task in tasks(project).items()}
    shutil.copy(project.root / "older", project.path / BOARD)

    assert "task b is todo, but it has landed on main" in project.lanes("task", "verify", code=1).stderr
    for command in (("plan",), ("run", "--dry-run")):
        assert [step["task_id"] for step in project.json(*command)["order"]] == ["c"]
    project.lanes("run")
    assert project.lines("starts") == project.landed() == ["a", "b", "c"]
    assert [tasks(project)[name].commit for name in "ab"] == [commits["a"], commits["b"]]

    # This board has no record of the attempt that it is told to do again.
    project.agent(f"{WORK}; echo again >> a")
    project.lanes("task", "mark", "todo", "--id", "a", "--response", "Again")
    project.lanes("run")
    assert project.landed() == ["a", "b", "c", "a"]
    project.lanes("task", "verify")


def test_only_the_same_request_from_the_same_file_is_taken_for_done(project):
    write_tasks(project, "one.jsonl", {"id": "a"}, {"id": "b"})
    project.lanes("run", "one.jsonl")
    shutil.rmtree(project.path / ".git/lanes")
    assert "held tasks before" in project.lanes("run", code=1).stderr

    project.agent("echo $LANES_TASK_ID >> $SCRATCH/later; echo later > $LANES_TASK_ID")
    write_tasks(project, "two.jsonl", {"id": "a"})
    project.lanes("run", "two.jsonl")
    write_tasks(project, "one.jsonl", {"id": "a"}, {"id": "b", "body": "Next week's"})
    project.lanes("run", "one.jsonl")
    assert project.lines("later") == ["a", "b"]
    assert tasks(project)["one.a"].done_how == "landed"


@pytest.mark.parametrize("way", ["typed", "items", "a new file"])
def test_a_task_that_is_asked_for_again_in_another_clone_is_a_new_one(project, way):
    project.agent(f"{WORK}; cp $SCRATCH/starts log")
    for _ in range(2):
        if way == "typed":
            project.lanes("task", "create", "Update")
            project.lanes("run")
        elif way == "items":
            project.lanes("run", "--items", "a", "--prompt", "Update {{item}}")
        else:
            project.commit({"TODO.md": "- [ ] Update\n"})
            project.lanes("run", "TODO.md")
            project.git("rm", "-q", "TODO.md")
            project.git("commit", "-qm", "That was this week")
        shutil.rmtree(project.path / ".git/lanes")
        project.git("update-ref", "-d", project.git("for-each-ref", "--format=%(refname)", "refs/lanes"))
    assert len(project.landed()) == 2


def test_a_commit_of_the_first_release_is_known_by_its_id_title_and_file(project):
    write_tasks(project, "first.jsonl", {"id": "a", "title": "Add a"}, {"id": "b", "title": "Add b"})
    project.git("add", "first.jsonl")
    project.git("commit", "-qm", "Plan")
    for name, subject in (("a", "feat: add a"), ("b", "Add b twice"), ("c", "Add c")):
        project.commit({name: "old"}, f"{subject}\n\nLanes-Task: {name}\nLanes-Attempt: {name}-1")
    project.commit({"second.jsonl": '{"id": "c", "title": "Add c"}'})
    for name in ("first.jsonl", "second.jsonl"):
        project.lanes("import", name)
    assert [step["task_id"] for step in project.json("plan")["order"]] == ["b", "c"]


def test_a_reverted_task_stays_reverted_whatever_its_tick_says(project):
    project.write({"TODO.md": "- [ ] a\n- [ ] b\n- [ ] c\n"})
    project.lanes("run", "TODO.md", "--write-back")
    project.git("revert", "--no-edit", tasks(project)["b"].commit)
    project.lanes("revert", "a")
    project.lanes("import", "TODO.md")
    assert [tasks(project)[name].status for name in "abc"] == ["cancelled", "done", "done"]

    (project.path / BOARD).unlink()
    project.lanes("run", "TODO.md")
    assert [tasks(project)[name].status for name in "abc"] == ["cancelled", "cancelled", "done"]
    project.lanes("task", "retry", "a")
    project.lanes("run", "TODO.md")
    assert project.lines("starts") == ["a", "b", "c", "a"]
    assert (project.path / "a").exists()


def test_a_board_from_the_middle_of_a_pass_takes_up_that_passes_work(project):
    board, older = project.path / BOARD, project.scratch / "older"
    copy = f"import sqlite3; sqlite3.connect('{board}').backup(sqlite3.connect('{older}'))"
    project.agent(f'{WORK}; [ $LANES_TASK_ID != a ] || python -c "{copy}"', "repairs = 0\nresamples = 0")
    project.board({"id": "a", "checks": ["test -e $SCRATCH/mended"]}, {"id": "b"})
    project.lanes("run", "--lanes", "1", code=2)
    older.replace(board)
    (project.scratch / "mended").touch()
    project.lanes("run")
    assert (project.lines("starts"), project.landed()) == (["a", "b"], ["b", "a"])
