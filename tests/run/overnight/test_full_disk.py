"""A disk that really fills: a small tmpfs, in a mount namespace in which this file runs as a script."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import Project
from tests.run.overnight.aftermath import assert_drained, assert_no_strays, kill_everything
from tests.run.overnight.scripts import WORK, stop_reason

UNSHARE = ["unshare", "--map-root-user", "--mount"]
PLACES = {"git-dir": "repo/.git", "worktrees": "state", "records": "repo/.lanes", "everything": "."}


def can_mount(folder):
    mount = ["mount", "-t", "tmpfs", "lanes-test", folder]
    return shutil.which("unshare") and subprocess.run([*UNSHARE, *mount], capture_output=True).returncode == 0


@pytest.mark.parametrize("place", PLACES)
def test_a_full_disk_loses_no_work_and_pays_for_none_twice(tmp_path, place):
    if not can_mount(tmp_path):
        pytest.skip("no mount namespace can be made here")
    script = [sys.executable, "-m", "tests.run.overnight.test_full_disk", tmp_path, PLACES[place]]
    done = subprocess.run([*UNSHARE, *script], cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def fill_and_free(project, filler):
    fill = f"! rm $SCRATCH/fill-$LANES_TASK_ID 2> /dev/null || cat /dev/zero > {filler} 2> /dev/null; true"
    # The answer is too long to fit in what is left of any block.
    project.agent(f"{WORK}; [ $LANES_TASK_ID != in-agent ] || {{ {fill}; }}; seq 4000", "lanes = 1")
    project.board(
        {"id": "first", "locks": ["turn"]},
        {"id": "in-agent", "locks": ["turn"]},
        {"id": "in-check", "locks": ["turn"], "checks": [fill]},
        {"id": "last", "locks": ["turn"]},
    )
    for name in ("in-agent", "in-check"):
        (project.scratch / f"fill-{name}").touch()
    for retried in (True, False):
        stopped = project.lanes("run", "--min-free-mb", 1, code=1)
        said = stopped.stdout + stopped.stderr
        assert any(words in said for words in ("MB free", "is full", "No space left")), said
        assert_no_strays(project)
        if retried:  # as by cron, before anybody has looked
            project.lanes("run", "--min-free-mb", 1, code=1)
        filler.unlink()
    project.lanes("run", "--min-free-mb", 1)
    assert stop_reason(project) == "drained"
    assert {task["attempts"] for task in assert_drained(project).values()} == {1}
    assert project.lines("starts") == ["first", "in-agent", "in-check", "last"], project.lines("starts")


def main(root, place):
    small = root / "small" / place
    small.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "lanes-test", small], check=True)
    project = Project(root / "small")
    try:
        fill_and_free(project, small / "filler")
    finally:
        kill_everything(project)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
