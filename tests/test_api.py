"""The Python interface."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from msgspec.structs import replace

import lanes
from lanes.model.overview import Overview


@pytest.fixture
def board(project):
    project.agent('touch "$LANES_TASK_ID"; echo Made it.')
    with patch.dict(os.environ, project.env, clear=True):
        yield lanes.open_board(project.path)


def test_a_listener_feeds_the_run_and_the_recorded_events_are_those_it_heard(project, board, capfd):
    first = board.add("Make a file", checks=["test -f make-a-file"])
    heard = []

    def listen(event):
        heard.append(event)
        if isinstance(event, lanes.events.RunStarted):
            board.add(id="second", body="And another", blocked_by=[first.id])

    finished = board.run(lanes=2, check=["test -f README"], output_dir=project.root / "out", on_event=listen)

    assert (finished.stop_reason, finished.exit_code) == (lanes.StopReason.DRAINED, 0)
    assert project.landed() == [task.id for task in board.tasks(lanes.Status.DONE)] == [first.id, "second"]
    assert board.task("second").response.strip() == "Made it."
    assert [attempt.landed_commit for attempt in board.attempts("second")] == [
        project.git("rev-parse", "main")
    ]
    assert list(board.events()) == heard
    assert (project.root / "out" / heard[0].run_id).is_dir()
    assert capfd.readouterr() == ("", "")


def test_a_listener_that_raises_stops_the_run_and_loses_no_work(project, board):
    project.write({"tasks.jsonl": '{"id": "a", "title": "A"}\n{"id": "b", "title": "B"}\n'})
    assert [task.id for task in board.import_file(project.path / "tasks.jsonl")] == ["a", "b"]

    with pytest.raises(ZeroDivisionError):
        board.run(lanes=1, on_event=lambda event: isinstance(event, lanes.events.AttemptStarted) and 1 / 0)

    assert project.statuses() == {"a": "done", "b": "todo"}


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda board: board.add("A", checks="make test"), "`checks`"),
        (lambda board: board.add("A", priority=9), "`priority`"),
        (lambda board: board.add("A", blocked_by=["b"]), "no such task"),
        (lambda board: board.add(), "title"),
        (lambda board: board.run(ids=[]), "one or more"),
        (lambda board: board.run(repair=1), "repairs"),
        (lambda board: board.events(), "no run here yet"),
        (lambda board: lanes.open_board("/"), "not in a git repository"),
    ],
)
def test_a_mistake_is_a_lanes_error_and_changes_nothing(board, mistake, complaint):
    with pytest.raises(lanes.LanesError, match=complaint):
        mistake(board)
    assert board.tasks() == []


def test_the_example_in_the_docs_runs(project):
    project.agent('touch "$LANES_TASK_ID.sql"')
    example = re.search(
        r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/reference/api.md").read_text(), re.S
    )[1]
    said = subprocess.check_output(
        [sys.executable, "-c", example], cwd=project.path, env=project.env, text=True
    )
    assert said.endswith("drained\n")
    assert project.landed() == ["schema", "seed"]


def test_every_public_name_exists():
    assert [name for name in lanes.__all__ if not hasattr(lanes, name)] == []


def test_tasks_are_edited_retried_and_cancelled(project, board):
    board.add("A", id="a", checks=["false"], agent="script")
    board.add("B", id="b", checks=["false"])
    board.add("C", id="c", blocked_by=["a"])
    assert board.status() is None
    board.run(repairs=0)
    status = board.status()
    assert (status.exit_code, set(status.parked)) == (2, {"a", "b"})
    assert status.rerun.command == "lanes run --repairs 0 --target main"

    edited = board.edit("a", checks=["test -f a", "test -f a"], agent=None, kind="change")
    assert (edited.status, edited.checks, edited.agent) == (lanes.Status.TODO, ("test -f a",), None)
    assert [(task.id, task.note) for task in board.retry(parked=True, note="Again")] == [("b", "Again")]
    assert board.cancel("b", "Not wanted").reason == "Not wanted"
    board.run()

    assert project.statuses() == {"a": "done", "b": "cancelled", "c": "done", "needs-attention": "backlog"}
    now = {name: getattr(board.status(), name) for name in Overview.__struct_fields__}
    assert board.status(status.run_id) == replace(status, **now) != board.status()
    assert (status.review_count, now["review_count"]) == (2, 0)
    project.lanes("task", "verify")


def test_a_revert_meets_the_last_runs_checks_unless_it_is_given_others(project, board, capfd):
    board.add("A", id="a")
    board.add("B", id="b", blocked_by=["a"])
    board.run(check=["test ! -f b || test -f a"])

    refused = board.revert("a")
    assert (refused.task.status, refused.exit_code) == (lanes.Status.PARKED, 2)
    assert [task.id for task in refused.dependents] == ["b"]
    landed = board.revert("a", check=["true"])

    assert (landed.task.commit, landed.exit_code) == (project.git("rev-parse", "main"), 0)
    assert board.task("a").status is lanes.Status.CANCELLED
    assert capfd.readouterr() == ("", "")


def test_a_listener_steers_the_run_but_cannot_wait_for_a_revert(board):
    board.add("A", id="a")
    adjustments = []

    def listen(event):
        if isinstance(event, lanes.events.RunStarted):
            board.pause()
            board.resize(2)
        elif isinstance(event, lanes.events.RunAdjusted) and event.lanes == 2:
            adjustments.append(event.paused)
            board.resume()
        elif isinstance(event, lanes.events.TaskChanged) and event.status is lanes.Status.DONE:
            board.revert("a")

    with pytest.raises(lanes.LanesError, match="another thread"):
        board.run(lanes=1, on_event=listen)
    assert adjustments[0] is True
    assert [(task.id, task.status) for task in board.tasks()] == [("a", lanes.Status.DONE)]


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda board: board.edit("a"), "Nothing to change"),
        (lambda board: board.edit("a", commit="abc"), "`commit` is not a field"),
        (lambda board: board.edit("a", status=lanes.Status.DONE), "backlog or todo"),
        (lambda board: board.edit("a", tags="one"), "`tags`"),
        (lambda board: board.edit("a", scope=["!"]), "as in .gitignore"),
        (lambda board: board.edit("a", scope=["[z-a]"]), "bad character range"),
        (lambda board: board.add("B", scope=[""]), "`scope` has an empty entry"),
        (lambda board: board.add("B", blocked_by=[""]), "`blocked_by` has an empty entry"),
        (lambda board: board.edit("a", checks=[""]), "`checks` has an empty entry"),
        (lambda board: board.edit("a", blocked_by=["a"]), "cycle"),
        (lambda board: board.edit(board.task("a"), title="B"), "`task_id`"),
        (lambda board: board.retry(), "Name a task"),
        (lambda board: board.retry(["a"]), "`task_ids`"),
        (lambda board: board.retry("a", "nope"), "no task nope"),
        (lambda board: board.retry("a", note=1), "`note`"),
        (lambda board: board.cancel("a", reason=1), "`reason`"),
        (lambda board: board.revert("a"), "not done"),
        (lambda board: board.revert("a", chek=["true"]), "Did you mean `check`"),
        (lambda board: board.status("nope"), "no run nope"),
        (lambda board: board.status(1), "`run`"),
        (lambda board: board.resize(0), "from 1 to"),
        (lambda board: board.pause(), "No run is going on"),
    ],
)
def test_a_bad_argument_is_named_and_leaves_the_task_alone(board, mistake, complaint):
    task = board.add("A", id="a", status=lanes.Status.BACKLOG)
    with pytest.raises(lanes.LanesError, match=complaint):
        mistake(board)
    assert board.tasks() == [task]


def test_an_agent_has_no_more_power_through_python_than_through_the_commands(project):
    calls = "stop() pause() resume() resize(1) run() edit('b',title='x') retry('b') cancel('b') revert('b')"
    script = f"""
import lanes
board = lanes.open_board()
for call in {calls.split()}:
    try:
        eval("board." + call)
    except lanes.LanesError as error:
        print(error)
board.add("Later", id="later", checks=["true"])
"""
    (project.scratch / "agent.py").write_text(script)
    project.agent("touch $LANES_TASK_ID; [ $LANES_TASK_ID = b ] || python $SCRATCH/agent.py > $SCRATCH/said")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})

    assert project.json("run")["stop_reason"] == "drained"

    assert ["lane" in line for line in project.lines("said")] == [True] * len(calls.split())
    assert project.statuses() == {"a": "done", "b": "done", "later": "backlog"}
    assert project.tasks()["later"]["checks"] == []
