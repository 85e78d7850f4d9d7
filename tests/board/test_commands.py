"""`lanes task`, `lanes import` and `lanes export`, as a user types them."""

import csv
import io
import json
import shlex
import sqlite3
from contextlib import closing

import pytest

from lanes.board import edits
from lanes.model.tasks import Status, Task


def test_a_tasks_life(project):
    assert project.lanes("task", "create", "Make the schema").stdout == "make-the-schema\n"
    fields = ("--blocked-by", "make-the-schema", "--check", "true", "--priority", "0", "--tag", "v2")
    project.lanes("task", "create", "--id", "api", "--body-file", "-", *fields, stdin="Serve it\nwell")
    project.lanes("task", "create", "Other", "--priority", "1")
    assert [task["id"] for task in project.json("task", "ready")] == ["make-the-schema", "other"]
    assert "(after make-the-schema)" in project.lanes("task", "list", "--tag", "v2").stdout

    done = project.json(
        "task", "mark", "done", "--id", "make-the-schema", "--response", "Did", "--commit", "abc123"
    )
    assert (done["status"], done["response"], done["commit"], done["done_how"]) == (
        "done",
        "Did",
        "abc123",
        "marked",
    )
    project.lanes("task", "mark", "parked", "--id", "api", "--response", "Unclear")
    assert "Unclear" in project.lanes("task", "show", "api").stdout
    edited = project.json("task", "edit", "api", "--title", "Clearer")
    assert (edited["status"], edited["reason"], edited["checks"]) == ("todo", None, ["true"])
    assert project.json("task", "cancel", "api")["status"] == "cancelled"
    assert project.json("task", "retry", "api", "--note", "Try X")["note"] == "Try X"
    assert project.json("task", "verify")["ok"]


def test_a_refused_change_changes_nothing(project):
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    before = project.json("task", "verify")
    for args, code, message in (
        (("mark", "done", "--id", "a"), 64, "needs a response"),
        (("mark", "done", "--id", "a", "--response", " "), 64, "needs a response"),
        (("mark", "done", "--id", "a", "--response", "\udcff"), 1, "not valid UTF-8"),
        (("mark", "done", "--id", "z", "--response", "x"), 1, "no task z"),
        (("show", "\udcff"), 1, "no task"),
        (("create",), 64, "needs a TITLE"),
        (("create", "Again", "--id", "a"), 1, "already a task a"),
        (("create", "New", "--blocked-by", "z"), 1, "no such task"),
        (("edit", "a", "--blocked-by", "b"), 1, "cycle"),
    ):
        assert message in project.lanes("task", *args, code=code).stderr
    assert project.json("task", "verify") == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "b", "title": "B", "blocked_by": ["b"]}', "a cycle: b"),
        ('{"id": "b", "title": "B", "blocked_by": ["z"]}', "unknown blocker, z"),
        ('{"id": "a", "title": "B"}', "duplicate ID a, as on line 1"),
        ('{"id": "b", "title": ', "not valid JSON"),
        ('{"id": "b"}', "needs a title or a body"),
        ('{"title": "B", "status": "soon"}', "status is soon, but must be one of backlog, todo"),
    ],
)
def test_a_bad_native_file_is_refused_whole_with_its_place(project, line, message):
    project.write({"a.jsonl": f'{{"id": "a", "title": "A"}}\n\n{line}\n'})
    error = project.lanes("import", "a.jsonl", code=1).stderr
    assert "a.jsonl, line 3: " in error
    assert message in error
    assert project.tasks() == {}


def test_a_dry_run_shows_what_was_understood_and_changes_nothing(project):
    shown = project.lanes("import", "-", "--dry-run", stdin="- [ ] One\n- [ ] Two\n").stdout
    for part in ("(after one)", "2 tasks as checklist", "--independent", "Nothing was changed"):
        assert part in shown
    assert project.tasks() == {}


