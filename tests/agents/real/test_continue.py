"""`lanes continue` and `lanes run --live` with the real programs, against the mock API."""

import os
import shutil
import subprocess

import pytest

import tests.project
from tests.agents.real.script import script
from tests.agents.real.sealed import PROGRAMS
from tests.agents.real.test_terminal import Terminal

pytestmark = pytest.mark.real_agents

COUNT = {"say": "This is prompt {prompts}."}


def write(name):
    return {"write": name, "text": "text\n"}


def test_each_program_resumes_its_own_conversation_after_its_lane_was_deleted(project, real):
    project.board(
        *(
            {"id": name, "agent": name, "body": script(write(f"{name}.1")), "checks": [f"test -f {name}.2"]}
            for name in PROGRAMS
        )
    )
    project.lanes("run", "-s", ",".join(PROGRAMS), "--repairs", 0, code=2)
    first = {name: project.record(name)["attempts"][0] for name in PROGRAMS}
    assert first["pi"]["lane"] != 1 and first["gemini"]["lane"] != 1
    shutil.rmtree(project.root / "state")

    for name in PROGRAMS:
        task = project.json("continue", name, script(write(f"{name}.2"), COUNT))
        assert (task["response"], task["session_id"]) == ("This is prompt 2.", first[name]["session_id"])
        assert project.git("show", "--format=", "--name-only", "main").split() == [f"{name}.1", f"{name}.2"]


def talk(project, terminal, *args):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.device)
    env = project.env | {"TERM": "xterm-256color"}
    # LANES is looked up now, after the `real` fixture has sealed it off.
    command = [*tests.project.LANES, *args]
    project.started.append(
        subprocess.Popen(command, cwd=project.path, env=env, start_new_session=True, **streams)
    )
    return project.started[-1]


def test_a_live_pi_meets_the_gates_and_a_person_carries_its_conversation_on(project, real):
    project.board({"id": "a", "body": script(write("one"), COUNT), "checks": ["test -f two"]})
    terminal = Terminal()

    live = talk(project, terminal, "run", "--live", "-s", "pi", "--repairs", "0")
    terminal.wait_for("$0.006")
    terminal.type("\x04")
    terminal.wait_for("Needs you")
    assert (live.wait(), project.statuses()["a"], project.landed()) == (2, "parked", [])
    session = project.record("a")["session_id"]

    terminal.screen.reset()
    resumed = talk(project, terminal, "continue", "a")
    terminal.wait_for("This is prompt 1.")
    terminal.submit(script(write("two"), COUNT))
    terminal.wait_for("$0.013")
    terminal.type("\x04")
    terminal.wait_for("1 landed")

    assert resumed.wait() == 0
    task = project.tasks()["a"]
    assert (task["response"], task["session_id"]) == ("This is prompt 2.", session)
    assert project.git("ls-files").split() == ["README", "one", "two"]
    project.started.clear()
    os.close(terminal.keyboard)
    os.close(terminal.device)
