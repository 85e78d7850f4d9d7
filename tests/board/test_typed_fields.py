"""The keys of `extra` that steer a run: how they are read, refused, stored and shown."""

import json
import sqlite3
from contextlib import closing

import pytest

from lanes.board import edits
from lanes.board.follow_ups import file_follow_ups
from lanes.board.typed_fields import NAMES
from lanes.model.tasks import Kind, Task
from tests.project import Project

KEYS = {
    "estimate_seconds": 90,
    "item": {"city": "Oslo"},
    "file_format": "json",
    "strict": True,
    "reverts": "b",
    "reverted_commit": "abc",
    "continues": "c",
}
OWN_KEYS = {"merges_commit": "def", "forge_issue": 7}
UNPASSABLE = {"id": "a", "title": "Ask", "kind": "response", "strict": True, "file_format": ["json"]}


def typed(task):
    return {name: getattr(task, name) for name in NAMES}


def line(**fields):
    return json.dumps({"id": "a", "title": "Ask", **fields}) + "\n"


UNSET = typed(Task(id="a"))


@pytest.mark.parametrize("fields", [KEYS, {"extra": KEYS}], ids=["top level", "under extra"])
def test_a_file_sets_the_fields_and_extra_keeps_the_keys(workdir, fields):
    (task,) = workdir.load("a.jsonl", line(**fields)).tasks
    assert (typed(task), task.extra) == (UNSET | KEYS, KEYS)
    assert workdir.board.task("a") == task


def test_create_and_edit_return_typed_tasks(workdir):
    assert typed(edits.create(workdir.board, Task(id="a", title="Ask", extra=KEYS))) == UNSET | KEYS
    assert typed(edits.edit(workdir.board, "a", title="Ask again")) == UNSET | KEYS
    assert typed(edits.edit(workdir.board, "a", extra={"item": "x"})) == UNSET | {"item": "x"}
    assert workdir.board.verify({}) == (3, [])


def test_the_fields_follow_the_file_and_an_unchanged_file_changes_nothing(workdir):
    workdir.load("a.jsonl", line(**KEYS))
    assert (workdir.load("a.jsonl").updated, workdir.board.revision) == (0, 1)
    for keys in ({"estimate_seconds": 5, "file_format": "csv"}, {}):
        (task,) = workdir.load("a.jsonl", line(**keys)).tasks
        assert typed(task) == typed(workdir.board.task("a")) == UNSET | keys
    assert workdir.board.verify({}) == (3, [])


def test_the_keys_are_stored_and_shown_only_under_extra(project):
    project.board({"id": "a", **KEYS})
    project.lanes("task", "edit", "a", "--priority", "1")
    with closing(sqlite3.connect(project.path / ".git/lanes/board.sqlite3")) as db:
        task, first, second = (
            json.loads(row[0])
            for row in db.execute("SELECT task FROM tasks UNION ALL SELECT entry FROM history")
        )
    assert second["changes"] == {"priority": 1}
    exported = json.loads(project.lanes("export").stdout)
    for record in (task, first["changes"], exported, *project.json("export"), project.tasks()["a"]):
        assert record["extra"] == KEYS
        assert NAMES.isdisjoint(record)
    header = project.lanes("export", "--format", "csv").stdout.splitlines()[0]
    assert header.replace('"', "") == (
        "id,title,body,status,blocked_by,checks,scope,locks,priority,size,agent,model,kind,tags,"
        "allow_test_changes,note,source,source_id,response,commit,session_id,attempts,reason,done_how,"
        "checked,branch,pull_request"
    )


@pytest.mark.parametrize("origin", [{}, {"source": "old.jsonl", "source_id": "a"}], ids=["file", "export"])
def test_a_users_keys_with_the_names_of_newer_fields_steer_nothing(workdir, origin):
    keys = OWN_KEYS | {"pull_request": 12}
    (task,) = workdir.load("a.jsonl", line(extra=keys, **origin) if origin else line(**keys)).tasks
    assert (task.extra, typed(task), task.pull_request) == (keys, UNSET, None)
    assert workdir.board.task("a") == task


