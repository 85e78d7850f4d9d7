"""One prompt over many items, and the flags and files of YYLO's parallel runner, with a scripted agent."""

import csv
import json

import pytest

from lanes.board.items import Items, fan_out
from lanes.model.errors import UsageError
from tests.board.writers import Row, yylo

KEEP_PROMPT = 'cat > "$SCRATCH/$ASSIGNED_TASK_ID"'


def one(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def test_items_as_change_tasks(project):
    project.agent(f'{KEEP_PROMPT}; echo "$A $B $C $1" > "$ASSIGNED_TASK_ID.txt"')
    project.write({"more.env": "C=3\n"})
    flags = ("--items", "auth,shop", "x=1", "--prompt", "Type {{item}} as {{task_id}}", "--parallel", "2")
    flags += ("--env", "A=1", "B=2", "more.env", "-s", "script", "--subagent-args", "'--one arg'", "-i", "1")
    for _ in range(2):
        project.lanes("run", *flags)
    assert sorted(project.landed()) == ["item-001", "item-002", "item-003"]
    assert "Type x=1 as item-003" in project.lines("item-003")
    assert (project.path / "item-001.txt").read_text() == "1 2 3 --one arg\n"


def test_rows_as_response_tasks_with_answers_as_json_and_csv(project):
    project.agent("sed -n 's/^Ask: /=/p' | tail -1")
    project.write({"rows.csv": "name;city\nAda;Paris\nBo;{{task_id}}\n"})
    flags = ("--items-file", "rows.csv", "--kind", "response", "--prompt", "Ask: {{name}} of {{city}}")
    project.lanes("run", *flags, "--max-iterations", "1")
    project.lanes("run", *flags)
    folder = project.path / ".lanes/latest"
    aggregation = json.loads(one(folder, "aggregation_*").read_text())
    assert aggregation["tasks"]["item-002"]["response"] == "=Bo of {{task_id}}"
    assert "=Ada of Paris" in aggregation["merged_extracted"]
    rows = csv.DictReader(one(folder, "answers_*.csv").read_text().splitlines())
    assert [(json.loads(row["item"])["name"], row["answer"]) for row in rows] == [
        ("Ada", "'=Ada of Paris"),
        ("Bo", "'=Bo of {{task_id}}"),
    ]
    assert project.landed() == []
    answers = one(folder, "answers_*.csv").read_text()
    project.lanes("run", *flags)  # with nothing left to do
    assert one(folder, "answers_*.csv").read_text() == answers


def test_a_script_written_for_yylo_finds_its_files_and_fields(project):
    project.agent(
        """echo '{"session_id": "s", "total_cost_usd": 0.5}' > "$LANES_RESULT_FILE"\n"""
        """[ "$ASSIGNED_TASK_ID" = item-003 ] && echo No && exit\n"""
        """printf 'So:\\n```csv\\nid\\n%s\\n```' $ASSIGNED_TASK_ID"""
    )
    project.write({"rows.csv": "n\n1\n2\n3\n"})
    flags = ("--items-file", "rows.csv", "--prompt", "-", "--strict", "--repairs", "0")
    project.lanes("run", *flags, "--output-dir", project.root / "out", stdin="As {{file_format}}", code=2)
    folder = one(project.root / "out", "2*")
    status = json.loads((folder / "parallel_runner_status.json").read_text())
    task = json.loads((folder / "item-001.json").read_text())
    whole = json.loads(one(folder, "aggregation_*.json").read_text())
    for record, fields in (
        (status, "state run_id log_path status_path started_at finished_at exit_code mode pid"),
        (task, "task_id start_time end_time session_id total_cost_usd exit_code wall_time_seconds worker_id"),
        (task, "backend_result extracted_response extraction_error"),
        (task["backend_result"], "type subtype is_error session_id total_cost_usd result"),
        (whole["meta"], "created_at run_id parallelism wall_time_seconds total_cost_usd mode session_name"),
        (whole["session_summary"]["tasks"][0], "task_id session_id total_cost_usd exit_code"),
    ):
        assert set(fields.split()) <= set(record)
    assert (status["state"], task["session_id"], task["exit_code"]) == ("completed", "s", 0)
    assert [whole["meta"][name] for name in ("total_tasks", "succeeded", "failed")] == [3, 2, 1]
    assert whole["session_summary"]["total_cost_usd"] == 1.5
    assert "no ```csv block" in whole["tasks"]["item-003"]["extraction_error"]
    assert (folder / "item-002.csv").read_text() == "id\nitem-002\n"
    assert (
        one(folder, "merged_*.csv").read_text()
        == whole["merged_extracted"] + "\n"
        == "id\nitem-001\nitem-002\n"
    )


def test_kanban_flags_choose_from_yylos_board(project):
    project.agent(f'{KEEP_PROMPT}; echo done > "$ASSIGNED_TASK_ID.txt"')
    rows = [Row(1, "One"), Row(2, "Two", after=(1,)), Row(3, "Three"), Row(4, "Four"), Row(5, "Five")]
    text = yylo(rows).replace("todo", "backlog", 2)  # a chosen task runs from there, and so does its blocker
    project.write({".juno_task/tasks/backlog.ndjson": text, "p.md": "Mind {{item}} and {{task_id}}"})
    project.lanes("run", "--kanban", "Ab0002", "Ab0003", "--prompt-file", "p.md")
    assert sorted(project.landed()) == ["Ab0001", "Ab0002", "Ab0003"]
    assert "Mind Ab0002 and Ab0002" in project.lines("Ab0002")
    project.lanes("run", "--kanban-filter", "--status todo --limit 1")
    assert project.landed()[3:] == ["Ab0004"]
    assert "--sort" in project.lanes("run", "--kanban-filter", "--sort asc", code=64).stderr


@pytest.mark.parametrize(
    ("name", "text", "options", "items"),
    [
        ("a.txt", "one two\n\nthree\n", {}, ["one two", "three"]),
        ("a.txt", "a\nb\nc\nd\n", {"start": 2, "end": 3}, ["b", "c"]),
        ("a.txt", "a\nb\na\n", {"chunk_size": 2}, ['["a", "b"]', '["a"]']),
        ("a.txt", "a\na\n", {}, ["a", "a"]),
        ("a.jsonl", '{"n":1}\n', {}, ['{"n": 1}']),
        ("a.json", '["x", {"n": 1}]', {}, ["x", '{"n": 1}']),
        ("a.tsv", "x\ty\n", {"header": False}, ['["x", "y"]']),
        ("a.csv", "\ufeffLeads\r\n\r\nn,n\r\n1,é\r\n", {}, ['{"n": "1", "n_2": "é"}']),
    ],
)
def test_items_files(workdir, name, text, options, items):
    imported = fan_out(workdir.board, Items(file=workdir.save(name, text), **options), "{{item}}", {})
    assert [task.body for task in imported.tasks] == items


def test_a_workbook_of_items(workdir):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (["name", "age"], ["Ada", 36]):
        book.active.append(row)
    book.save(workdir.path / "a.xlsx")
    (task,) = fan_out(workdir.board, Items(file=workdir.path / "a.xlsx"), "{{name}} is {{age}}", {}).tasks
    assert task.body == "Ada is 36"


def test_a_task_is_known_by_its_prompt_and_item(workdir):
    def ids(prompt, *words):
        return [task.id for task in fan_out(workdir.board, Items(words=words), prompt, {}).tasks]

    assert ids("Do", "a", "b") == ["item-001", "item-002"]
    assert ids("Do", "b", "a", "c") == ["item-002", "item-001", "item-003"]
    first, *_, fourth = ids("Undo", *"abcd")
    assert first.startswith("item-001-")
    assert fourth == first.replace("001", "004", 1)
    assert workdir.board.task("item-001").body == "Do\n\na"


def test_a_placeholder_that_cannot_be_filled_is_refused(workdir):
    file = workdir.save("a.csv", "Company,city\nAcme,Rome\n")
    with pytest.raises(UsageError, match=r"Did you mean \{\{Company\}\}"):
        fan_out(workdir.board, Items(file=file), "{{compnay}} in {{city}}", {})
    with pytest.raises(UsageError, match="--chunk-size"):
        fan_out(workdir.board, Items(file=file, chunk_size=2), "{{city}}", {})
    (task,) = fan_out(workdir.board, Items(file=file), "Put {{ user.name }} on {{city}}", {}).tasks
    assert task.body == "Put {{ user.name }} on Rome"
