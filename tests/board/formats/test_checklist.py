"""What people write around a checklist's boxes: fields, dependencies, and marks for later."""

import pytest

from lanes.board import graph
from lanes.model.errors import LanesError

ABOVE = """\
# Plan

## Phase 1: Storage
- [ ] #12 Add the schema
  - id: db
- [ ] **1.2** Read, parse and check the settings
- [ ] Task C: Redirect after login

## Phase 2: Web
"""
SCHEMA, SETTINGS, REDIRECT = "db", "1-2-read-parse-and-check-the", "task-c-redirect-after-login"


def last_task(workdir, item, above=ABOVE, **options):
    imported = workdir.load("TODO.md", f"{above}- [ ] Serve it{item}\n", independent=True, **options)
    return imported.tasks[-1], " ".join(imported.warnings)


@pytest.mark.parametrize(
    ("item", "blockers"),
    [
        ("\n  - depends on: db", [SCHEMA]),
        ("\n  - depends on: Add the schema", [SCHEMA]),
        ("\n    * **Depends On:** `ADD THE SCHEMA`.", [SCHEMA]),
        ("\n\t+ **Blocked by**: #12", [SCHEMA]),
        ("\n  - _after: db_", [SCHEMA]),
        ("\n  - After Add the schema is merged", [SCHEMA]),
        ("\n  depends on: db", [SCHEMA]),
        ("\n\n  Depends on [db](#db) and 1.2.", [SCHEMA, SETTINGS]),
        ("\n  - Dependencies:\n    - db\n    - Task 1.2", [SCHEMA, SETTINGS]),
        ("\n  - size: S | depends on: db 1.2", [SCHEMA, SETTINGS]),
        ("\n  - needs: Read, parse and check the settings, db", [SETTINGS, SCHEMA]),
        ("\n  - requires: Redirect after login (for the cookie) — it must be first", [REDIRECT]),
        ("\n  - depends on: #12\u20131.2", [SCHEMA, SETTINGS]),
        ("\n  - depends on: Phase 1", [SCHEMA, SETTINGS, REDIRECT]),
        ("\n  - depends on: all of the above", [SCHEMA, SETTINGS, REDIRECT]),
        (" (after the previous task)", [REDIRECT]),
        (" (needs #12)", [SCHEMA]),
        (" (NEEDS #12; it is small)", [SCHEMA]),
        (" blocked-by:db", [SCHEMA]),
        (" blocked-by:#12,1.2 ~3h logged:2026-01-15", [SCHEMA, SETTINGS]),
        (" after #12 and Task C", [SCHEMA, REDIRECT]),
        (' after "Add the schema"', [SCHEMA]),
        (", once add-the-schema is done", [SCHEMA]),
        (" (can't start until #12 is done)", [SCHEMA]),
        (" (not before #12)", [SCHEMA]),
        (" @depends(Add the schema)", [SCHEMA]),
        (" (do #12 first)", [SCHEMA]),
        (" (needs #12 and depends on 1.2)", [SCHEMA, SETTINGS]),
        ("\n  - ~~depends on: db~~", []),
        (" when 12 is pressed", []),
        ("\n  - depends on: none (it can start now)", []),
        ("\n  - Depends on: \u2014", []),
        (", which does not depend on #12", []),
        (" after 12 retries", []),
        (" after login", []),
        (" with `--after #12`", []),
        (" and update the dependencies", []),
        ("\n  ```yaml\n  depends_on: db\n  ```", []),
        ("\n  - See #12", []),
    ],
)
def test_a_dependency_in_the_usual_words(workdir, item, blockers):
    task, warnings = last_task(workdir, item)
    assert (list(task.blocked_by), warnings) == (blockers, "")


@pytest.mark.parametrize(
    ("item", "shown"),
    [
        ("\n  - depends on: the audit", "depends on the audit"),
        ("\n  - depends on: db, the audit", "depends on the audit"),
        ("\n  - depends on: no-js", "no-js"),
        (" (after Storage 1.2)", "Storage 1.2"),
        ("\n## Dependencies\n```mermaid\ngraph TD\nA-->B\n```", "line 11 (Dependencies)"),
        (" (needs #99)", "needs #99"),
        (" after task 7", "after task 7"),
        (" \u2014 blocked on legal", "blocked on legal"),
        (" once the audit lands", "once the audit"),
        ("\n\nOrder: #12 -> 1.2", "#12 -> 1.2"),
        ("\n\n| Task | Depends on |\n|---|---|\n| 1.2 | #12 |", "| Task | Depends on |"),
    ],
)
def test_a_remark_that_is_not_understood_is_named_and_holds_nothing_back(workdir, item, shown):
    task, warnings = last_task(workdir, item)
    assert "not understood" in warnings
    assert shown in warnings
    assert set(task.blocked_by) <= {SCHEMA}


def test_a_part_of_a_title_is_taken_with_a_warning_only_if_one_earlier_item_has_it(workdir):
    task, warnings = last_task(workdir, " (after the settings)")
    assert task.blocked_by == (SETTINGS,)
    assert '"the settings" on line 10 is line 6' in warnings
    for text in (
        "- [ ] A (needs auth)\n- [ ] Add auth\n",
        "- [ ] Add auth\n- [ ] Test auth\n- [ ] A (needs auth)\n",
    ):
        imported = workdir.load("other.md", text, independent=True)
        assert (imported.dependencies, "not understood" in imported.warnings[0]) == (0, True)


