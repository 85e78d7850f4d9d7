"""What each format means, and the dialects in which real files come."""

import json

import pytest

from lanes.board import graph
from lanes.board.formats.catalog import FORMATS
from lanes.model.errors import LanesError
from tests.board.writers import ROWS, WRITERS


def ready(workdir):
    return [task.id for task in graph.ready(workdir.board.tasks())]


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("named", [True, False])
def test_a_format_is_recognised_from_its_content(workdir, format_name, named):
    name, write = WRITERS[format_name]
    imported = workdir.load(name if named else "board", write(ROWS))
    first, second, third = imported.tasks
    assert (imported.format, imported.warnings) == (format_name, [])
    assert [task.status for task in imported.tasks] == ["done", "todo", "todo"]
    assert "Créer le schéma" in first.label
    assert second.id in third.blocked_by
    assert ready(workdir) == [second.id]


def test_a_checklist_runs_in_file_order_and_a_parent_is_a_container(workdir):
    imported = workdir.load(
        "plan.md",
        "# Plan\n## High priority\n- [ ] One\n  wrapped\n\n  More on it.\n"
        "- [ ] Two\n  - [x] Left\n  - [ ] Right\n"
        "## Low priority\n- [~] Skipped\n- [ ] Last\n- A note\n",
    )
    assert workdir.outline() == {
        "one-wrapped": ("todo",),
        "two": ("todo", "left", "right"),
        "left": ("done",),
        "right": ("todo", "one-wrapped"),
        "skipped": ("cancelled",),
        "last": ("todo", "right"),
    }
    tasks = {task.id: task for task in imported.tasks}
    assert tasks["two"].kind == "container"
    assert "Two" in tasks["right"].body
    assert "More on it." in tasks["one-wrapped"].body
    assert (tasks["right"].priority, tasks["last"].priority) == (1, 3)
    assert "file order" in imported.order


def test_independent_drops_only_the_implied_order(workdir):
    text = "- [ ] T1 One\n- [ ] T2 Two\n- [ ] T3 Three, depends on T1\n"
    assert workdir.load("tasks.md", text, independent=True).order is None
    assert workdir.outline() == {"T1": ("todo",), "T2": ("todo",), "T3": ("todo", "T1")}


def test_a_checkbox_in_code_or_a_comment_is_no_task(workdir):
    text = "- [ ] Real\n\n```\n# Not a heading\n- [ ] Fenced\n```\n\n<!--\n- [ ] Hidden\n-->\n"
    text += "\nType `- [ ] x`.\n"
    imported = workdir.load("plan.md", text + "- [x](https://example.invalid) is a link\n")
    assert [task.title for task in imported.tasks] == ["Real"]
    assert "line 5, line 9" in imported.warnings[0]


def test_spec_kit_phases_parallel_marks_and_ranges(workdir):
    workdir.load(
        "tasks.md",
        "- [P] means parallel\n## Phase 1: Setup\n- [ ] **T001** Start\n"
        "- [ ] T002 [P] Edit src/a.py\n- [ ] T003 [P] Edit src/b.py\n- [ ] T003a [P] Edit src/b.py again\n"
        "## Phase 2: Story (Priority: P1)\n- [ ] T004 [P] [US1] Join them. Depends\n  on T001\u2013T003.\n"
        "  - [ ] A criterion\n",
    )
    assert workdir.outline() == {
        "T001": ("todo",),
        "T002": ("todo", "T001"),
        "T003": ("todo", "T001"),
        "T003a": ("todo", "T002", "T003"),
        "T004": ("todo", "T001", "T002", "T003", "T003a"),
    }
    last = workdir.board.task("T004")
    assert (last.priority, last.tags) == (1, ("US1",))
    assert "A criterion" in last.body


def test_a_stated_blocker_outranks_the_file_order(workdir):
    workdir.load("tasks.md", "- [ ] T1 One (depends on T2)\n- [ ] T2 Two\n- [ ] T3 Three\n")
    assert ready(workdir) == ["T2"]


