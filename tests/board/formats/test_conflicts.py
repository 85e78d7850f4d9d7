"""A file with conflict markers is refused, and one that only quotes them is not."""

import json

import pytest

from lanes.board.items import Items, fan_out
from lanes.model.errors import LanesError
from tests.board.writers import ROWS, WRITERS, each_file

CONFLICT = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> topic\n"
LEFT_OVER = (
    CONFLICT,
    CONFLICT.replace("=======", "||||||| 1a2b3c4\nbase\n======="),
    CONFLICT.replace("\n", "\r\n"),
    "<<<<<<<<<< HEAD\n==========\n>>>>>>>>>> topic\n",
    "<<<<<<<\n",
    "||||||| merged common ancestors\n",
    ">>>>>>> Stashed changes\n",
)


@pytest.mark.parametrize("format_name", WRITERS)
def test_a_marker_refuses_a_file_of_any_format(workdir, format_name):
    name, write = WRITERS[format_name]
    for markers in LEFT_OVER:
        for change in (lambda text, new=markers: new + text, lambda text, new=markers: f"{text}\n{new}"):
            with pytest.raises(LanesError, match=r"line \d+: a merge conflict .* delete the markers"):
                workdir.load(name, each_file(write(ROWS), change))
    assert workdir.board.tasks() == []


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.md", "- [ ] One\n=======\n- [x] One\n", 2),
        ("a.md", "-[ ] One\n=======\n-[x] One\n", 2),
        ("a.md", f"```\n{CONFLICT}```\n- [ ] One\r>>>>>>> topic", 9),
        ("a.json", '["One",\n\n=======\n"Two"]', 3),
        ("a.txt", "One\nTwo\n=======\nThree\n", 3),
        ("a.csv", 'title\n"One\n>>>>>>> quoted"\n=======\nTwo\n', 4),
        ("a.yaml", "- title: One\n  body: |\n    Text\n=======\n    Other\n", 4),
        ("backlog", {"tasks/a.md": "---\nid: a\nstatus: Done\n=======\nstatus: To Do\n---\n"}, 4),
        (".juno_task", {"tasks/a/a.md": f"---\nid: a\n---\n{CONFLICT}"}, 4),
    ],
)
def test_the_line_is_named(workdir, name, content, line):
    with pytest.raises(LanesError, match=f"line {line}: a merge conflict"):
        workdir.load(name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", f"Backlog\n=======\n- [ ] One\n\n```\n{CONFLICT}```\n<!--\n{CONFLICT}-->\n"),
        ("a.md", "- [ ] Find `<<<<<<< HEAD`\n\n|||||||\n\n==========\n\n>>>>>>>>>> Later <<<<<<<<<<\n"),
        ("a.txt", "Backlog\n=======\n"),
        ("a.md", "=======\nBackend\n=======\n- [ ] One\n\n=======\n\nThe end\n"),
        ("a.csv", f'title;body\nOne;"{CONFLICT}"\n'),
        ("a.json", json.dumps([{"title": "One", "body": CONFLICT}], indent=1)),
        ("a.yaml", f'- title: One\n  body: "\n{CONFLICT}"\n  notes: |\n    <<<<<<< HEAD\n'),
        ("backlog", {"tasks/a.md": f"---\nid: a\ntitle: One\n---\n~~~\n{CONFLICT}~~~\n"}),
    ],
)
def test_quoted_markers_are_text(workdir, name, content):
    assert len(workdir.load(name, content).tasks) == 1


def test_items_in_conflict_are_refused(workdir):
    for name in ("a.txt", "a.csv", "a.jsonl"):
        with pytest.raises(LanesError, match="line 1: a merge conflict"):
            fan_out(workdir.board, Items(file=workdir.save(name, CONFLICT)), "Go", {})


def test_write_back_leaves_a_file_in_conflict_alone(workdir):
    workdir.load("a.md", "- [ ] One\n")
    workdir.save("a.md", f"- [ ] One\n{CONFLICT}")
    (warning,) = workdir.finish("one")
    assert "line 2: a merge conflict" in warning
    assert workdir.text("a.md") == f"- [ ] One\n{CONFLICT}"


def test_a_run_does_not_start(project):
    project.agent("touch ran")
    project.write({"TODO.md": f"- [ ] One\n{CONFLICT}"})
    assert "TODO.md, line 2: a merge conflict" in project.lanes("run", "TODO.md", code=1).stderr
    assert project.landed() == []
