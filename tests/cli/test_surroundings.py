"""Commands started with closed or full streams, arguments that are not text, or files that have gone."""

import os
import subprocess
import sys

import pytest

from lanes.model.layout import Layout
from lanes.report.records.folder import create_run_folder

STRAY = os.fsdecode(b"\xff")


def in_a_shell(project, line):
    return subprocess.run(line, shell=True, cwd=project.path, env=project.env, capture_output=True, text=True)


@pytest.mark.parametrize("closed", [">&-", "<&- >&- 2>&-"])
def test_a_run_needs_no_streams(project, closed):
    project.agent("touch made")
    project.board({"id": "a"})
    done = in_a_shell(project, f"lanes --help {closed} && lanes export {closed} && lanes run {closed}")
    assert (done.returncode, done.stderr, project.landed()) == (0, "", ["a"])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("command", ["task list", "export"])
def test_output_that_cannot_be_written_is_one_error(project, command):
    project.board({"id": "a"})
    done = in_a_shell(project, f"lanes {command} > /dev/full")
    assert (done.returncode, done.stderr) == (1, "Error: [Errno 28] No space left on device\n")


@pytest.mark.parametrize(
    "flag", ["--check=echo {}", "--target={}", "--env=A={}", "--env={}=a", "--prompt={}", "--items={}"]
)
def test_a_flag_that_is_not_text_is_refused(project, flag):
    project.agent("touch made")
    project.board({"id": "a"})
    assert flag.partition("=")[0] in project.lanes("run", flag.format(STRAY), code=64).stderr


def test_a_run_that_died_before_its_first_status_hides_no_earlier_one(project):
    first = project.json("run")["run_id"]
    create_run_folder(Layout(project.path, project.path / ".git"), None)
    assert project.json("status")["run_id"] == first


def test_records_that_are_cleaned_away_mid_run_are_made_again(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent("touch $LANES_TASK_ID; echo > $SCRATCH/started; read go < $SCRATCH/go")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    run = project.start("run")
    go.send()
    started.wait()
    started.wait()
    (project.path / ".lanes").rename(project.root / "cleaned")
    go.send()
    assert run.wait() == 0
    assert project.json("status", "--wait")["stop_reason"] == "drained"
    assert [project.record(name)["status"] for name in "ab"] == ["done", "done"]
    assert ".lanes" not in project.git("status", "--porcelain")


def test_logs_are_found_after_the_repository_has_moved(project):
    project.agent("touch made; echo I did it")
    project.board({"id": "a"})
    project.lanes("run")
    moved = project.path.rename(project.root / "moved")
    assert "I did it" in project.lanes("logs", "a", cwd=moved).stdout


@pytest.mark.skipif(sys.platform == "darwin", reason="its file systems refuse such names")
def test_a_branch_or_a_path_that_is_not_text_is_refused(project):
    project.agent("touch made")
    project.board({"id": "a"})
    project.git("switch", "-qc", f"b{STRAY}")
    assert "git branch -m" in project.lanes("run", code=1).stderr
    project.git("switch", "-q", "main")
    moved = project.path.rename(project.root / f"repo{STRAY}")
    assert "Move the repository" in project.lanes("run", cwd=moved, code=1).stderr
