"""The keys that choose a run's tasks."""

import json

import pytest

import lanes

AGENT = 'touch "$LANES_TASK_ID.txt"'
CHECKLIST = "- [ ] One\n- [ ] Two\n"


def planned(project, *args):
    plan = json.loads(project.lanes("plan", "--json", *args).stdout)
    return sorted(step["title"] for step in plan["order"])


@pytest.fixture
def tagged(project):
    tasks = [("a", ["x"], "todo"), ("b", ["y"], "todo"), ("c", [], "todo"), ("d", ["x"], "backlog")]
    project.board(
        *({"id": name, "title": name, "tags": tags, "status": status} for name, tags, status in tasks)
    )
    return project


@pytest.mark.parametrize(
    ("keys", "flags", "titles"),
    [
        ("tag = 'x'\nid = ['c']", (), "ac"),
        ("tag = 'x'", ("--tag", "y"), "b"),
        ("tag = 'x'", ("--id", "c"), "c"),
        ("tag = 'x'\ninclude_backlog = true", (), "ad"),
        ("include_backlog = true", ("--no-include-backlog",), "abc"),
        ("format = 'csv'\nindependent = true\nwrite_back = true", (), "abc"),
    ],
)
def test_a_key_chooses_tasks_unless_a_flag_does(tagged, keys, flags, titles):
    tagged.agent(AGENT, keys)
    assert planned(tagged, *flags) == list(titles)


def test_the_command_and_the_api_run_only_the_tag(tagged):
    tagged.agent(AGENT, "tag = 'x'")
    tagged.lanes("run")
    assert [path.name for path in tagged.path.glob("?.txt")] == ["a.txt"]
    board = lanes.open_board(tagged.path)
    assert board.run(tag=["y"]).exit_code == 0
    assert [task.id for task in board.tasks(lanes.Status.DONE)] == ["a", "b"]


def test_a_bare_run_drains_the_file_and_ticks_it(project):
    project.write({"TODO.md": CHECKLIST})
    project.agent(AGENT, "file = 'TODO.md'\nwrite_back = true")
    project.lanes("run", "--no-write-back", "--max-iterations", "1")
    assert (project.path / "TODO.md").read_text() == CHECKLIST
    project.lanes("run")
    assert (project.path / "TODO.md").read_text() == CHECKLIST.replace("[ ]", "[x]")


def test_how_to_read_the_file_is_not_applied_to_another(project):
    project.write({"work.txt": "Ding,Lage\nFirst,Offen\nSecond,Weg\n", "TODO.md": CHECKLIST})
    mapping = "{title = 'Ding', status = 'Lage', todo = 'Offen', done = ['Weg', 'Aus']}"
    project.agent(AGENT, f"file = 'work.txt'\nformat = 'CSV'\nmap = {mapping}")
    assert planned(project) == planned(project, "work.txt") == ["First"]
    assert planned(project, "TODO.md") == ["One", "Two"]
    assert len(planned(project, "--items", "p", "q", "r", "--prompt", "Do {{item}}")) == 3
