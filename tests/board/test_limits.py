"""Large boards work, and a file past a limit is refused."""

import json

import pytest

from lanes.board import graph, limits, naming
from lanes.model.errors import LanesError

LAUGHS = "a0: &a0 ha\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
PARENTS = "id,title,parent\n" + "".join(f"{n},Task,{n + 1}\n" for n in range(100))


def test_a_chain_100_000_deep(workdir):
    lines = (
        json.dumps({"id": n, "title": "Step", "blocked_by": [n + 1][: 99_999 - n]}) for n in range(100_000)
    )
    tasks = workdir.load("chain.jsonl", "\n".join(lines)).tasks
    assert [task.id for task in graph.ready(tasks)] == ["99999"]
    assert len(graph.with_blockers(["0"], {task.id: task for task in tasks}.get)) == 100_000


def test_made_up_ids_do_not_run_out():
    taken = set()
    for number in range(70_000):
        taken.add(naming.free_name("same-title", str(number), taken.__contains__))
    assert len(taken) == 70_000


def test_wide_phases_need_few_edges(workdir):
    text = "".join(f"- title: Task {n}\n  parallel_group: {1 + n // 200}\n" for n in range(400))
    tasks = workdir.load("tasks.yaml", text).tasks
    assert sum(len(task.blocked_by) for task in tasks) == 400
    assert len(graph.ready(tasks)) == 200
    assert workdir.load("tasks.yaml").created == 0


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "[" * 100_000, "limit of 64 levels"),
        ("a.jsonl", '{"title": "x", "extra": {"a": ' + "[" * 99 + "]" * 99 + "}}", "limit of 64 levels"),
        ("a.json", '[{"title": ' + "[" * 99 + "]" * 99 + "}]", "limit of 64 levels"),
        ("a.yaml", "tasks: " + "[" * 99 + "]" * 99, "limit of 64 levels"),
        ("a.md", "".join("  " * n + "- [ ] Task\n" for n in range(100)), "limit of 64 levels"),
        ("a.csv", PARENTS, "limit of 64 levels"),
        ("a.yaml", LAUGHS + "tasks: [{title: *a12}]", "aliases expand past the limit"),
        ("a.csv", f"id,title\n{'x' * 1001},Long\n", "limit of 1000 characters"),
    ],
    ids=range(8),
)
def test_a_file_past_a_limit_is_refused(workdir, name, text, message):
    with pytest.raises(LanesError, match=message):
        workdir.load(name, text)


def test_a_file_that_is_too_large_is_refused(workdir):
    with workdir.save("a.jsonl", "").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(LanesError, match="limit of 256 MB"):
        workdir.load("a.jsonl")


def test_too_many_tasks_are_refused_before_any_is_read(workdir):
    for name, line in (("a.txt", "x\n"), ("a.md", "- [ ] x\n"), ("a.jsonl", '{"title":"x"}\n')):
        with pytest.raises(LanesError, match="limit of 1,000,000"):
            workdir.load(name, line * (limits.TASKS + 1))


@pytest.mark.parametrize(
    "piece", [" ", "> ", "a/", "a.", "[", "*", "#1 ", "depends on ", "\n", "T1 ", "- ", ","]
)
def test_a_long_run_of_anything_is_read(workdir, piece):
    """A pattern that backtracks would run into the suite's timeout."""
    run = piece * (200_000 // len(piece))
    files = {
        "a.md": f"## x{run}x\n- [ ] T1 x{run}x\n",
        "a.json": json.dumps([{"number": 1, "title": "x", "body": f"Depends on #2{run}x\n{run}x"}]),
        "b.json": json.dumps([{"title": "x", "status": f"x{run}x", "priority": f"x{run}x", "scope": run}]),
    }
    for name, text in files.items():
        assert len(workdir.load(name, text).tasks) == 1
