"""An agent's edit of the board's own files is never work. The agents are scripts."""

import pytest

from lanes.board.origins import paths_of
from tests.board.writers import WRITERS, Row

ROWS = [Row(1, "One")]
TICK_ALL = r"sed -i 's/\[ \]/[x]/' TODO.md"


def test_an_agent_that_only_updates_its_board_has_changed_nothing(project):
    boards = {
        "prd.json": {"prd.json": WRITERS["ralph"][1](ROWS)},
        ".beads": {".beads/issues.jsonl": WRITERS["beads"][1](ROWS)},
        ".juno_task": {".juno_task/tasks/backlog.ndjson": WRITERS["yylo"][1](ROWS)},
        "backlog": {f"backlog/{name}": text for name, text in WRITERS["backlog-md"][1](ROWS).items()},
    }
    project.commit({name: text for files in boards.values() for name, text in files.items()})
    project.write({"untracked.md": "- [ ] Loose\n"})
    project.agent(
        """cat > "$SCRATCH/$LANES_TASK_ID"; case $LANES_TASK_ID in
        US-1) sed -i s/false/true/ prd.json; git commit -qam Tick;;
        bd-1) sed -i s/open/closed/ .beads/issues.jsonl; echo bd-1 > .beads/last-touched;;
        Ab0001) sed -i s/todo/done/ .juno_task/tasks/*; sed -i s/false/true/ prd.json;;
        task-1) git mv backlog/tasks backlog/completed;;
        loose) echo '- [x] Loose' > untracked.md;;
        esac""",
        "repairs = 1\nresamples = 0\nstale_threshold = 0",
    )
    for name in (*boards, "untracked.md"):
        project.lanes("import", name)
    project.lanes("run", code=2)
    tasks = {name: task for name, task in project.tasks().items() if task.get("source")}
    assert [task["status"] for task in tasks.values()] == ["parked"] * 5 and project.landed() == []
    assert all(
        "changed nothing" in task["reason"] and "left out" in task["reason"] for task in tasks.values()
    )
    repair = " ".join(project.lines("US-1"))
    assert "are left out of your work" in repair and "An edit of prd.json was left out" in repair


def test_an_edit_beside_real_work_is_kept_aside_and_finishes_no_other_task(project):
    plan = "- [ ] One\n- [ ] Two\n"
    project.commit({"TODO.md": plan})
    hook = project.script("repo/.git/hooks/pre-commit", "! grep -F '[x]' TODO.md")
    project.agent(f"{TICK_ALL}; echo work >> work.txt", 'protect = ["*.md"]')
    said = project.lanes("run", "TODO.md", "--id", "one").stdout
    assert "An edit of TODO.md was left out" in " ".join(said.split())
    (patch,) = project.path.glob(".lanes/latest/logs/*.board.patch")
    patch = patch.resolve()
    project.lanes("continue", "one", "More")
    project.lanes("import", "TODO.md")
    assert project.landed() == ["one", "one-2"] and project.statuses()["two"] == "todo"
    assert (project.path / "TODO.md").read_text() == plan
    project.git("apply", str(patch))
    assert (project.path / "TODO.md").read_text() == plan.replace("[ ]", "[x]")

    hook.unlink()
    project.git("checkout", "TODO.md")
    project.agent(TICK_ALL)
    project.lanes("task", "create", "Tidy")  # It is from no file, so it may edit that one.
    project.lanes("run", "--id", "tidy")
    assert project.git("show", "--format=", "--name-only") == "TODO.md"


def test_neither_a_link_nor_a_quoted_marker_nor_another_task_lets_a_tick_in(project):
    project.commit({"docs/plan.md": "- [ ] One\n\n```\n<<<<<<< HEAD\n```\n"})
    (project.path / "TODO.md").symlink_to("docs/plan.md")
    project.git("add", "TODO.md")
    project.git("commit", "-qm", "Link")
    project.agent(f"{TICK_ALL} docs/plan.md", "repairs = 0\nresamples = 0")
    project.lanes("import", "TODO.md")
    project.lanes("task", "create", "Other")
    project.lanes("run", code=2)
    assert [project.statuses()[name] for name in ("one", "other")] == ["parked", "parked"]


@pytest.mark.parametrize(
    ("source", "inside", "outside"),
    [
        ("backlog", "backlog/completed", "backlog"),
        (".juno_task", ".juno_task/tasks", ".juno_task"),
        (".taskmaster/tasks/tasks.json", ".taskmaster/tasks", ".taskmaster"),
        ("docs/plan.md", "docs/plan.md", "docs"),
    ],
)
def test_documents_beside_the_tasks_can_be_work(tmp_path, source, inside, outside):
    (tmp_path / outside).mkdir()
    assert inside in paths_of(tmp_path, source) and outside not in paths_of(tmp_path, source)
