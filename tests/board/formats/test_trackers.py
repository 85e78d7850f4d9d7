"""Beads, GitHub and Backlog.md mean on the board what they mean in their own tools."""

import json
import re
from pathlib import Path

import pytest

from lanes.board import edits
from lanes.model.errors import LanesError
from lanes.model.tasks import Status


def bead(name, *edges, kind="task", **more):
    """An edge is `TYPE TARGET`, and then its metadata."""
    parts = (edge.split(" ", 2) for edge in edges)
    edges = [dict(zip(("type", "depends_on_id", "metadata"), each, strict=False)) for each in parts]
    fields = {"_type": "issue", "id": name, "title": name, "status": "open", "issue_type": kind}
    return json.dumps(fields | {"dependencies": edges} | more) + "\n"


def issue(number, state="OPEN", repository="me/app", **more):
    url = f"https://github.com/{repository}/issues/{number}"
    return {"number": number, "title": f"{repository} {number}", "state": state, "url": url} | more


def nodes(*issues, hidden=0):
    return {"nodes": [*issues, *[{"number": 0, "url": ""}] * hidden], "totalCount": len(issues) + hidden}


def for_agents(workdir):
    return {task.id for task in workdir.board.tasks(status=Status.TODO) if task.kind != "container"}


def test_only_work_reaches_an_agent_and_a_gate_holds_until_an_export_shows_it_closed(project):
    def export(gate):
        kinds = ("milestone", "molecule", "message", "event", "merge-request", "agent", "role", "rig")
        beads = [
            *(bead(kind, kind=kind) for kind in kinds),
            *(bead("note", pinned=True), bead("rules", status="pinned"), bead("wisp", ephemeral=True)),
            bead("gate", "parent-child epic", kind="gate", status=gate),
            *(bead("epic", kind="epic"), bead("free", "parent-child epic")),
            *(bead("gated", "blocks gate"), bead("last", "blocks epic", "blocks gated")),
        ]
        project.write({".beads/issues.jsonl": "".join(beads)})

    project.agent('echo x > "$LANES_TASK_ID"')
    export("open")
    project.lanes("run", ".beads", "--include-backlog", code=2)
    assert project.landed() == ["free"]
    assert project.statuses()["epic"] == "todo"
    assert "bd close gate && bd export -o .beads/issues.jsonl" in project.lanes("review", code=None).stdout
    export("closed")
    project.lanes("run", ".beads", "--include-backlog")
    assert project.landed() == ["free", "gated", "last"]


def test_a_task_on_the_board_follows_its_bead_in_and_out_of_work(workdir):
    workdir.load("issues.jsonl", bead("a") + bead("b"))
    workdir.load("issues.jsonl", bead("a", kind="gate") + bead("b", pinned=True))
    assert for_agents(workdir) == set()
    workdir.load("issues.jsonl", bead("a") + bead("b"))
    assert (for_agents(workdir), workdir.outline()) == ({"a", "b"}, {"a": ("todo",), "b": ("todo",)})


FAMILY = [bead("a"), bead("x", "parent-child a"), bead("y", "parent-child a")]
ANY = 'waits-for a {"gate":"any-children"}'


