"""Write-back sets a status, and changes no other byte."""

import pytest

from lanes.board import edits, writeback
from lanes.model.tasks import Status
from tests.board.writers import ROWS, WRITERS


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.md", "*  [] One  \r\n", "*  [x] One  \r\n"),
        ("a.md", "- [ ] T1 One", "- [X] T1 One"),
        ("a.csv", 'title;Status\n"a;""b""";"To Do"\n', 'title;Status\n"a;""b""";"Done"\n'),
        ("a.csv", "title,note,done\nOne\n", "title,note,done\nOne,,done\n"),
        ("a.csv", "title,done\nOne,FALSE\n", "title,done\nOne,TRUE\n"),
        ("a.jsonl", '{"title":"\\u00e9"}\n', '{"title":"\\u00e9", "status": "done"}\n'),
        (
            "a.json",
            '[{"title": "One", "state": "OPEN", "n": 1.50}]',
            '[{"title": "One", "state": "CLOSED", "n": 1.50}]',
        ),
        (
            "a.json",
            '{"userStories":[{\n  "id":"a","title":"A"\n}]}',
            '{"userStories":[{\n  "id":"a","title":"A",\n  "passes": true\n}]}',
        ),
        ("a.yaml", "tasks:\n  - title: One # why\n", "tasks:\n  - completed: true\n    title: One # why\n"),
        ("a.yaml", "tasks: [{title: 🙂, completed: no}]", "tasks: [{title: 🙂, completed: yes}]"),
    ],
)
def test_it_speaks_the_files_own_dialect(workdir, name, before, after):
    (task,) = workdir.load(name, before).tasks
    assert workdir.finish(task.id) == []
    assert workdir.text(name) == after
    assert workdir.load(name).created == 0


def test_it_writes_the_word_that_the_user_mapped(workdir):
    mapping = {"title": "Ticket", "status": "Stage", "done": "Live", "todo": "Queued"}
    workdir.load("a.csv", "Ticket,Stage\nOne thing,Queued\n", mapping=mapping)
    workdir.finish("one-thing")
    assert workdir.text("a.csv") == "Ticket,Stage\nOne thing,Live\n"


def test_jira_gets_its_status_and_its_category(workdir):
    header = "Summary,Issue key,Status,Status Category\n"
    workdir.load("a.csv", header + "One,J-1,Cooking,In Progress\n")
    workdir.finish("J-1")
    assert workdir.text("a.csv") == header + "One,J-1,Done,Done\n"


def test_an_edit_made_since_the_import_is_kept(workdir):
    workdir.load("plan.md", "- [ ] One\n- [ ] Two\n- [ ] Gone\n")
    workdir.save("plan.md", "# Mine\n- [ ] New\n- [ ] Two\n- [ ] One\n")
    assert workdir.finish("one", "gone") == []
    assert workdir.text("plan.md") == "# Mine\n- [ ] New\n- [ ] Two\n- [x] One\n"


def test_a_save_in_the_middle_of_the_write_is_kept(workdir, monkeypatch):
    workdir.load("plan.md", "- [ ] One\n")
    saves = ["- [ ] New\n- [ ] One\n"]
    monkeypatch.setattr(writeback.os, "fsync", lambda _: saves and workdir.save("plan.md", saves.pop()))
    assert workdir.finish("one") == []
    assert workdir.text("plan.md") == "- [ ] New\n- [x] One\n"


def test_a_link_and_a_mode_survive(workdir):
    real = workdir.save("real.md", "- [ ] One\n")
    real.chmod(0o640)
    (workdir.path / "link.md").symlink_to("real.md")
    workdir.load("link.md")
    workdir.finish("one")
    assert (workdir.path / "link.md").is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("- [x] One\n", 0o640)


def test_a_file_that_broke_meanwhile_is_left_alone_with_a_warning(workdir):
    workdir.load("a.json", '[{"title": "One"}]')
    workdir.save("a.json", '[{"title": "One"},')
    (warning,) = workdir.finish("one")
    assert "Could not write back to a.json" in warning
    assert workdir.text("a.json") == '[{"title": "One"},'


@pytest.mark.parametrize("format_name", ["beads", "yylo", "gh-issues", "lines"])
def test_a_file_that_cannot_take_a_status_is_never_written(workdir, format_name):
    name, write = WRITERS[format_name]
    tasks = workdir.load(name, write(ROWS)).tasks
    workdir.finish(tasks[1].id)
    files, (warning,) = writeback.files_to_edit(workdir.board, tasks)
    assert (files, workdir.text(name)) == ([], write(ROWS))
    assert f"leaves {name} as it is" in warning


@pytest.mark.parametrize("name", ["TODO.md", "renamed.md"])
def test_its_own_tick_does_not_finish_a_reopened_task_and_a_persons_does(workdir, name):
    workdir.load("TODO.md", "- [ ] One\n")
    workdir.finish("one")
    edits.edit(workdir.board, "one", status=Status.TODO)
    (workdir.path / "TODO.md").rename(workdir.path / name)
    assert workdir.load(name).tasks[0].status is Status.TODO
    workdir.load(name, "- [ ] One\n")
    assert workdir.load(name, "- [x] One\n").tasks[0].status is Status.DONE
