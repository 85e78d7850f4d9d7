"""A file that is imported again updates its own tasks."""

from lanes.board import edits
from lanes.model.tasks import Status


def test_a_reordered_and_extended_checklist_keeps_its_finished_work(desk):
    desk.load("plan.md", "- [ ] One\n- [ ] Two\n- [ ] Three\n")
    edits.mark(desk.board, "one", Status.DONE, "ok")
    imported = desk.load(
        "plan.md", "## Moved\n- [ ] Three\n- [ ] New\n- [ ] One\n- [ ] Two\n  - with a hint\n"
    )
    assert imported.created == 1
    assert desk.outline() == {
        "one": ("done",),
        "two": ("todo", "new"),
        "three": ("todo",),
        "new": ("todo", "three"),
    }
    assert "with a hint" in desk.board.task("two").body


def test_renumbering_makes_no_new_tasks(desk):
    schema, _ = desk.load("plan.md", "- [ ] 1.1 Schema\n- [ ] **#2** Routes\n").tasks
    edits.mark(desk.board, schema.id, Status.DONE, "ok")
    imported = desk.load("plan.md", "- [ ] **#1** Routes\n- [ ] 1.2 Schema\n")
    assert (imported.created, [task.status for task in imported.tasks]) == (0, ["todo", "done"])


def test_the_old_wording_of_a_task_does_not_run_as_well(desk):
    desk.load("plan.md", "- [ ] Fix teh bug\n")
    assert "were cancelled" in desk.load("plan.md", "- [ ] Fix the bug\n").warnings[0]
    assert desk.outline() == {"fix-teh-bug": ("cancelled",), "fix-the-bug": ("todo",)}
    desk.load("plan.md", "- [ ] Fix teh bug\n")
    assert desk.outline() == {"fix-teh-bug": ("todo",), "fix-the-bug": ("cancelled",)}


def test_one_title_under_two_headings_is_two_tasks(desk):
    api, web = "## API\n- [ ] Add tests\n", "## Web\n- [ ] Add tests\n"
    first, second = desk.load("plan.md", api + web).tasks
    edits.mark(desk.board, first.id, Status.DONE, "ok")
    tasks = desk.load("plan.md", web + api).tasks
    assert [(task.id, task.status) for task in tasks] == [(second.id, "todo"), (first.id, "done")]


def test_two_files_may_use_the_same_ids(desk):
    for _ in range(2):
        for name in ("auth", "shop"):
            desk.load(f"specs/{name}/tasks.md", f"- [ ] T1 Start {name}\n- [ ] T2 End {name}\n")
    assert desk.outline() == {
        "T1": ("todo",),
        "T2": ("todo", "T1"),
        "shop.T1": ("todo",),
        "shop.T2": ("todo", "shop.T1"),
    }


def test_a_missing_blocker_is_not_another_files_task(desk):
    desk.load("a.csv", "id,title,status\n1,Other,done\n")
    assert "missing blocker" in desk.load("b.csv", "id,title,deps\n2,Mine,1\n").warnings[0]


def test_a_renamed_file_brings_its_tasks_along(desk):
    desk.load("old.md", "- [ ] One\n")
    (desk.path / "old.md").rename(desk.path / "new.md")
    assert desk.load("new.md").created == 0
    assert desk.board.task("one").source == "new.md"


def test_edits_on_the_board_and_in_the_file_both_survive(desk):
    desk.load("a.csv", "id,title,status\n1,One,todo\n2,Two,todo\n3,Three,todo\n")
    edits.edit(desk.board, "1", checks=("make",), priority=0)
    edits.cancel(desk.board, "2")
    desk.load("a.csv", "id,title,status\n1,First,todo\n2,Two,todo\n3,Three,done\n")
    one = desk.board.task("1")
    assert (one.title, one.checks, one.priority) == ("First", ("make",), 0)
    assert desk.outline() == {"1": ("todo",), "2": ("cancelled",), "3": ("done",)}


def test_a_parked_task_is_queued_again_only_by_an_edit(desk):
    desk.load("a.csv", "id,title\n1,One\n")
    edits.mark(desk.board, "1", Status.PARKED, "unclear")
    assert desk.load("a.csv").tasks[0].status == "parked"
    assert desk.load("a.csv", "id,title\n1,One but clearer\n").tasks[0].status == "todo"


def test_a_task_that_left_the_file_is_named(desk):
    desk.load("a.csv", "id,title\n1,One\n2,Two\n")
    assert desk.load("a.csv", "id,title\n1,One\n").warnings[0].endswith("drops one: 2.")