def test_ralph_stories_run_by_priority_and_keep_their_criteria(workdir):
    stories = [
        {"id": "late", "title": "Late", "priority": 10, "acceptanceCriteria": ["Fast"]},
        {
            "id": "soon",
            "title": "Soon",
            "priority": 9,
            "acceptanceCriteria": [{"text": "Safe", "passes": True}],
        },
    ]
    late, soon = workdir.load("prd.json", json.dumps({"userStories": stories})).tasks
    assert workdir.outline() == {"late": ("todo", "soon"), "soon": ("todo",)}
    assert (late.body, soon.body) == ("## Acceptance criteria\n\n- Fast", "## Acceptance criteria\n\n- Safe")


def test_ralphy_groups_run_together_and_group_zero_alone(workdir):
    groups = {"a": 1, "b": 0, "c": 1, "d": 0}
    text = "".join(f"- name: {name}\n  details: How\n  parallel_group: {n}\n" for name, n in groups.items())
    assert workdir.load("tasks.yaml", "tasks:\n" + text).tasks[0].body == "How"
    assert workdir.outline() == {"a": ("todo",), "b": ("todo", "a", "c"), "c": ("todo",), "d": ("todo", "b")}


def test_task_master_subtasks_inherit_and_name_siblings(workdir):
    subtasks = [{"id": 1.0, "title": "A"}, {"id": 2, "title": "B", "dependencies": [1]}]
    tasks = [
        {"id": 1, "title": "Base", "status": "in-progress", "testStrategy": "Run it"},
        {"id": 2, "title": "Parent", "priority": "high", "dependencies": ["1"], "subtasks": subtasks},
        {"id": 3, "title": "After", "dependencies": ["2.1", 4]},
        {"id": 4, "title": "Dropped", "status": "cancelled"},
    ]
    workdir.load("tasks.json", json.dumps({"tasks": tasks}))
    assert workdir.outline() == {
        "1": ("todo",),
        "2": ("todo", "1", "2.1", "2.2"),
        "2.1": ("todo", "1"),
        "2.2": ("todo", "2.1", "1"),
        "3": ("todo", "2.1"),
        "4": ("cancelled",),
    }
    assert workdir.board.task("2.2").priority == 1
    assert "Run it" in workdir.board.task("1").body


def test_task_master_reads_the_current_tag_and_names_the_others(workdir):
    tags = {name: {"tasks": [{"id": 1, "title": name}]} for name in ("master", "next")}
    imported = workdir.load(
        ".taskmaster", {"tasks/tasks.json": json.dumps(tags), "state.json": '{"currentTag":"next"}'}
    )
    assert [task.title for task in imported.tasks] == ["next"]
    assert imported.warnings[0].endswith("master.")


def test_beads_edges_epics_and_what_is_not_work(workdir):
    def issue(name, edges=None, **more):
        edges = [{"depends_on_id": target, "type": kind} for target, kind in (edges or {}).items()]
        return {"id": name, "title": name, "status": "open", "dependencies": edges} | more

    text = jsonl(
        issue("base", priority=0),
        issue("epic", {"base": "blocks"}, issue_type="epic"),
        issue("child", {"epic": "parent-child", "gone": "blocks", "later": "related"}),
        issue("later", defer_until="2999-01-01T00:00:00Z"),
        issue("rescue", {"base": "conditional-blocks"}),
        issue("gone", status="tombstone"),
        {"_type": "memory", "key": "k"},
    )
    imported = workdir.load(".beads", {"issues.jsonl": text})
    assert workdir.outline() == {
        "base": ("todo",),
        "epic": ("todo", "base", "child"),
        "child": ("todo", "base"),
        "later": ("backlog",),
        "rescue": ("backlog", "base"),
    }
    assert "gone, line 7" in " ".join(imported.warnings)


