"""A file that is imported again updates its own tasks."""

from lanes.board import edits
from lanes.model.tasks import Status


def test_a_reordered_and_extended_checklist_keeps_its_finished_work(workdir):
    workdir.load("plan.md", "- [ ] One\n- [ ] Two\n- [ ] Three\n")
    edits.mark(workdir.board, "one", Status.DONE, "ok")
    imported = workdir.load(
        "plan.md", "## Moved\n- [ ] Three\n- [ ] New\n- [ ] One\n- [ ] Two\n  - with a hint\n"
    )
    assert imported.created == 1
    assert workdir.outline() == {
        "one": ("done",),
        "two": ("todo", "new"),
        "three": ("todo",),
        "new": ("todo", "three"),
    }
    assert "with a hint" in workdir.board.task("two").body


def test_renumbering_makes_no_new_tasks(workdir):
    schema, _ = workdir.load("plan.md", "- [ ] 1.1 Schema\n- [ ] **#2** Routes\n").tasks
    edits.mark(workdir.board, schema.id, Status.DONE, "ok")
    imported = workdir.load("plan.md", "- [ ] **#1** Routes\n- [ ] 1.2 Schema\n")
    assert (imported.created, [task.status for task in imported.tasks]) == (0, ["todo", "done"])


def test_the_old_wording_of_a_task_does_not_run_as_well(workdir):
    workdir.load("plan.md", "- [ ] Fix the bug\n")
    assert "were cancelled" in workdir.load("plan.md", "- [ ] Stop the crash\n").warnings[0]
    assert workdir.outline() == {"fix-the-bug": ("cancelled",), "stop-the-crash": ("todo",)}
    workdir.load("plan.md", "- [ ] Fix the bug\n")
    assert workdir.outline() == {"fix-the-bug": ("todo",), "stop-the-crash": ("cancelled",)}


def test_one_title_under_two_headings_is_two_tasks(workdir):
    api, web = "## API\n- [ ] Add tests\n", "## Web\n- [ ] Add tests\n"
    first, second = workdir.load("plan.md", api + web).tasks
    edits.mark(workdir.board, first.id, Status.DONE, "ok")
    tasks = workdir.load("plan.md", web + api).tasks
    assert [(task.id, task.status) for task in tasks] == [(second.id, "todo"), (first.id, "done")]


def test_two_files_may_use_the_same_ids(workdir):
    for _ in range(2):
        for name in ("auth", "shop"):
            workdir.load(f"specs/{name}/tasks.md", f"- [ ] T1 Start {name}\n- [ ] T2 End {name}\n")
    assert workdir.outline() == {
        "T1": ("todo",),
        "T2": ("todo", "T1"),
        "shop.T1": ("todo",),
        "shop.T2": ("todo", "shop.T1"),
    }


def test_a_missing_blocker_is_not_another_files_task(workdir):
    workdir.load("a.csv", "id,title,status\n1,Other,done\n")
    assert "missing blocker" in workdir.load("b.csv", "id,title,deps\n2,Mine,1\n").warnings[0]


def test_a_renamed_file_brings_its_tasks_along(workdir):
    workdir.load("old.md", "- [ ] One\n")
    (workdir.path / "old.md").rename(workdir.path / "new.md")
    assert workdir.load("new.md").created == 0
    assert workdir.board.task("one").source == "new.md"


def test_edits_on_the_board_and_in_the_file_both_survive(workdir):
    workdir.load("a.csv", "id,title,status\n1,One,todo\n2,Two,todo\n3,Three,todo\n")
    edits.edit(workdir.board, "1", checks=("make",), priority=0)
    edits.cancel(workdir.board, "2")
    workdir.load("a.csv", "id,title,status\n1,First,todo\n2,Two,todo\n3,Three,done\n")
    one = workdir.board.task("1")
    assert (one.title, one.checks, one.priority) == ("First", ("make",), 0)
    assert workdir.outline() == {"1": ("todo",), "2": ("cancelled",), "3": ("done",)}


def test_a_parked_task_is_queued_again_only_by_an_edit(workdir):
    workdir.load("a.csv", "id,title\n1,One\n")
    edits.mark(workdir.board, "1", Status.PARKED, "unclear")
    assert workdir.load("a.csv").tasks[0].status == "parked"
    assert workdir.load("a.csv", "id,title\n1,One but clearer\n").tasks[0].status == "todo"


def test_a_task_that_left_the_file_is_named(workdir):
    workdir.load("a.csv", "id,title\n1,One\n2,Two\n")
    assert workdir.load("a.csv", "id,title\n1,One\n").warnings[0].endswith("drops one: 2.")
