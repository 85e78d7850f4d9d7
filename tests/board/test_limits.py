"""Large boards work, and a file past a limit is refused."""

import json
import tracemalloc

import pytest

from lanes.board import graph, limits, naming
from lanes.board.formats import reading, speckit
from lanes.board.items import Items, fan_out
from lanes.model.errors import LanesError
from tests.board.writers import WRITERS, Row

LAUGHS = "a0: &a0 ha\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
MANY = ",".join(f"x{n}" for n in range(5000))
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
        ("a.yaml", "tasks: " + "[" * 5000, "limit of 64 levels"),
        ("a.md", "".join("  " * n + "- [ ] Task\n" for n in range(100)), "limit of 64 levels"),
        ("a.csv", PARENTS, "limit of 64 levels"),
        ("a.yaml", LAUGHS + "tasks: [{title: *a12}]", "aliases expand past the limit"),
        ("backlog", {"tasks/a.md": f"---\nid: a\n{LAUGHS}---\n"}, "aliases expand past the limit"),
        ("a.csv", f'id,title,parent,deps\n0,All,,"{MANY}"\n' + ",Part,0\n" * 1001, "limit of 5,000,000"),
        ("a.csv", f"id,title\n{'x' * 1001},Long\n", "limit of 1000 characters"),
    ],
    ids=range(11),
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


def test_a_file_past_a_limit_is_never_held_whole(workdir, monkeypatch):
    monkeypatch.setattr(reading, "PIECE", 2**14)
    wide = "🚀" + "x" * 2000
    files = {
        "a.csv": "title\n" + f'"{wide}\n"\n' * 1001,
        "a.txt": f"{wide}\r" * 1001,
        "a.md": f"> 1. [ ] {wide}\n" * 1001,
        "a.json": json.dumps({"tasks": [{"title": "All", "subtasks": [wide] * 100}] * 10}),
        "a.jsonl": json.dumps({"title": wide * 10}) + f'\n{{"title": "{wide}"}}' * 1000,
        "a.yaml": f"- title: {wide}\n" * 1001,
        "b.md": f"{wide}\n" * 1000 + "".join("  " * n + "- [ ] Task\n" for n in range(65)),
        "b.json": f'["{wide * 1000}", {"[" * 66}',
        "b.yaml": f"# {wide}\n" * 1000 + LAUGHS,
    }
    workdir.load("first.yaml", "- Load the libraries")
    for name, text in files.items():
        path = workdir.save(name, text)
        tracemalloc.start()
        try:
            with pytest.raises(LanesError, match="the limit of"):
                reading.open_document(path, most_tasks=1000)
            assert tracemalloc.get_traced_memory()[1] < len(text) / 2, name
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("format_name", [name for name in WRITERS if name != "backlog-md"])
def test_tasks_are_counted_exactly_wherever_the_pieces_end(workdir, monkeypatch, format_name):
    name, write = WRITERS[format_name]
    titles = ['a "b", [c] \\', '"', "\\\\", '"tasks": [1,2]', "é,;\N{ROCKET}"]
    if "csv" in format_name:
        titles += ['a\n"\nb', '""\n,', '","\nc']
    text = write([Row(n, f"T{n} {titles[n % len(titles)]}") for n in range(1, 61)])
    for piece, codec in zip(range(400, 412), ["utf-8", "utf-8", "utf-16"] * 4, strict=True):
        monkeypatch.setattr(reading, "PIECE", piece)
        path = workdir.save(name, text.encode(codec))
        assert reading.open_document(path, most_tasks=60).text == text
        with pytest.raises(LanesError, match="limit of 1,000,000"):
            reading.open_document(path, most_tasks=59)


def test_a_limit_that_shows_in_the_first_tasks_refuses_a_file_before_it_is_loaded(workdir, monkeypatch):
    monkeypatch.setattr(reading, "PIECE", 2000)
    monkeypatch.setattr(reading, "_COSTLY_BYTES", 0)
    rows = "".join(f"{n},Task,{n + 1}\n" for n in range(500))
    with pytest.raises(LanesError, match="limit of 64 levels"):
        reading.open_document(workdir.save("a.csv", f"id,title,parent\n{rows}"))
    assert len(workdir.load("a.json", json.dumps([f"Task {n}" for n in range(500)], indent=1)).tasks) == 500


