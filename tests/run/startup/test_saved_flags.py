"""What `lanes revert` and `lanes continue` inherit from a task's last run."""

import json
import sqlite3
from contextlib import closing

import pytest

from lanes.model.settings import Settings
from lanes.run.startup.saved_flags import INHERITED, PER_RUN, SECRET, SELECTING

NEEDS_A = "test ! -f b || test -f a"


@pytest.fixture
def two_tasks(project):
    project.agent('echo more >> "$LANES_TASK_ID"')
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    return project


def test_every_setting_is_in_exactly_one_group():
    assert sorted((*INHERITED, *PER_RUN, *SELECTING, *SECRET)) == sorted(Settings.__struct_fields__)


@pytest.mark.parametrize("command", [("revert", "b"), ("continue", "b", "More")])
def test_commit_hooks_stay_off_unless_asked_for(two_tasks, command):
    project = two_tasks
    project.write({".git/hooks/pre-commit": "#!/bin/sh\ngit diff --cached --quiet\n"})
    (project.path / ".git/hooks/pre-commit").chmod(0o755)
    project.lanes("run", "--no-commit-hooks")
    project.lanes(*command)
    assert len(project.landed()) == 3
    project.lanes("revert", "a", "--commit-hooks", code=2)


def test_a_check_that_came_from_a_variable_is_inherited(two_tasks):
    two_tasks.lanes("run", env={"LANES_CHECK": NEEDS_A})
    two_tasks.lanes("revert", "a", code=2)
    assert two_tasks.landed() == ["a", "b"]


def test_the_note_that_release_0_1_saves_is_read(two_tasks):
    run_id = two_tasks.json("run")["run_id"]
    note = json.dumps({"check": [{"command": NEEDS_A}], "target": "main"}).encode()
    with closing(sqlite3.connect(two_tasks.path / ".git/lanes/board.sqlite3")) as db, db:
        db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (f"terms:{run_id}", note))
    two_tasks.lanes("revert", "a", code=2)
    assert two_tasks.landed() == ["a", "b"]
