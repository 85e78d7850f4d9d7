"""`lanes plan --infer`, with a scripted agent."""

import json
import shlex

import pytest

TODO = (
    "# Plan\r\n\r\n1. [ ] Add the schema\r\n2. [ ] Serve orders,\r\n   by page\r\n\t* Keep it small\r\n"
    "- [ ] Fix a typo"
)
ANSWER = {
    "add-the-schema": {"depends_on": [], "scope": ["db/", "Makefile"], "size": "M"},
    "serve-orders-by-page": {"depends_on": ["add-the-schema"], "size": "m"},
    "fix-a-typo": {"size": "S"},
}


def answering(project, answer, text=TODO):
    (project.scratch / "answer").write_text(f"I read it.\n```json\n{json.dumps(answer)}\n```\n")
    project.agent('echo x >> "$SCRATCH/calls"; echo stray > stray; cat "$SCRATCH/answer"')
    (project.path / "TODO.md").write_bytes(text.encode())


def calls(project):
    path = project.scratch / "calls"
    return len(path.read_text().split()) if path.exists() else 0


def test_it_shows_the_time_saved_and_writes_only_when_told_to_with_no_second_pass(project):
    answering(project, ANSWER)
    shown = project.lanes("plan", "TODO.md", "--infer").stdout
    assert "serve-orders-by-page  depends on: add-the-schema; size: M" in shown
    assert "On 4 lanes: 10m00s with these, 12m00s now; 2m00s saved." in shown
    assert (project.path / "TODO.md").read_bytes() == TODO.encode()
    assert (project.tasks(), (project.path / "stray").exists()) == ({}, False)

    written = project.lanes(*shlex.split(shown.rpartition("pass: lanes ")[2])).stdout
    assert "lanes run TODO.md --independent" in written
    assert (project.path / "TODO.md").read_bytes().decode().split("\r\n")[2:] == [
        "1. [ ] Add the schema",
        "   - id: add-the-schema",
        "   - scope: `db/`, `./Makefile`",
        "   - size: M",
        "2. [ ] Serve orders,",
        "   by page",
        "\t* depends on: add-the-schema",
        "\t* size: M",
        "\t* Keep it small",
        "- [ ] Fix a typo",
        "  - size: S",
    ]
    assert (project.json("plan", "TODO.md", "--independent")["seconds"], calls(project)) == (600, 1)


def test_an_imported_checklist_is_found_and_keeps_its_tasks_and_what_it_states(project):
    text = "- [ ] A\n  - id: first\n  - size: L\n- [ ] B\n  - depends on: A\n- [ ] C\n"
    answering(
        project, {"first": {"size": "S"}, "b": {"depends_on": ["first"]}, "c": {"depends_on": ["b"]}}, text
    )
    project.lanes("import", "TODO.md")
    assert project.json("plan", "--infer", "--write")["inference"]["written"]
    assert project.json("import", "TODO.md", "--independent")["created"] == 0
    fields = {name: (task["blocked_by"], task["size"]) for name, task in project.tasks().items()}
    assert fields == {"first": ([], "L"), "b": (["first"], None), "c": (["b"], None)}


def test_items_with_one_title_keep_their_tasks(project):
    text = "- [ ] Test\n    1. alpha\n- [ ] Test\n  - beta\n- [ ] Keys (manual)\n- [ ] Ship\n"
    answering(project, {"ship": {"blocked_by": ["test", "keys-manual"], "scope": "src/,docs/"}}, text)
    second = project.json("import", "TODO.md")["tasks"][1]["id"]
    project.lanes("task", "mark", "done", "--id", second, "--response", "By hand")
    project.lanes("plan", "TODO.md", "--infer", "--write")
    alpha, beta, _, ship = project.json("import", "TODO.md", "--independent")["tasks"]
    assert (alpha["status"], beta["id"], beta["status"]) == ("todo", second, "done")
    assert (ship["blocked_by"], ship["scope"]) == (["test", "keys-manual"], ["src/", "docs/"])


def test_what_could_not_work_is_left_out_and_named(project):
    answer = {
        "a": {"depends_on": ["b", "a"], "scope": ["src/", "x`\n- [ ] Evil"], "size": "huge"},
        "b": {"depends_on": ["a", "ghost"]},
    }
    answering(project, answer, "- [ ] A\n- [ ] B\n- [ ] C\n")
    said = project.lanes("plan", "TODO.md", "--infer", "--write").stderr
    for part in ("check what they need: c", "ghost (for b)", "not paths", "a after b, a after a"):
        assert part in said
    assert (
        project.path / "TODO.md"
    ).read_text() == "- [ ] A\n  - id: a\n- [ ] B\n  - depends on: a\n- [ ] C\n"


def test_an_answer_with_no_proposals_changes_nothing(project):
    answering(project, ["no", "object"])
    assert "proposed nothing" in project.lanes("plan", "TODO.md", "--infer", "--write", code=1).stderr
    assert (project.path / "TODO.md").read_bytes() == TODO.encode()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("TODO.md", "--write"), "Give both"),
        (("TODO.md", "--infer", "--write-back"), "--infer --write"),
        (("tasks.csv", "--infer", "--write"), "not from one"),
        (("long.md", "--infer"), "up to 200"),
    ],
)
def test_it_refuses_before_it_pays(project, args, cause):
    answering(project, ANSWER)
    project.write({"tasks.csv": "id,title\n1,One\n", "long.md": "- [ ] Job\n" * 201})
    assert cause in project.lanes("plan", *args, code=64).stderr
    assert calls(project) == 0