def test_sections_sentences_and_reverse_remarks(workdir):
    text = (
        "## Phase 1\n1. [ ] One\n2. [ ] Two\n   - blocks: Five\n"
        "## Phase 2 (after Phase 1)\n3. [ ] Three\n"
        "## Docs\n> **Depends on:** phase 2\n\n4. [ ] Four\n"
        "## Rest\n5. [ ] Five\n6. [ ] Six\n   - [ ] Half\n   - [ ] (Depends on 1)\n"
        "## Dependencies\n- Task 5 depends on Task 1\n"
    )
    assert workdir.load("TODO.md", text, independent=True).warnings == []
    outline = workdir.outline()
    assert [outline[name][1:] for name in ("three", "four", "five", "half")] == [
        ("one", "two"),
        ("three",),
        ("two", "one"),
        ("one",),
    ]
    assert workdir.board.task("depends-on-1").kind == "container"


@pytest.mark.parametrize("label", ["Task {}:", "T{}"])
@pytest.mark.parametrize(
    "prose",
    [
        "Task 2 depends on Task 1, and Task 3 depends on Task 2.",
        "Task 2 depends on Task 1; Task 3 depends on\nTask 2.",
        "- Task 2 depends on Task 1\n- Task 2 blocks Task 3",
    ],
)
def test_each_statement_has_its_own_subject(workdir, label, prose):
    items = "".join(f"- [ ] {label.format(n)} Job\n" for n in (1, 2, 3))
    prose = prose.replace("Task ", "T") if label == "T{}" else prose
    imported = workdir.load("TODO.md", f"{items}\n{prose}\n", independent=True)
    one, two, _ = imported.tasks
    assert ([task.blocked_by for task in imported.tasks], imported.warnings) == (
        [(), (one.id,), (two.id,)],
        [],
    )


def test_a_list_of_blockers_under_a_heading(workdir):
    text = "## A\n- [ ] One\n## B\n- [ ] Two\n## C\n**Depends on:**\n- A\n- B\n\n- [ ] Three\n"
    assert workdir.load("TODO.md", text, independent=True).tasks[-1].blocked_by == ("one", "two")


def test_words_that_happen_to_be_a_later_title_reorder_nothing_and_stay_in_the_text(workdir):
    text = "- [ ] Redirect after user login\n  - needs tests\n  - Requires: a flag\n"
    text += "- [ ] Tests\n- [ ] User login\n"
    first = workdir.load("TODO.md", text, independent=True).tasks[0]
    assert (first.blocked_by, first.body) == ((), "- needs tests\n- Requires: a flag")


def test_subtasks_get_their_parents_fields(workdir):
    text = "- [ ] Epic\n  - lock: db\n  - scope: docs/\n  - [ ] A\n    - lock: web\n    - [ ] B\n"
    last = workdir.load("TODO.md", text).tasks[-1]
    assert (last.locks, last.scope) == (("web", "db"), ("docs/",))


def test_a_title_that_two_sections_have_means_the_nearer_one(workdir):
    part = "## {}\n- [ ] Add tests\n- [ ] Release\n  - depends on: Add tests\n"
    tasks = workdir.load("TODO.md", part.format("API") + part.format("Web"), independent=True).tasks
    assert [task.blocked_by for task in tasks] == [(), (tasks[0].id,), (), (tasks[2].id,)]


def test_a_stated_blocker_outranks_file_order_which_otherwise_stays(workdir):
    workdir.load("TODO.md", "- [ ] A\n  - depends on: B\n- [ ] B\n- [ ] C\n")
    assert workdir.outline() == {"a": ("todo", "b"), "b": ("todo",), "c": ("todo", "a", "b")}


@pytest.mark.parametrize("title", ["Serve it", "T1 Serve it"])
def test_sub_bullets_set_fields_and_leave_the_text(workdir, title):
    text = (
        f"## Web\n- [ ] {title}\n  - Use the cache\n  - **Scope:** `src/api/`, tests/*.py docs/{{a,b}}.md\n"
        "  - LOCK: test database\n  - size: small, priority: P0\n  - agent: codex\n  - tags: api, #fast\n"
        "  - Fields:\n    - size: int\n  - check: `make api`\n"
    )
    imported = workdir.load("TODO.md", text)
    (task,) = imported.tasks
    assert (task.scope, task.locks) == (("src/api/", "tests/*.py", "docs/{a,b}.md"), ("test database",))
    assert (task.size, task.priority, task.agent, task.tags[-2:]) == ("S", 0, "codex", ("api", "fast"))
    assert (
        "- Use the cache\n- LOCK: test database\n- Fields:\n  - size: int\n- check: `make api`" in task.body
    )
    assert task.checks == ()
    assert "--map checks=check" in imported.warnings[0]
    mapped = workdir.load("TODO.md", mapping={"checks": "check"})
    assert (mapped.tasks[0].checks, mapped.warnings) == (("make api",), [])


