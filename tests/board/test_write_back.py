"""Write-back sets a status, and changes no other byte."""

import pytest

from lanes.board import writeback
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
def test_it_speaks_the_files_own_dialect(desk, name, before, after):
    (task,) = desk.load(name, before).tasks
    assert desk.finish(task.id) == []
    assert desk.text(name) == after
    assert desk.load(name).created == 0


def test_it_writes_the_word_that_the_user_mapped(desk):
    mapping = {"title": "Ticket", "status": "Stage", "done": "Live", "todo": "Queued"}
    desk.load("a.csv", "Ticket,Stage\nOne thing,Queued\n", mapping=mapping)
    desk.finish("one-thing")
    assert desk.text("a.csv") == "Ticket,Stage\nOne thing,Live\n"


def test_jira_gets_its_status_and_its_category(desk):
    header = "Summary,Issue key,Status,Status Category\n"
    desk.load("a.csv", header + "One,J-1,Cooking,In Progress\n")
    desk.finish("J-1")
    assert desk.text("a.csv") == header + "One,J-1,Done,Done\n"


def test_an_edit_made_since_the_import_is_kept(desk):
    desk.load("plan.md", "- [ ] One\n- [ ] Two\n- [ ] Gone\n")
    desk.save("plan.md", "# Mine\n- [ ] New\n- [ ] Two\n- [ ] One\n")
    assert desk.finish("one", "gone") == []
    assert desk.text("plan.md") == "# Mine\n- [ ] New\n- [ ] Two\n- [x] One\n"


def test_a_save_in_the_middle_of_the_write_is_kept(desk, monkeypatch):
    desk.load("plan.md", "- [ ] One\n")
    saves = ["- [ ] New\n- [ ] One\n"]
    monkeypatch.setattr(writeback.os, "fsync", lambda _: saves and desk.save("plan.md", saves.pop()))
    assert desk.finish("one") == []
    assert desk.text("plan.md") == "- [ ] New\n- [x] One\n"


def test_a_link_and_a_mode_survive(desk):
    real = desk.save("real.md", "- [ ] One\n")
    real.chmod(0o640)
    (desk.path / "link.md").symlink_to("real.md")
    desk.load("link.md")
    desk.finish("one")
    assert (desk.path / "link.md").is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("- [x] One\n", 0o640)


def test_a_file_that_broke_meanwhile_is_left_alone_with_a_warning(desk):
    desk.load("a.json", '[{"title": "One"}]')
    desk.save("a.json", '[{"title": "One"},')
    (warning,) = desk.finish("one")
    assert "Could not write back to a.json" in warning
    assert desk.text("a.json") == '[{"title": "One"},'


@pytest.mark.parametrize("format_name", ["beads", "yylo", "gh-issues", "lines"])
def test_a_file_that_cannot_take_a_status_is_never_written(desk, format_name):
    name, write = WRITERS[format_name]
    tasks = desk.load(name, write(ROWS)).tasks
    desk.finish(tasks[1].id)
    files, (warning,) = writeback.files_to_edit(desk.board, tasks)
    assert (files, desk.text(name)) == ([], write(ROWS))
    assert f"leaves {name} as it is" in warning
