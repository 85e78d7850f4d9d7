"""`lanes clean`."""

import os
import signal
import subprocess


def refs(project):
    names = project.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/lanes/attempts").split()
    return sorted(name.partition("-")[0] for name in names)


def worktrees(project):
    return len(project.git("worktree", "list").splitlines())


def test_it_takes_what_has_landed_and_the_rest_only_when_told(project):
    project.agent("touch $LANES_TASK_ID", 'repairs = 0\nlanes = 1\ncheck = ["test ! -f red"]')
    project.git("worktree", "add", "-q", "--lock", "../lane-7")
    project.board({"id": "good"})
    project.lanes("run")
    project.board({"id": "red"}, {"id": "undone"})
    project.lanes("run", code=2)
    project.git("reset", "-q", "--hard", "HEAD~")

    listed = project.json("clean", "--dry-run", "--keep-runs", 0)
    assert refs(project) == ["good", "red", "undone"] and worktrees(project) > 2
    assert project.json("clean", "--keep-runs", 0) == listed | {"dry_run": False}
    assert refs(project) == ["red", "undone"] and worktrees(project) == 2
    assert len(os.listdir(project.path / ".lanes/runs")) == 1
    assert not any((project.root / "state/lanes").iterdir())

    assert "work of red" in project.lanes("clean", "--unlanded", "--keep-runs", 0).stdout
    assert not refs(project) and not os.listdir(project.path / ".lanes/runs")
    project.board({"id": "more"})
    assert "no longer on main" in project.json("run", code=2)["needs_person"]["undone"]
    assert project.landed() == ["good", "more"]


def test_it_leaves_a_live_run_and_a_lanes_unsaved_work_alone(project):
    here = project.signal("here")
    project.agent("test -f work && exit; echo precious > work; echo $PPID > $SCRATCH/here; exec sleep 600")
    project.board({"id": "a"})
    run = project.start("run")
    worker = int(here.wait())
    assert "Another run" in project.lanes("clean", code=1).stderr
    run.kill()
    run.wait()
    assert "still at work" in project.lanes("clean", "--unlanded", code=1).stderr
    os.kill(worker, signal.SIGKILL)
    while (done := project.lanes("clean", code=None)).returncode:  # until the dead worker is cleared up
        assert "still at work" in done.stderr
    assert "unsaved work of a" in done.stdout
    project.lanes("run")
    assert project.git("show", "main:work") == "precious"


def test_a_copy_leaves_the_originals_lanes_and_a_moved_repository_takes_its_own(project):
    project.agent("touch a")
    project.board({"id": "a"})
    project.lanes("run")
    [lane] = (project.root / "state").glob("lanes/*/lane-1")
    subprocess.run(["cp", "-RP", project.path, project.root / "copy"], check=True)
    project.lanes("clean", cwd=project.root / "copy")
    assert (lane / "a").exists()
    project.path = project.path.rename(project.root / "moved")
    project.lanes("clean")
    assert not lane.exists() and worktrees(project) == 1
