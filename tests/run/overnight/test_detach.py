import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from tests.project import LANES
from tests.run.overnight.aftermath import assert_drained, assert_no_strays
from tests.run.overnight.scripts import WAIT, WORK, named


def test_a_detached_run_survives_its_terminal(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"{WORK}; {WAIT}")
    project.board(*named("a", "b"))
    screen, terminal = pty.openpty()
    # The shell opens the terminal, and so controls it. It stays, as a person's would.
    line = f'exec <> {os.ttyname(terminal)} >&0 2>&0; "$@" run -j 1 --detach; echo exit=$?; read _'
    shell = subprocess.Popen(
        ["sh", "-c", line, "sh", *LANES], cwd=project.path, env=project.env, start_new_session=True
    )
    shown = b""
    while not re.search(rb"exit=\d+\s", shown):
        shown += os.read(screen, 4096)
    os.close(terminal), os.close(screen)
    shell.wait()
    assert b"exit=0" in shown
    assert b"process %d" % project.json("status")["pid"] in shown
    here.wait()
    go.send(2)
    project.lanes("status", "--wait")
    assert_drained(project)
    assert "drained" in (project.path / ".lanes/latest/logs/run.log").read_text().lower()


def test_with_json_it_prints_the_status_and_holds_no_pipe_open(project):
    _, go = project.signal("here"), project.signal("go")
    project.agent(f"{WORK}; {WAIT}")
    project.board(*named("a"))
    assert project.json("run", "--detach")["state"] == "running"
    assert "Another run" in project.lanes("run", "--detach", code=1).stderr
    go.send()
    assert project.json("status", "--wait")["stop_reason"] == "drained"


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--check", "echo it is red; false"], 1, "it is red"),
        (["--id", "nobody"], 1, "nobody"),
        (["--live"], 64, "--detach"),
    ],
)
def test_errors_at_start_up_reach_the_terminal(project, flags, code, words):
    project.agent(WORK)
    project.board(*named("a"))
    assert words in project.lanes("run", "--detach", *flags, code=code).stderr
    assert project.lines("starts") == []
    assert_no_strays(project)


def test_the_cron_line_in_the_docs_drains_the_board(project):
    page = (Path(__file__).parents[3] / "docs/guides/overnight.md").read_text()
    path, job = re.search(r"```crontab\nPATH=(.*)\n(?:\S+ +){5}(.*)\n```", page).groups()
    assert "%" not in job, "cron reads that as a line break"
    home = Path(project.env["HOME"])
    (home / "project").symlink_to(project.path)
    project.agent(WORK)
    project.board(*named("a", "b"))
    # As cron runs it: /bin/sh in the home folder, with no terminal and next to no variables.
    env = {"HOME": str(home), "SCRATCH": str(project.scratch), "PATH": f"{Path(LANES[0]).parent}:{path}"}
    for _ in range(2):
        done = subprocess.run(["/bin/sh", "-c", job], cwd=home, env=env, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, (home / "lanes.log").read_text()
    assert sorted(project.lines("starts")) == sorted(project.landed("nightly")) == ["a", "b"]