@pytest.mark.parametrize(
    "line",
    [
        "scope: the parser only",
        "Scope: Small",
        "Scope: frontend/backend",
        "Scope: Node.js",
        "id: uuid",
        "Agent: Mozilla",
        "size: about 200 lines",
        "id: a new UUID",
        "priority: ask Ops",
    ],
)
def test_a_value_that_fits_no_field_stays_text(workdir, line):
    task, warnings = last_task(workdir, f"\n  - {line}", above="")
    assert (task.id, task.scope, task.size, task.priority) == ("serve-it", (), None, 2)
    assert line in task.body
    assert "only count as text: line 1" in warnings


def test_a_bare_word_is_a_scope_if_there_is_such_a_file(workdir):
    workdir.save("Makefile", "")
    assert last_task(workdir, "\n  - scope: Makefile")[0].scope == ("Makefile",)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("- [ ] Rotate the keys (manual)", "backlog"),
        ("- [ ] [MANUAL] Rotate the keys", "backlog"),
        ("- [ ] **Manual:** rotate the keys", "backlog"),
        ("- [ ] Rotate the keys #someday", "backlog"),
        ("- [ ] Rotate the keys \u2014 by hand", "backlog"),
        ("- [ ] Rotate the keys\n  - manual: yes", "backlog"),
        ("- [ ] Rotate the keys\n  - agent: human", "backlog"),
        ("- [ ] Keys (manual, needs access)\n  - [ ] Rotate", "backlog"),
        ("## Someday / Maybe\n### Web\n- [ ] Rotate", "backlog"),
        ("# Now\n- [ ] A\n# \U0001f4a1 Future ideas\n- [ ] Rotate", "backlog"),
        ("## Phase 4: Later\n- [ ] Rotate", "backlog"),
        ("**Someday**\n\n- [ ] Rotate", "backlog"),
        ("- Someday\n  - [ ] Rotate", "backlog"),
        ("- [ ] Rotate **MANUAL**", "backlog"),
        ("- [ ] **MANUAL** rotate", "backlog"),
        ("- [ ] Rotate\n  - (manual) it needs access", "backlog"),
        ("- Someday\n  - [ ] A\n- [ ] Rotate", "todo"),
        ("- [ ] Add both modes (manual, automatic)", "todo"),
        ("- [ ] Parse `(manual)`", "todo"),
        ("- [ ] Add columns\n  - Backlog\n  - Manual", "todo"),
        ("## Someday\n- [ ] T1 Rotate", "backlog"),
        ("## Someday\n- [x] Rotate", "done"),
        ("## Someday\n- [ ] A\n## Now\n- [ ] Rotate", "todo"),
        ("# Backlog\n- [ ] Rotate", "todo"),
        ("## Backlog view\n- [ ] Rotate", "todo"),
        ("## User manual\n- [ ] Write the manual", "todo"),
        ("- [ ] Add a (manual) mode to [manual](docs/manual.md)", "todo"),
        ("- [ ] Rotate the keys\n  - manual: no", "todo"),
    ],
)
def test_what_is_for_a_person_or_for_later_goes_to_the_backlog(workdir, text, status):
    imported = workdir.load("TODO.md", f"{text}\n")
    assert (imported.tasks[-1].status, imported.tasks[-1].agent) == (status, None)


def test_the_backlog_holds_nothing_back_and_keeps_its_order_when_it_is_included(project):
    project.agent('echo "$LANES_TASK_ID" >> order')
    project.commit({"TODO.md": "- [ ] A (manual)\n- [ ] B\n## Someday\n- [ ] C\n- [ ] D\n"})
    assert "--include-backlog: a-manual, c, d" in project.lanes("run", "TODO.md").stdout
    project.lanes("run", "TODO.md", "--include-backlog")
    assert (project.path / "order").read_text().split() == ["b", "a-manual", "c", "d"]


def test_too_many_stated_blockers_are_refused(workdir, monkeypatch):
    monkeypatch.setattr("lanes.board.limits.DEPENDENCIES", 100)
    with pytest.raises(LanesError, match="limit of 100 blockers"):
        workdir.load("TODO.md", "".join(f"- [ ] Job {n} (after all above)\n" for n in range(20)))
    assert graph.ready(workdir.board.tasks()) == []


def test_a_run_on_one_lane_says_so_with_the_ways_out(project):
    project.agent("touch $LANES_TASK_ID")
    project.commit({"TODO.md": "- [ ] A\n- [ ] B\n- [ ] C\n  - depends on: A\n"})
    for flag, is_said in (("-j2", True), ("-j1", False), ("--independent", False)):
        assert ("one lane" in project.lanes("plan", "TODO.md", flag).stderr) is is_said
    project.lanes("import", "TODO.md", "--independent")
    assert "was last read with --independent" in project.lanes("import", "TODO.md").stderr
    said = project.lanes("run", "-j", "8").stdout
    assert "TODO.md keeps this run on one lane of 8: its 3 open tasks" in said
    assert "With --independent" in said
    assert f"lanes plan {project.path}/TODO.md --infer" in said