@pytest.mark.parametrize(
    ("beads", "expected"),
    [
        ([*FAMILY, bead("b", "waits-for a")], ("todo", "x", "y")),
        ([*FAMILY, bead("b", "waits-for a {oops")], ("todo", "x", "y")),
        ([*FAMILY, bead("b", "waits-for a", "parent-child a")], ("todo", "x", "y")),
        ([*FAMILY, bead("b", ANY)], ("todo", "x", "y")),
        ([*FAMILY, bead("z", "parent-child a", status="closed"), bead("b", ANY)], ("todo",)),
        ([bead("a", status="closed"), FAMILY[1], bead("b", "waits-for a")], ("todo", "x")),
        ([bead("a"), bead("b", "waits-for a")], ("todo",)),
        ([bead("a"), bead("b", 'waits-for a {"also_blocks":true}')], ("todo", "a")),
        ([bead("b", "waits-for a", "blocks external:lib:v2")], ("todo", "a", "external:lib:v2")),
        (
            [bead("a", status="closed", close_reason="Tests FAILED"), bead("b", "conditional-blocks a")],
            ("todo", "a"),
        ),
        (
            [bead("a", status="closed", close_reason="Done"), bead("b", "conditional-blocks a")],
            ("backlog", "a"),
        ),
        ([bead("a"), bead("p", "conditional-blocks a"), bead("b", "parent-child p")], ("backlog", "a")),
        ([bead("a", defer_until="2999-01-01T00:00:00Z"), bead("b", "parent-child a")], ("backlog",)),
        ([bead("a", status="pinned"), bead("b", "blocks a")], ("todo",)),
        ([bead("a", pinned=True), bead("b", "blocks a")], ("todo", "beads:a")),
        ([bead("a", kind="milestone"), bead("b", "blocks a")], ("todo", "beads:a")),
        ([bead("x"), bead("a", "blocks x", kind="milestone"), bead("b", "blocks a")], ("todo", "a")),
        ([bead("x"), bead("a", "blocks x", pinned=True), bead("b", "parent-child a")], ("todo", "x")),
        ([bead("a", kind="gate"), bead("b", "parent-child a")], ("todo",)),
        ([bead("b"), bead("e", "parent-child b", kind="event", status="closed")], ("todo",)),
        ([bead("b"), bead("g", "parent-child b", kind="gate")], ("todo",)),
        (
            [*FAMILY, bead("p", "blocks x", kind="epic"), bead("b", "parent-child a", "parent-child p")],
            ("todo", "x"),
        ),
        ([bead("a"), bead("b", "tracks a", "until a", "discovered-from a", "supersedes a")], ("todo",)),
    ],
)
def test_each_edge_of_beads(workdir, beads, expected):
    workdir.load("issues.jsonl", "".join(beads))
    assert workdir.outline()["b"] == expected
    assert workdir.board.task("b").kind == "change"


@pytest.mark.parametrize("config", ["status.custom: {}", "status:\n  custom: [{}]"])
def test_custom_statuses_of_beads(workdir, config):
    files = {
        "config.yaml": config.format("qa:wip, ice:frozen, live:done, mine:frozen"),
        "issues.jsonl": "".join(bead(name, status=name) for name in ("qa", "ice", "live", "mine")),
    }
    tasks = workdir.load(".beads", files, mapping={"todo": "mine"}).tasks
    assert [task.status for task in tasks] == ["todo", "backlog", "done", "todo"]


@pytest.mark.parametrize("name", [".beads", ".beads/issues.jsonl"])
def test_beads_without_an_export(workdir, name):
    workdir.save(".beads/metadata.json", "{}")
    with pytest.raises(LanesError, match=r"bd export -o \S+/\.beads/issues\.jsonl$"):
        workdir.load(name)


LIB = issue(1, repository="other/lib")