def test_backlog_md_custom_statuses_renamed_prefixes_and_bad_yaml(workdir):
    def page(fields):
        return f"---\n{fields}\n---\n- [ ] A criterion\n"

    imported = workdir.load(
        "backlog",
        {
            "config.yml": "statuses: [Inbox, Cooking, Served]\n",
            "completed/back-1.md": page("id: BACK-1\ntitle: Old\nstatus: Inbox"),
            "tasks/back-2.md": page("id: BACK-2\ntitle: Eaten\nstatus: served"),
            "tasks/back-3.md": page(
                "id: BACK-3\ntitle: Hot\nassignee: @me\nstatus: Cooking\ndependencies:\n - task-1"
            ),
            "tasks/back-3.1.md": page("id: BACK-3.1\ntitle: Part\nstatus: Inbox\nparent_task_id: '3'"),
            "tasks/README.md": "About",
            "drafts/draft-1.md": page("id: draft-1\ntitle: Idea"),
        },
    )
    assert workdir.outline() == {
        "BACK-1": ("done",),
        "BACK-2": ("done",),
        "BACK-3": ("todo", "BACK-1", "BACK-3.1"),
        "BACK-3.1": ("todo", "BACK-1"),
    }
    assert "drafts" in imported.warnings[0]
    workdir.finish("BACK-3.1")
    assert "status: Served\n" in workdir.text("backlog/tasks/back-3.1.md")


def test_yylo_version_two_with_its_body_tags_and_cold_archive(workdir):
    def page(name, status, body):
        return (
            f"---\nschema_version: 1\nid: {name}\nstatus: {status}\nfeature_tags: [api]\n---\n"
            f"<!-- juno:body:start -->\n{body}\n<!-- juno:body:end -->\n"
            "<!-- juno:response:start -->\nSaid\n<!-- juno:response:end -->\n"
        )

    files = {
        "tasks/aa/Aa1111.md": page("Aa1111", "in_progress", "First"),
        "tasks/bb/Bb2222.md": page("Bb2222", "todo", "Next [blocked_by]Aa1111, Cc3333[/blocked_by]"),
        "archive/2025/pack.ndjson": jsonl({"task": {"id": "Cc3333"}}),
    }
    first, _ = workdir.load(".juno_task", files).tasks
    assert workdir.outline() == {"Aa1111": ("todo",), "Bb2222": ("todo", "Aa1111")}
    assert (first.body, first.tags) == ("First", ("api",))


def test_github_links_prose_and_labels(workdir):
    issues = [
        {"number": 6, "title": "A pull request", "pull_request": {"url": "u"}},
        {"number": 5, "title": "Dropped", "state": "CLOSED", "stateReason": "NOT_PLANNED"},
        {"number": 4, "title": "Prose", "body": "See #5.\n\n## Dependencies\n- #1 through #3\n"},
        {
            "number": 3,
            "title": "Linked",
            "blockedBy": {"nodes": [{"number": 2}, {"number": 9, "state": "CLOSED"}]},
        },
        {"number": 2, "title": "Mention", "body": "Like #1. It no longer depends on #4."},
        {"number": 1, "title": "Urgent", "state": "open", "labels": [{"name": "priority: high"}]},
    ]
    workdir.load("issues.json", json.dumps(issues))
    assert workdir.outline() == {
        "1": ("todo",),
        "2": ("todo",),
        "3": ("todo", "2"),
        "4": ("todo", "1", "2", "3"),
        "5": ("cancelled",),
    }
    assert workdir.board.task("1").priority == 1


def test_jira_links_parents_categories_and_a_total_row(workdir):
    imported = workdir.load(
        "Jira.csv",
        "Summary,Issue key,Issue id,Issue Type,Status,Status Category,Parent,Outward issue link (Blocks),"
        "Labels,Labels\nShop,J-1,101,Epic,Open,To Do,,,,\nCart,J-2,102,Task,Cooking,In Progress,101,J-3,a,b\n"
        "Pay,J-3,103,Task,Open,To Do,999,,,\nOld,J-4,104,Task,Won't Do,Done,,,,\nTotal,,,,,,,,,\n",
    )
    assert workdir.outline() == {
        "J-1": ("todo", "J-2"),
        "J-2": ("todo",),
        "J-3": ("todo", "J-2"),
        "J-4": ("cancelled",),
    }
    assert workdir.board.task("J-2").tags == ("a", "b")
    assert [warning.rpartition(": ")[2] for warning in imported.warnings] == ["line 6.", "J-3."]


