"""Repositories of every shape, and users who keep working."""

import re
import shutil

import pytest

from tests.project import Project

FILE_PROTOCOL = ("-c", "protocol.file.allow=always")


def lands(project, check="test -f README", branch="main", **options):
    project.agent("echo work > $LANES_TASK_ID.txt")
    project.board({"id": "a"}, {"id": "b"})
    project.lanes("run", "-j2", "--check", check, **options)
    assert sorted(project.landed(branch)) == ["a", "b"]
    assert (project.path / "a.txt").read_text() == "work\n"
    assert project.git("status", "--porcelain") == "?? lanes.toml"
    project.git("fsck", "--no-dangling")


def clone(project, *options):
    project.git("config", "uploadpack.allowFilter", "true")
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    project.git("clone", "-q", *identity, *options, f"file://{project.path}", str(project.root / "clone"))
    project.path = project.root / "clone"


def test_sha256_with_spaces_and_accents_from_a_symlinked_subfolder(tmp_path):
    project = Project(tmp_path / "é ü", "my prøject", ["--object-format=sha256"])
    project.commit({"sub/file": ""})
    (tmp_path / "link").symlink_to(project.path / "sub")
    lands(project, cwd=tmp_path / "link")


def test_a_separate_git_dir(tmp_path):
    lands(Project(tmp_path, init_args=[f"--separate-git-dir={tmp_path}/store"]))


def test_a_linked_worktree(project):
    main = project.git("rev-parse", "main")
    project.git("worktree", "add", "-q", "-b", "feature", "../linked")
    project.path = project.root / "linked"
    lands(project, branch="feature")
    assert project.git("rev-parse", "main") == main


def test_a_shallow_partial_and_sparse_clone(project):
    project.commit({"near/file": "near\n", "far/file": "far\n"})
    clone(project, "--depth=1", "--filter=blob:none", "--sparse")
    project.git("sparse-checkout", "set", "near")
    lands(project, check="test -f near/file -a ! -e far/file")
    project.agent("mkdir far; echo new > far/new")
    project.board({"id": "outside"})
    project.lanes("run")
    assert project.git("ls-tree", "--name-only", "main:far").split() == ["file", "new"]


def test_inherited_git_variables_aim_nothing_at_the_users_repository(project):
    git_dir = project.path / ".git"
    env = {
        "GIT_DIR": str(git_dir),
        "GIT_INDEX_FILE": str(git_dir / "index"),
        "GIT_WORK_TREE": str(project.path),
    }
    lands(project, check="touch junk && git add junk", env=env)


def test_submodules_come_from_the_users_clone_and_edits_in_them_are_refused(project):
    library = Project(project.root, "library")
    project.git(*FILE_PROTOCOL, "submodule", "-q", "add", str(library.path), "vendor/a lib")
    project.git("commit", "-qm", "Add the library")
    shutil.rmtree(library.path)
    config = (project.path / ".git/config").read_text()
    project.agent(
        "touch $LANES_TASK_ID; test $LANES_TASK_ID = after || echo edit > 'vendor/a lib/README'",
        "lanes = 1\nrepairs = 0\nsetup = ['cd vendor/a* && touch built']\n"
        "check = ['grep start vendor/*/README && test -f vendor/*/built']",
    )
    project.board({"id": "edits"}, {"id": "after"})
    project.lanes("run", code=2)
    assert "vendor/a lib is a submodule" in project.tasks()["edits"]["reason"]
    assert project.landed() == ["after"]
    assert (project.path / ".git/config").read_text() == config


@pytest.mark.skipif(not shutil.which("git-lfs", path="/usr/bin"), reason="needs git-lfs")
def test_lfs_files_are_whole_in_lanes_and_pointers_in_commits(project):
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "payload\n"})
    project.agent("truncate -s 2M new.bin", "max_file_mb = 1\ncheck = ['grep payload old.bin']")
    project.board({"id": "a"})
    project.lanes("run")
    assert project.git("show", "main:new.bin").startswith("version https://git-lfs")
    assert (project.path / "new.bin").stat().st_size == 2 << 20