@pytest.mark.parametrize(
    ("fields", "blockers"),
    [
        ({"blockedBy": nodes(LIB, issue(2))}, ("other/lib#1", "2")),
        ({"blockedBy": nodes(LIB, issue(2)), "url": None}, ("other/lib#1", "2")),
        ({"blockedBy": nodes(LIB | {"state": "CLOSED"}), "body": "Depends on #1, other/lib#1"}, ("1",)),
        ({"blockedBy": nodes(issue(2), hidden=1)}, ("2", "unlisted-blockers")),
        ({"issue_dependencies_summary": {"blocked_by": 1}}, ("unlisted-blockers",)),
        ({"body": "Depends on Other/Lib#1, Me/App#2 and GH-1"}, ("other/lib#1", "2", "1")),
        ({"body": f"Blocked by {LIB['url']}#issuecomment-2. See #1."}, ("other/lib#1",)),
        ({"body": f"Depends on [#1]({LIB['url']}) and <{issue(2)['url']}>"}, ("other/lib#1", "2")),
        ({"body": "## Dependencies\n- wp/blocks#1\n- #2, which blocks #1"}, ("wp/blocks#1", "2")),
        ({"body": "Depends on `other/lib#1`"}, ("other/lib#1",)),
        ({"body": "Blocked by github.com/other/lib/issues/1"}, ("other/lib#1",)),
        ({"body": "Depends on #1 in other/lib, and #2 in Me/App."}, ("other/lib#1", "2")),
        ({"body": "## Dependencies\n- #1-#2 in `wp/blocks`."}, ("wp/blocks#1", "wp/blocks#2")),
        ({"body": "Depends on #1 in src/api and #2 in web/ui/forms"}, ("1", "2")),
        ({"body": f'Depends on #2, [#1]({LIB["url"]} "A title")'}, ("2", "other/lib#1")),
        ({"body": f"Depends on #2, [#1](<{LIB['url']}>)"}, ("2", "other/lib#1")),
        ({"body": "Depends on [#1](/other/lib/issues/1), [#2](../../../issues/2)"}, ("other/lib#1", "2")),
        ({"body": f'Depends on #2, <a href="{LIB["url"]}">#1</a>'}, ("2", "other/lib#1")),
        ({"body": f"Depends on [#1][Lib], [#2]\n\n[lib]: {LIB['url']}"}, ("other/lib#1", "2")),
        ({"body": f"Depends on [#1]\n\n[#1]: {LIB['url']}"}, ("other/lib#1",)),
        ({"body": f"Like {LIB['url']} and other/lib#2"}, ()),
        ({"parent": LIB, "blocking": nodes(LIB)}, ()),
    ],
)
def test_a_link_to_another_repository_is_not_a_local_number(workdir, fields, blockers):
    others = [issue(number, url=fields.get("url", issue(number)["url"])) for number in (2, 1)]
    workdir.load("issues.json", json.dumps([issue(3, **fields), *others]))
    assert workdir.outline() == {"1": ("todo",), "2": ("todo",), "3": ("todo", *blockers)}


def test_a_parent_waits_for_sub_issues_outside_the_list_and_its_children_do_not(workdir):
    def load(state):
        children = nodes(issue(2), LIB | {"state": state}, issue(9, state))
        rest = issue(4, parent_issue_url="https://api.github.com/repos/me/app/issues/3")
        workdir.load("issues.json", json.dumps([rest, issue(3, subIssues=children), issue(2), issue(1)]))
        assert for_agents(workdir) == {"1", "2", "4"}
        assert workdir.outline()["2"] == ("todo",)
        return workdir.outline()["3"]

    assert load("OPEN") == ("todo", "2", "4", "other/lib#1", "9")
    assert load("CLOSED") == ("todo", "2", "4")


def test_a_list_of_several_repositories(workdir):
    issues = [issue(1), LIB, issue(2, repository="other/lib", body="Depends on #1")]
    first, second, last = workdir.load("issues.json", json.dumps(issues)).tasks
    assert (first.title, second.title, last.blocked_by) == ("me/app 1", "other/lib 1", (second.id,))


@pytest.mark.parametrize("count", [29, 30, 31])
def test_a_list_of_thirty_may_be_cut(workdir, count):
    imported = workdir.load("issues.json", json.dumps([issue(n + 1) for n in range(count)]))
    assert ["--limit" in each for each in imported.warnings] == [True] * (count == 30)


