"""Seeded properties of import, export and write-back, and fuzzing of every reader."""

import random
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanes.board import edits, validity
from lanes.board.formats import native
from lanes.board.writeback import write_back
from lanes.model.errors import LanesError
from lanes.model.tasks import DoneHow, Kind, Status, Task
from tests.board.workdir import Workdir
from tests.board.writers import ROWS, SAVED_AS, WRITABLE, WRITERS, Row, each_file

SEEDS = range(15)
WORDS = (
    "todo",
    "[ ]",
    "false",
    '"status": "todo"',
    "é",
    "🙂",
    "日本",
    ",",
    ";",
    "'",
    "\\",
    "}",
    "#",
    ": ",
    "-",
    "=1",
)


def random_rows(chance):
    return [
        Row(
            number,
            " ".join(["Make", *chance.choices(WORDS, k=chance.randrange(4)), "it"]),
            chance.random() < 0.3,
            tuple(chance.sample(range(1, number), min(number - 1, chance.randrange(3)))),
        )
        for number in range(1, chance.randrange(2, 12))
    ]


_text = st.text(max_size=12)
_name = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8).filter(
    str.strip
)
_names = st.lists(_name, max_size=2, unique=True).map(tuple)
_task = st.builds(
    Task,
    id=_name,
    title=_name,
    body=_text,
    status=st.sampled_from([status for status in Status if status is not Status.IN_PROGRESS]),
    checks=_names,
    scope=_names,
    locks=_names,
    tags=_names,
    priority=st.integers(0, 4),
    size=st.sampled_from([None, "S", "L"]),
    kind=st.sampled_from(Kind),
    agent=st.none() | _name,
    response=st.none() | _text,
    attempts=st.integers(0, 9),
    extra=st.dictionaries(_text, _text | st.integers() | st.lists(st.booleans(), max_size=2), max_size=2),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(_task, max_size=5, unique_by=lambda task: task.id), st.sampled_from(list(WRITERS)), st.randoms()
)
def test_export_then_import_is_the_identity(tasks, format_name, chance):
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as two,
        Workdir(one) as a,
        Workdir(two) as b,
    ):
        for index, task in enumerate(tasks):
            edits.create(a.board, task)
            edits.edit(
                a.board, task.id, blocked_by=tuple(t.id for t in tasks[:index] if chance.random() < 0.4)
            )
        name, write = WRITERS[format_name]
        a.load(name, write(ROWS))
        exported = b"".join(map(native.write_line, a.board.tasks()))
        b.load("export.jsonl", exported)
        assert b.board.tasks() == a.board.tasks()
        again = a.load("export.jsonl", exported)
        assert (again.created, again.updated) == (0, 0)


@pytest.mark.parametrize("format_name", WRITERS)
def test_importing_twice_equals_importing_once_in_any_order(workdir, format_name):
    name, write = WRITERS[format_name]
    for seed in SEEDS:
        chance = random.Random(seed)
        rows, file = random_rows(chance), f"{seed}/{name}"
        with workdir.board.rolled_back():
            once = workdir.load(file, write(rows))
            revision = workdir.board.revision
            assert len(once.tasks) == len(rows)
            assert workdir.load(file).tasks == once.tasks
            assert workdir.board.revision == revision
            edits.mark(workdir.board, chance.choice(once.tasks).id, Status.DONE, "ok")
            before = {task.id: (task.label, task.status) for task in workdir.board.tasks()}
            workdir.load(file, write(chance.sample(rows, len(rows))))
            assert {task.id: (task.label, task.status) for task in workdir.board.tasks()} == before, seed


@pytest.mark.parametrize("format_name", WRITABLE)
def test_write_back_changes_only_the_status(workdir, format_name):
    """The expected bytes are those that the format's writer gives for the same rows, done."""
    name, write = WRITERS[format_name]
    for seed in SEEDS:
        chance = random.Random(seed)
        rows, save = random_rows(chance), chance.choice(list(SAVED_AS.values()))
        finished = [row._replace(done=row.done or chance.random() < 0.5) for row in rows]
        with workdir.board.rolled_back():
            tasks = workdir.load(f"{seed}/{name}", each_file(write(rows), save)).tasks
            assert (
                workdir.finish(*(task.id for task, row in zip(tasks, finished, strict=True) if row.done))
                == []
            )
        expected, path = each_file(write(finished), save), workdir.path / str(seed) / name
        files = expected if isinstance(expected, dict) else {"": expected}
        assert {inner: (path / inner).read_bytes() for inner in files} == files, seed


SPLINTERS = (
    *(
        b'"',
        b"'",
        b",",
        b";",
        b"\t",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"\xef\xbb\xbf",
        b"\\",
        b"\\ud800",
        b" ",
        b"#",
    ),
    *(
        b"[",
        b"]",
        b"{",
        b"}",
        b":",
        b"- ",
        b"- [ ] ",
        b"---\n",
        b"```\n",
        b"&a ",
        b"*a ",
        b"<<: ",
        b"? ",
        b"!!x ",
    ),
    *(b"\xc2\x85", b"\xe2\x80\xa8", b"\xc2\xb2", b"9" * 5000, b"status", b"T1", b"id"),
)
VALUES = (
    b"null",
    b"[]",
    b"{}",
    b"[[1]]",
    b'[{"id":{}}]',
    b'{"a":[null]}',
    b"true",
    b"-1",
    b"1e99",
    b'""',
    b'" "',
)


def damaged(chance, text):
    data = text.encode()
    for _ in range(chance.randrange(1, 4)):
        at, other = sorted(chance.choices(range(len(data) + 1), k=2))
        match chance.randrange(5):
            case 0:
                data = data[:at] + data[min(other, at + 12) :]
            case 1:
                data = data[:other] + data[at:]
            case 2:
                data = data[:at] + chance.choice(SPLINTERS) + data[at:]
            case _:  # a value of another type, which leaves the syntax whole
                head, colon, rest = data[at:].partition(b": ")
                end = min((rest.find(each) for each in (b",", b"}", b"\n") if each in rest), default=0)
                data = data[:at] + head + colon + chance.choice(VALUES) + rest[end:]
    return data


@pytest.mark.parametrize("format_name", WRITERS)
def test_any_input_gives_a_board_or_a_clear_error(workdir, format_name):
    name, write = WRITERS[format_name]
    boards = 0
    for seed in range(150):
        chance = random.Random(seed)
        content = each_file(write(ROWS), lambda text, chance=chance: damaged(chance, text))
        forced = chance.choice([None, None, format_name, chance.choice(list(WRITERS))])
        with workdir.board.rolled_back():
            try:
                tasks = workdir.load(name, content, forced).tasks
            except LanesError as error:
                assert str(workdir.path) in str(error), seed
                continue
            boards += 1
            assert tasks == workdir.board.tasks()
            assert not any(map(validity.fault, tasks))
            again = workdir.load(name, None, forced)
            assert (again.created, again.updated) == (0, 0), seed
            done = [
                edits.edit(workdir.board, t.id, status=Status.DONE, done_how=DoneHow.MARKED) for t in tasks
            ]
            write_back(workdir.board, done)
            assert len(workdir.load(name, None, forced).tasks) == len(tasks), seed
    assert boards


def test_a_late_fault_leaves_nothing_of_the_import(workdir):
    for seed in SEEDS:
        rows = random_rows(random.Random(seed))
        with pytest.raises(LanesError, match="unknown blocker"):
            workdir.load("a.jsonl", WRITERS["native"][1]([*rows, Row(99, "Last", after=(98,))]))
        assert (workdir.board.tasks(), workdir.board.revision) == ([], 0)