def test_a_run_with_nowhere_to_work_or_land_is_refused_by_name(project):
    project.agent("touch a")
    project.board({"id": "a"})
    project.git("switch", "-q", "--detach")
    assert "HEAD is detached" in project.lanes("run", code=1).stderr
    assert "both the branches main and main/x" in project.lanes("run", "--target", "main/x", code=1).stderr
    nowhere = {"XDG_STATE_HOME": str(project.path / "README")}
    assert "Set XDG_STATE_HOME" in project.lanes("run", "--target", "main", code=1, env=nowhere).stderr
    project.lanes("run", "--target", "main")
    project.git("switch", "-q", "--orphan", "empty")
    assert "no commit" in project.lanes("run", code=1).stderr
    assert project.landed() == ["a"]


def test_a_moved_repository_carries_on_and_deleted_lanes_come_back(project):
    lands(project)
    project.path = project.path.rename(project.root / "moved")
    project.board({"id": "c"})
    project.lanes("run")
    shutil.rmtree(project.root / "state")
    project.board({"id": "d"})
    project.lanes("run")
    assert project.landed()[2:] == ["c", "d"]


def test_the_user_collects_garbage_commits_and_switches_branch_mid_run(project):
    here, go, landed = map(project.signal, ("here", "go", "landed"))
    project.agent(
        "touch $LANES_TASK_ID; echo > $SCRATCH/here; read _ < $SCRATCH/go",
        'check = ["true"]\n[hooks]\nON_LAND = ["echo > $SCRATCH/landed"]',
    )
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    run = project.start("run")
    here.wait()
    project.commit({"mine": "1\n"}, "Mine")
    project.git("worktree", "prune", "--expire=now")
    project.git("gc", "-q", "--prune=now")
    go.send()
    here.wait()
    landed.wait()  # b may start before a has landed
    project.git("switch", "-qc", "elsewhere")
    elsewhere = project.git("rev-parse", "HEAD")
    go.send()
    assert run.wait() == 0, run.stdout.read()
    assert project.git("log", "--format=%s", "main").split() == ["b", "a", "Mine", "Start"]
    assert project.git("rev-parse", "HEAD") == elsewhere
    assert not (project.path / "b").exists()


def test_a_switch_of_branch_at_the_moment_of_landing_loses_nothing(project):
    real = shutil.which("git", path=project.env["PATH"])
    project.script(
        "git", f'case "$*" in *" merge --ff-only"*) {real} switch -qc other ;; esac\nexec {real} "$@"'
    )
    project.agent("touch a")
    project.board({"id": "a"})
    project.lanes("run", env={"PATH": f"{project.root}:{project.env['PATH']}"})
    assert project.git("branch", "--show-current") == "other"
    assert project.landed() == ["a"]


def test_the_users_files_stay_byte_for_byte_and_a_collision_is_held_unpaid(project):
    project.commit({"staged": "1\n", "unstaged": "1\n", "both": "1\n", "gone": "", ".gitignore": "ignored\n"})
    project.write({"README": "stashed\n"})
    project.git("stash", "-q")
    project.write({"staged": "2\n", "both": "2\n", "added": "new\n"})
    project.git("add", "staged", "both", "added")
    project.write({"unstaged": "1\nmine\n", "both": "3\n", "untracked": "u\n", "ignored": "i\n"})
    (project.path / "gone").unlink()
    project.agent(
        "echo $LANES_TASK_ID >> $SCRATCH/paid; echo theirs > $LANES_TASK_ID; git add -f $LANES_TASK_ID",
        'check = ["true"]',
    )

    def users_state():
        names = ("staged", "unstaged", "both", "added", "untracked", "ignored")
        files = [(project.path / name).read_bytes() for name in names]
        status = project.git("status", "--porcelain", "--ignored", "--", *names, "gone")
        return files, status, project.git("diff", "--cached"), project.git("stash", "list", "--format=%H")

    before, colliding = users_state(), ["unstaged", "untracked", "ignored"]
    project.board(*({"id": name} for name in ("free", *colliding, "also-free")))
    done = project.lanes("run", "--check-timeout", "0.1", code=2)
    assert users_state() == before
    assert sorted(project.landed()) == ["also-free", "free"]
    assert "will not see your edits to added, both" in done.stdout
    for name in colliding:
        task = project.tasks()[name]
        assert task["status"] == "in_progress"
        assert re.search(f"your uncommitted [a-z, ]*{name}", task["reason"])

    project.git("restore", "unstaged")
    (project.path / "untracked").unlink()
    (project.path / "ignored").unlink()
    project.lanes("run")
    assert (
        sorted(project.landed()) == sorted(project.lines("paid")) == sorted(["also-free", "free", *colliding])
    )