def test_the_documented_command_asks_for_every_link(workdir):
    page = (Path(__file__).parents[3] / "docs/importing.md").read_text()
    asked = re.search(r"gh issue list .*--json (\S+)", page)[1].split(",")
    issues = [
        issue(1, subIssues=nodes(issue(2))),
        issue(2, blockedBy=nodes(issue(3))),
        issue(3, parent=issue(1)),
    ]
    workdir.load("issues.json", json.dumps([{k: each[k] for k in asked if k in each} for each in issues]))
    assert workdir.outline() == {"1": ("todo", "2", "3"), "2": ("todo", "3"), "3": ("todo",)}


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (json.dumps([issue(1, "CLOSED")]), json.dumps([issue(1)])),
        (json.dumps([issue(1)]), json.dumps([issue(1, stateReason="REOPENED")])),
        (bead("1", updated_at="Monday"), bead("1", updated_at="Friday")),
    ],
    ids=["seen closed", "never seen closed", "beads"],
)
def test_a_reopened_issue_is_named_until_it_is_redone(workdir, first, again):
    workdir.load("issues", first)
    workdir.finish("1")
    assert workdir.load("issues").warnings == []
    for _ in range(2):
        [warning] = workdir.load("issues", again).warnings
        assert "`lanes task mark todo --id 1 --response WHY`" in warning
    assert workdir.outline() == {"1": ("done",)}
    edits.mark(workdir.board, "1", Status.TODO, "again")
    assert workdir.load("issues").warnings == []
    workdir.finish("1")
    assert workdir.load("issues").warnings == []


def page(number, status, more=""):
    return f"---\nid: TASK-{number}\ntitle: Thing {number}\nstatus: {status}\n{more}\n---\n"


OURS, STALE = "statuses: [Queued, Live]\n", "statuses: [Live, Queued]\n"
CUSTOM = {"backlog.config.yml": f'backlog_directory: "./docs/work/"\n{OURS}'}


@pytest.mark.parametrize(
    ("folder", "files", "name"),
    [
        *(
            ("docs/work", CUSTOM, name)
            for name in (".", "docs/work", "docs/work/tasks", "backlog.config.yml")
        ),
        ("a b", {"backlog.config.yml": f"backlogDirectory: a b\n{OURS}", "backlog/tasks/x.md": ""}, "."),
        ("backlog", {"backlog.config.yml": f"backlog_directory: ../out\n{OURS}"}, "."),
        (
            "backlog",
            {"backlog.config.yml": f"project_name: P\n{OURS}", "backlog/config.yml": STALE},
            "backlog",
        ),
        ("backlog", {"backlog.config.yml": STALE, "backlog/config.yml": OURS}, "backlog"),
        (".backlog", {".backlog/config.yaml": OURS, "backlog/tasks/x.md": ""}, "."),
        (
            "sub/backlog",
            {"backlog.config.yml": f"project_name: P\n{STALE}", "sub/backlog/config.yml": OURS},
            "sub",
        ),
    ],
)
def test_where_backlog_md_keeps_its_folder_and_statuses(workdir, folder, files, name):
    workdir.save(".", files | {f"{folder}/tasks": {"1.md": page(1, "Live"), "2.md": page(2, "Queued")}})
    assert workdir.load(name).source == folder
    assert workdir.outline() == {"TASK-1": ("done",), "TASK-2": ("todo",)}
    assert workdir.finish("TASK-2") == []
    assert workdir.text(f"{folder}/tasks/2.md") == page(2, "Live")


def test_backlog_md_priorities_mapped_statuses_and_drafts(workdir):
    files = {
        "config.yml": "statuses: [Ideas, Queued, Live]\npriorities: [Must, Should, Could]\n",
        "tasks/1.md": page(1, "Ideas", "priority: could"),
        "tasks/2.md": page(2, "Queued", "priority: must\ndependencies: [DRAFT-1]"),
    }
    tasks = workdir.load("backlog", files, mapping={"backlog": "Ideas"}).tasks
    assert [task.priority for task in tasks] == [3, 1]
    assert workdir.outline() == {"TASK-1": ("backlog",), "TASK-2": ("todo", "DRAFT-1")}


def test_a_trimmed_export_in_the_folder_of_beads_is_still_read_as_beads(workdir):
    assert (
        workdir.load(".beads/issues.jsonl", '{"id": "bd-1", "title": "Bead", "status": "open"}\n').format
        == "beads"
    )