def test_they_steer_the_tasks_that_lanes_makes(workdir):
    for name, source in (("merges_commit", None), ("forge_issue", "issues:o/r")):
        workdir.board.put(Task(id=name, source=source, extra=OWN_KEYS))
        assert typed(workdir.board.task(name)) == UNSET | {name: OWN_KEYS[name]}


def test_a_pull_requests_address_is_shown_and_survives_an_export(project):
    address = "http://127.0.0.1/o/r/pulls/3"
    project.board({"id": "a", "pull_request": address, "source": None, "source_id": None})
    for command in (("task", "list"), ("task", "show", "a"), ("export", "--format", "csv")):
        assert address in project.lanes(*command).stdout
    other = Project(project.root, "other")
    other.lanes("import", "-", stdin=project.lanes("export").stdout)
    other.agent("echo a > a")
    other.lanes("run")
    assert other.record("a")["pull_request"] == address


def test_a_task_that_no_answer_could_pass_is_refused(project):
    said = project.lanes("import", "-", stdin=line(id="fine") + line(**UNPASSABLE), code=1).stderr
    assert 'line 2: file_format must name one language, as in "file_format": "json"' in said
    assert project.tasks() == {}


def test_a_stored_task_with_that_fault_can_still_be_edited_and_imported_again(workdir):
    workdir.load("a.jsonl", line(kind="response"))
    extra = {"strict": True, "file_format": ["json"]}
    workdir.board.put(
        Task(id="a", title="Ask", kind=Kind.RESPONSE, source="a.jsonl", source_id="a", extra=extra)
    )
    assert workdir.load("a.jsonl", line(**UNPASSABLE)).updated == 0
    assert typed(edits.edit(workdir.board, "a", title="Ask again")) == UNSET | {"strict": True}
    assert workdir.board.verify({}) == (3, [])


@pytest.mark.parametrize(
    ("fields", "read", "warning"),
    [
        ({"estimate_seconds": "90s"}, {}, "estimate_seconds that is ignored"),
        ({"estimate_seconds": -1}, {}, "estimate_seconds that is ignored"),
        ({"estimate_seconds": 10**400}, {}, "estimate_seconds that is ignored"),
        ({"Estimate Seconds": 90}, {}, "did you mean estimate_seconds?"),
        ({"file_format": ["json"], "kind": "response"}, {}, "file_format that is ignored"),
        (UNPASSABLE | {"kind": "change"}, {"strict": True}, "file_format that is ignored"),
        (UNPASSABLE | {"status": "done"}, {"strict": True}, "file_format that is ignored"),
        (UNPASSABLE | {"source": None, "source_id": None}, {"strict": True}, "file_format that is ignored"),
        ({"strict": "no"}, {"strict": True}, "count as strict"),
        ({"reverts": ["b"]}, {}, "but not used: reverts"),
    ],
)
def test_a_wrong_type_that_lets_the_task_pass_is_a_warning(workdir, fields, read, warning):
    imported = workdir.load("a.jsonl", line(**fields))
    assert typed(imported.tasks[0]) == UNSET | read
    (said,) = imported.warnings
    assert warning in said


def test_neither_a_trackers_column_nor_a_follow_up_sets_a_field(workdir):
    (row,) = workdir.load("a.csv", "id,title,reverts,item,strict,continues\na,Ask,b,x,yes,c\n").tasks
    asked = line(id="f", extra=KEYS) + line(**UNPASSABLE | {"id": "g", "title": "Other"})
    filed = map(workdir.board.task, file_follow_ups(workdir.board, asked, "a"))
    assert [typed(task) for task in (row, *filed)] == [UNSET, *[UNSET | {"follow_up_of": "a"}] * 2]
