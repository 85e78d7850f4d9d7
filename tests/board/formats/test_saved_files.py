"""A file as an editor or a spreadsheet saves it gives the clean file's board, or a message with the cause."""

import pytest

from lanes.board.encoding import recognise
from lanes.model.errors import LanesError
from tests.board.writers import ROWS, SAVED_AS, WRITERS, each_file

SAVED = SAVED_AS | {
    "windows-1252": lambda text: text.encode("cp1252"),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
}
TABLE = "id,title,status,blocked_by\n1,Café,done,\n2,Two,todo,1\n"
LIST = "- [x] Café\n- [ ] Two\n"


def read(workdir, name, content):
    with workdir.board.rolled_back():
        imported = workdir.load(name, content)
    return [(task.id, task.label, task.status, task.blocked_by, task.priority) for task in imported.tasks]


@pytest.mark.parametrize("format_name", WRITERS)
def test_encodings_and_line_endings(workdir, format_name):
    name, write = WRITERS[format_name]
    clean = read(workdir, name, write(ROWS))
    assert len(clean) == len(ROWS)
    for how, save in SAVED.items():
        assert read(workdir, name, each_file(write(ROWS), save)) == clean, how


@pytest.mark.parametrize(
    "text",
    [
        "Fix café\n",
        "- [ ] ÉTÉ À Noël\r\n",
        "id,title\n1,Don\u2019t pay €5\n",
        '<meta charset="windows-1252"> é',
        "- [ ] Add the login page\n" * 12_000 + "- [ ] Café\n",
    ],
    ids=range(5),
)
def test_text_is_read_right_and_written_back_exactly(text):
    unicode = ("utf-8", "utf-16-le", "utf-16-be")
    marked = [f"\ufeff{text}".encode(codec) for codec in (*unicode, "utf-32-be")]
    for data in (*marked, *(text.encode(codec) for codec in (*unicode, "cp1252"))):
        found, encoding = recognise(data, "It")
        assert (found, encoding.encode(found)) == (text, data)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "é",
        "日本語",
        "\x1b[31mred\x1b[0m",
        "%PDF- export",
        "a +AGE- b",
        "# coding: cp1252\né",
        "Plain",
        "a\fb",
    ],
)
def test_valid_utf_8_is_never_anything_else(text):
    found, encoding = recognise(text.encode(), "It")
    assert (found, encoding.encode("☑")) == (text, "☑".encode())


def test_windows_1252_is_named_with_a_sample_so_that_a_stray_byte_shows(workdir):
    stray = "- [ ] One\n- [ ] Café\n".encode() + b"- [ ] \xe9\n"
    (warning,) = workdir.load("a.md", stray).warnings
    assert "was read as Windows-1252" in warning and "line 2 (- [ ] CafÃ©)" in warning
    name, write = WRITERS["backlog-md"]
    (warning,) = workdir.load(name, each_file(write(ROWS), SAVED["windows-1252"])).warnings
    assert "was read as Windows-1252" in warning and ".md, line " in warning


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        TABLE.replace("\n", "\r"),
        TABLE.replace("\n", ",,\n"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Tasks\n\n" + TABLE,
        "Sprint 4,,,\nExported by,Ada,,\n,,,\n" + TABLE + ",,,\n",
        "ID,Title:,STATUS,Blocked By\n1,Café,DONE,\n2,Two,To Do,#1\n",
        "id,title,status,blocked_by\n1,Café,✅ Done.,\n2,Two,[ ],café\n",
        "id,title,done,blocked_by\n1,Café,TRUE,-\n2,Two,FALSE,1\n",
        TABLE + "id,title,status,blocked_by\n",
    ],
)
def test_tables(workdir, text):
    assert read(workdir, "a.csv", text) == read(workdir, "a.csv", TABLE)


@pytest.mark.parametrize(
    "text",
    [
        "* [X] Café\n+ [ ] Two\n",
        "1. [x] Café\n2) [ ] Two\n",
        "-[x] Café\n-\u00a0[] Two\n",
        "    - [x] Café\n    - [ ] Two\n",
        "- [x]   Café  \n - [ ]\tTwo\n",
        "---\ntitle: Plan\n---\n" + LIST,
        "~~~\n- [ ] An example\n~~~\n" + LIST,
    ],
)
def test_checklists(workdir, text):
    assert read(workdir, "a.md", text) == read(workdir, "a.md", LIST)


def test_an_id_that_a_spreadsheet_gave_a_decimal_point_is_found(workdir):
    assert workdir.load("a.csv", "id,title,deps\n1.0,One,\n2.0,Two,1\n").tasks[1].blocked_by == ("1.0",)


def test_colour_codes_are_named(workdir):
    (warning,) = workdir.load("a.md", "- [ ] One\n\x1b[32m- [ ] Two\x1b[0m\n").warnings
    assert warning.endswith("colour codes, which can hide a checkbox: line 2.")


def test_numeric_ids_and_any_letter_case_in_the_native_format(workdir):
    text = '{"ID": 1, "Title": "Café", "Status": "DONE"}\n{"id": 2.0, "title": "Two", "blockedBy": 1}\n'
    assert read(workdir, "a.jsonl", text) == read(workdir, "a.csv", TABLE)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'title,body\nOne,"open\nTwo,x\n', "line 2: not valid CSV"),
        ("a.csv", "id,title\n1,One, and more\n", "line 2: more cells than the 2 columns"),
        ("a.csv", "Clef,Genre\nA-1,Task\nA-2,Bug\n", "no row names a title column"),
        ("a.json", '[\n// soon\n{"title": "One"}]', "line 2: .*cannot hold comments"),
        ("a.json", '```json\n[{"title": "One"}]\n```', "line 1: .*Markdown fence"),
        ("a.json", '[{"title": "One"},\n]', "line 2: .*trailing comma"),
        ("a.json", '{"version": 2}', "expected a list of tasks"),
        ("a.yaml", "tasks:\n\t- title: One\n", "line 2: not valid YAML .*not tabs"),
        ("a.yaml", "- id: 1\n  title:\u00a0One\n  done: no\n", "not valid YAML .*no-break space"),
        ("a.yaml", "```yaml\n- title: One\n```\n", "line 1: .*Markdown fence"),
        ("a.txt", "One\nTw\0o\n", "NUL character on line 2"),
        ("a.yaml", "- title: One\n---\n- title: Two\n", "several YAML documents"),
        ("a.md", "# Plan\n- One\n", "no checkboxes"),
        ("a.md", "- [ ] \u0410\n".encode() + b"- [ ] \xe9\n", "is not text"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + b"x" * 99, "is not text"),
        ("a.py", "print(1)\n", "format is not known"),
        ("folder", {"a.txt": "One"}, "Name the file"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(workdir, name, content, message):
    with pytest.raises(LanesError, match=message):
        workdir.load(name, content)
    assert workdir.board.tasks() == []
