"""The Python interface."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

import lanes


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
        r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/api.md").read_text(), re.S
    )[1]
    said = subprocess.check_output(
        [sys.executable, "-c", example], cwd=project.path, env=project.env, text=True
    )
    assert said.endswith("drained\n")
    assert project.landed() == ["schema", "seed"]


def test_every_public_name_exists():
    assert [name for name in lanes.__all__ if not hasattr(lanes, name)] == []