def test_only_tasks_count_towards_the_limit(workdir, monkeypatch):
    monkeypatch.setattr(reading, "PIECE", 200)
    many = list(map(str, range(300)))
    files = {
        "a.csv": 'Sprint 4\ntitle,body\nOne,"' + "a\n" * 300 + '"\n' + ",\n" * 300 + "Two\n",
        "a.txt": "A remark\n" * 300 + "- [ ] One\n- [ ] Two\n",
        "a.json": json.dumps({"log": many, "tasks": [{"title": "One", "items": many}, "Two"]}),
        "a.yaml": "tasks:\n- title: One\n  tags:\n" + "  - a\n" * 300 + "- Two\nlog:\n" + "- a\n" * 300,
    }
    for name, text in files.items():
        assert reading.open_document(workdir.save(name, text), most_tasks=2).text == text


def test_folders_and_yaml_in_brackets_have_the_limit_too(workdir, monkeypatch):
    monkeypatch.setattr(limits, "TASKS", 2)
    boards = {
        "backlog": dict.fromkeys(("tasks/a.md", "tasks/b.md", "completed/c.md"), "Never read\0"),
        ".juno_task": {"tasks/a.ndjson": "Never\nread\n", "tasks/b.ndjson": "either\n"},
        "a.yaml": "tasks: [a, {title: b}, c, never read: [",
    }
    for name, content in boards.items():
        with pytest.raises(LanesError, match="limit of 2 tasks"):
            workdir.load(name, content)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.xlsx"])
def test_the_limit_of_items_is_on_the_tasks_that_they_make(workdir, monkeypatch, name):
    monkeypatch.setattr(limits, "TASKS", 10)
    monkeypatch.setattr(reading, "PIECE", 20)
    path = workdir.save(name, "".join(f"Item {n}\n" for n in range(20)))
    if name == "a.xlsx":
        book = pytest.importorskip("openpyxl").Workbook()
        for n in range(20):
            book.active.append([f"Item {n}"])
        book.save(path)
    for options in ({"end": 10}, {"start": 11}, {"chunk_size": 2}):
        assert len(fan_out(workdir.board, Items(file=path, header=False, **options), "Go", {}).tasks) == 10
    with pytest.raises(LanesError, match="limit of 10 tasks"):
        fan_out(workdir.board, Items(file=path, header=False, start=10), "Go", {})


def test_wide_ranges_need_few_edges(workdir, monkeypatch):
    monkeypatch.setattr(speckit, "_MOST_DIRECT", 0)
    text = "".join(f"- [ ] T{n} Task, after T1-T{n}\n" for n in range(1, 601))
    tasks = {task.id: task for task in workdir.load("tasks.md", text, independent=True).tasks}
    assert sum(len(task.blocked_by) for task in tasks.values()) < 20 * 600
    for last in (1, 17, 257, 600):
        waited = graph.with_blockers([f"T{last}"], tasks.get)
        assert {name for name in waited if name[0] == "T"} == {f"T{n}" for n in range(1, last + 1)}
    assert [task.id for task in graph.ready(list(tasks.values()))] == ["T1"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "tasks: " + "#" * 100),
        ("a.md", "> # a\nb\n" * 10_000 + "- [ ] Task\n"),
        ("a.md", "- [ ] T1 Task after " + "*" * 500_000),
    ],
    ids=range(3),
)
def test_a_shape_that_invites_backtracking_is_read(workdir, name, text):
    """A reader that backtracks would run into the suite's timeout."""
    assert len(workdir.load(name, text).tasks) == 1


@pytest.mark.parametrize("piece", [" ", "[", "[a]", "[a](/a/", '<a href="/a/', "\n[a]: /a", "#1 in a"])
def test_a_long_run_of_broken_links_is_read(workdir, piece):
    """A pattern that backtracks would run into the suite's timeout."""
    body = f"Depends on [x]\n\n[x]: /other/lib/issues/2\n{piece * (200_000 // len(piece))}"
    [task] = workdir.load("a.json", json.dumps([{"number": 1, "title": "x", "body": body}])).tasks
    assert task.blocked_by == ("other/lib#2",)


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