def test_standard_input_is_imported_once_and_format_overrides(project):
    for created in (2, 0):
        imported = project.json("import", "-", "--format", "lines", stdin="title,id\nOne,1\n")
        assert (imported["format"], imported["created"]) == ("lines", created)


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_an_export_restores_the_board(project, flags):
    project.board({"id": "a", "checks": ["true"], "status": "done"}, {"id": "b", "blocked_by": ["a"]})
    tasks, exported = project.tasks(), project.lanes("export", *flags).stdout
    (project.path / ".git/lanes").rename(project.root / "old")
    project.lanes("import", "-", stdin=exported)
    assert project.tasks() == tasks


def test_text_stays_text(project):
    titles = ["=1+1", "+SUM(A1)", "-2", "@cmd", "'=quoted", "a;=b", "\x1b[2Jclear"]
    project.board(*({"id": f"t{n}", "title": title} for n, title in enumerate(titles)))
    assert "\x1b" not in project.lanes("task", "list").stdout
    exported = project.lanes("export", "--format", "csv").stdout
    cells = [cell for row in csv.reader(io.StringIO(exported)) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    read_back = project.json("import", "-", "--dry-run", stdin=exported)["tasks"]
    assert [task["title"] for task in read_back] == titles


@pytest.mark.parametrize("name", ["a b; touch x", "-n", "it's $HOME"])
def test_an_id_is_one_word_in_a_suggested_command(project, name):
    project.board({"id": name, "title": "Done", "status": "done"})
    undo = project.lanes("task", "cancel", "--", name, code=1).stderr.rpartition(": lanes ")[2]
    assert shlex.split(undo) == ["revert", *["--"][: name.startswith("-")], name]
    reopen = project.lanes("task", "retry", "--", name, code=1).stderr.rpartition(": lanes ")[2]
    project.lanes(*shlex.split(reopen))
    assert project.statuses() == {name: "todo"}


def test_many_processes_write_at_once(project):
    project.write({"a.jsonl": "".join(json.dumps({"title": f"Shared {n}"}) + "\n" for n in range(50))})
    writers = [project.start("task", "create", "Same title") for _ in range(12)]
    writers += [project.start("import", "a.jsonl") for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 16
    assert project.json("task", "verify") == {"ok": True, "entries": 62, "faults": []}
    assert len(project.tasks()) == 62


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        (
            "UPDATE history SET entry = replace(entry, 'One', 'Uno') WHERE seq = 1",
            "entry 1 (task a) was edited",
        ),
        ("DELETE FROM history WHERE seq = 2", "entry 2 was removed"),
        ("DELETE FROM history WHERE seq = 3", "task a differs from its history"),
        ("UPDATE tasks SET task = replace(task, 'Two', 'Dos')", "task b differs from its history"),
        ("UPDATE tasks SET status = 'done'", "task b differs from its history"),
        ("DELETE FROM tasks WHERE id = 'b'", "task b is in the history, but not on the board"),
    ],
)
def test_verify_finds_an_edit(workdir, statement, fault):
    edits.create(workdir.board, Task(id="a", title="One"))
    edits.create(workdir.board, Task(id="b", title="Two"))
    edits.edit(workdir.board, "a", status=Status.DONE)
    assert workdir.board.verify({}) == (3, [])
    with closing(sqlite3.connect(workdir.board.layout.board, isolation_level=None)) as db:
        db.execute(statement)
    (found,) = workdir.board.verify({})[1]
    assert fault in found


def test_a_damaged_board_is_named(project):
    project.board({"id": "a"})
    path = project.path / ".git/lanes/board.sqlite3"
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("UPDATE tasks SET task = 'junk'")
    assert "task a differs" in project.lanes("task", "verify", code=1).stderr
    assert "is damaged" in project.lanes("task", "list", code=1).stderr
    path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"x"))
    for command in ("list", "verify"):
        assert "board.sqlite3" in project.lanes("task", command, code=1).stderr
