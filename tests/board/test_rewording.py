"""A reworded line keeps its task where that is clear, and a new task never passes for a done one."""

import pytest

from lanes.board import edits
from lanes.model.tasks import Status

CLEAR = [
    ("Fix teh login bug", "Fix the login bug"),
    ("Add the endpiont", "Add the endpoint"),
    ("Add the schema", "**Create a schema.**"),
    ("Add the schema", "Add the database schema"),
    ("Add the orders table with its indexes", "Add the orders table"),
    ("Add login", "Add login (PR #44)"),
    ("Add the endpoint", "Add the endpoint for orders"),
    ("Cache", "Cache \u2014 in Redis, for an hour"),
    ("Add tests for the parser", "Add parser tests"),
    ("1.1 Serve orders (needs #1)", "2.4 Serve all orders (needs #7)"),
]
UNCLEAR = [
    ("Add tests for login", "Add tests for logout"),
    ("Add the login page", "Add tests for the login page"),
    ("Add the login page", "Remove the login page"),
    ("Convert CSV to JSON", "Convert JSON to CSV"),
    ("Support the sync client", "Support the async client"),
    ("Migrate the orders table, batch 1", "Migrate the orders table, batch 2"),
    ("Edit a.py", "Edit b.py"),
    ("Add the login page", "Add rate limiting to the login page"),
    ("Add search", "Add search filters"),
    ("Support HTTP", "Support HTTPS"),
    ("Implement the < operator", "Implement the > operator"),
    ("Send email (after signup)", "Send email (after purchase)"),
    ("Try plan A", "Try plan B"),
    ("Add retries to the payment client", "Add retries to the email client"),
]


def replace_done(workdir, old, new):
    (task,) = workdir.load("TODO.md", f"- [ ] {old}\n").tasks
    edits.mark(workdir.board, task.id, Status.DONE, "ok")
    return task, workdir.load("TODO.md", f"- [ ] {new}\n")


@pytest.mark.parametrize(("old", "new"), CLEAR)
def test_a_clear_rewording_stays_done(workdir, old, new):
    task, imported = replace_done(workdir, old, new)
    assert [(each.id, each.title, each.status) for each in imported.tasks] == [(task.id, new, "done")]
    assert "were reworded, and stay done" in imported.warnings[0]


@pytest.mark.parametrize(("old", "new"), UNCLEAR)
def test_other_work_in_like_words_is_a_new_task(workdir, old, new):
    _, imported = replace_done(workdir, old, new)
    assert (imported.created, imported.tasks[0].status) == (1, "todo")


def test_a_word_may_be_replaced_in_an_open_task_and_is_pointed_out_in_a_done_one(workdir):
    old, new = UNCLEAR[-1]
    assert "line 1 (like add-retries-to-the-payment)" in replace_done(workdir, old, new)[1].warnings[0]
    assert workdir.load("TODO.md", "- [ ] Add retries to the mail client\n").created == 0


def test_a_new_label_or_renumbered_ids_move_no_task(workdir):
    assert replace_done(workdir, "Add login", "Task 1: Add login")[1].created == 0
    item = "- [ ] {}\n  - id: {}\n".format
    workdir.load("ids.md", item("Old", 1))
    edits.mark(workdir.board, "1", Status.DONE, "ok")
    for _ in range(2):
        tasks = workdir.load("ids.md", item("New", 1) + item("Old", 2)).tasks
        assert [(task.title, task.status) for task in tasks] == [("New", "todo"), ("Old", "done")]
    assert "stay done" in workdir.load("ids.md", item("New", 1) + item("Quite other", 2)).warnings[0]


def test_two_equal_candidates_are_no_match(workdir):
    workdir.load("TODO.md", "- [ ] Add the schema\n")
    assert workdir.load("TODO.md", "- [ ] Add the user schema\n- [ ] Add the order schema\n").created == 2


def test_a_ticked_or_long_gone_line_is_not_taken_for_a_new_open_one(workdir):
    workdir.load("TODO.md", "- [x] Add the schema\n- [ ] Serve orders\n")
    edits.mark(workdir.board, "serve-orders", Status.DONE, "ok")
    workdir.load("TODO.md", "- [ ] Add the user schema\n")
    workdir.load("TODO.md", "- [ ] Add the user schema\n- [ ] Serve old orders\n")
    assert workdir.outline()["add-the-user-schema"] == ("todo",)
    assert workdir.outline()["serve-old-orders"] == ("todo", "add-the-user-schema")


def test_dependents_follow_through_rewordings_a_new_id_and_the_removal_of_the_done_line(workdir):
    dependent = "- [ ] Serve it\n  - depends on: Add the schema\n"
    for line in (
        "Add the schema",
        "Add the database schema",
        "Add the orders database schema\n  - id: db",
        "Add the orders database schema\n  - id: schema",
    ):
        imported = workdir.load("TODO.md", f"{dependent}- [ ] {line}\n", independent=True)
        assert workdir.outline() == {"serve-it": ("todo", "add-the-schema"), "add-the-schema": ("todo",)}
        assert "not understood" not in "".join(imported.warnings)
    edits.mark(workdir.board, "add-the-schema", Status.DONE, "ok")
    assert workdir.load("TODO.md", dependent, independent=True).warnings == []


def test_a_line_that_is_reworded_during_a_run_is_still_ticked(workdir):
    workdir.load("TODO.md", "- [ ] Add the schema\n- [ ] Test login\n")
    workdir.save("TODO.md", "- [ ] Add the database schema\n- [ ] Test logout\n")
    workdir.finish("add-the-schema", "test-login")
    assert workdir.text("TODO.md") == "- [x] Add the database schema\n- [ ] Test logout\n"


def test_a_stray_byte_that_garbles_every_title_has_nothing_done_again(workdir):
    workdir.load("TODO.md", "- [ ] Größe ändern\n")
    edits.mark(workdir.board, "groe-andern", Status.DONE, "ok")
    imported = workdir.load("TODO.md", "- [ ] Größe ändern\n".encode() + b"- [ ] It\x92s new\n")
    assert [task.status for task in imported.tasks] == ["done", "todo"]


def test_a_box_that_is_opened_again_is_named(workdir):
    workdir.load("TODO.md", "- [x] Update\n")
    assert "stay done; `lanes task mark todo`" in workdir.load("TODO.md", "- [ ] Update\n").warnings[0]