@pytest.mark.parametrize(
    ("header", "done", "still_open"),
    [
        ("Resumen,Clave de incidencia,Estado", "Finalizada", "Tareas por hacer"),
        ("Resumo,Chave da item,Categoria do status", "Itens concluídos", "Itens Pendentes"),
        ("Résumé,Clé de ticket,État", "Terminé(e)", "À faire"),
        ("Zusammenfassung,Vorgangsschlüssel:,Status", "Erledigt", "Zu erledigen"),
    ],
)
def test_jira_in_other_languages(workdir, header, done, still_open):
    imported = workdir.load("Jira.csv", f"{header}\nUno,J-1,{done}\nDos,J-2,{still_open}\n")
    assert (imported.format, workdir.outline()) == ("jira-csv", {"J-1": ("done",), "J-2": ("todo",)})


def test_linear_dates_outrank_renamed_statuses(workdir):
    workdir.load(
        "export.csv",
        "ID,Team,Title,Status,Completed,Canceled,Archived\nL-1,T,A,Live,Mon,,\nL-2,T,B,Nope,,Mon,\n"
        "L-3,T,C,Todo,,,Mon\nL-4,T,D,Triage,,,\n",
    )
    assert [each[0] for each in workdir.outline().values()] == ["done", "cancelled", "backlog", "backlog"]


def test_an_unknown_status_is_named_and_can_be_mapped(workdir):
    text = "Tâche,Étape\nUn,Cuit\nDeux,Cru\n"
    columns = {"title": "Tâche", "status": "Étape"}
    assert "Cuit, Cru" in workdir.load("a.csv", text, mapping=columns).warnings[0]
    assert workdir.outline() == {"un": ("backlog",), "deux": ("backlog",)}
    workdir.load("a.csv", mapping=columns | {"done": "cuit", "todo": "cru"})
    assert workdir.outline() == {"un": ("done",), "deux": ("todo",)}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "title,checks\nOne,make test\n"),
        ("a.json", '[{"title": "One", "checks": ["make test"]}]'),
        ("a.json", '{"userStories": [{"title": "One", "checks": ["make test"]}]}'),
        ("a.yaml", "tasks:\n- title: One\n  checks: [make test]\n"),
    ],
)
def test_a_foreign_file_gives_a_command_only_when_it_is_mapped(workdir, name, text):
    imported = workdir.load(name, text)
    assert imported.tasks[0].checks == ()
    assert "--map checks=NAME" in imported.warnings[0]
    assert workdir.load(name, mapping={"checks": "checks"}).tasks[0].checks == ("make test",)
    assert workdir.load(name).tasks[0].checks == ("make test",)
    assert workdir.load(name, mapping={"checks": ""}).tasks[0].checks == ()


def test_a_mapping_that_finds_nothing_is_refused(workdir):
    with pytest.raises(LanesError, match="--map checks=tset"):
        workdir.load("a.csv", "title,test\nOne,true\n", mapping={"checks": "tset"})


def test_a_missing_blocker_or_a_cycle_holds_back_only_its_own_tasks(workdir):
    imported = workdir.load("a.csv", "id,title,blocked by\na,A,b\nb,B,a\nc,C,nope\nd,D,\ne,E,e\n")
    missing, cycle = imported.warnings
    assert missing.endswith("c (by nope).")
    assert cycle.endswith("a, b, e.")
    assert ready(workdir) == ["d"]


def test_nothing_is_dropped_silently(workdir):
    imported = workdir.load("a.csv", "id,title,owner\n1,One,Ada\n2,,Bo\n1,Again,\n")
    assert [task.id for task in imported.tasks] == ["1", "1-2"]
    assert imported.tasks[0].extra == {"fields": {"owner": "Ada"}}
    assert [warning.rpartition(": ")[2] for warning in imported.warnings] == ["line 3.", "1."]
    assert workdir.load("empty.md", "").warnings[0].endswith("holds no tasks.")
