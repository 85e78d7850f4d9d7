"""People go on using their checkout, and git's objects are not always there."""

import os
import subprocess

import pytest

from tests.landing.scripts import WRITE, wait_for_event
from tests.project import GIT

WAIT = 'echo > "$SCRATCH/started"; head -c1 "$SCRATCH/go"'

STAGE = "echo 2 > mine; git add mine"
USERS = {
    "commit": f"{STAGE}; git commit",
    "commit -a": f"{STAGE}; git commit -a",
    "pre-commit": f"{STAGE}; ln -s $GIT_EDITOR .git/hooks/pre-commit; git commit -m Mine",
    "rebase": "GIT_SEQUENCE_EDITOR='sed -i s/^pick/reword/' git rebase -i HEAD~",
    "rebase's list": "git commit --amend -m Mine; git rebase -i --force-rebase HEAD~",
}


def start_chain(project, body=WRITE):
    """Starts a run of a, then b, and returns once a's agent waits for the signal."""
    started, go = project.signal("started"), project.signal("go")
    project.agent(f"[ $LANES_TASK_ID = b ] || {{ {WAIT}; }}; {body}")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    run = project.start("run", "--check", "true", "--no-commit-hooks")
    started.wait()
    return run, go


def waits(event):
    return event["text"].startswith("Landing waits")


@pytest.mark.parametrize("kind", USERS)
def test_work_lands_in_the_same_run_once_the_users_editor_is_closed(project, kind):
    project.commit({"mine": "1\n"}, "First")
    run, go = start_chain(project)
    editing, saved = project.signal("editing"), project.signal("saved")
    wait = "echo > $SCRATCH/editing; head -c1 $SCRATCH/saved"
    editor = project.script("editor", f'{wait}; case $1 in *EDITMSG) echo Mine > "$1"; esac')
    command = USERS[kind]
    user = subprocess.Popen(
        command, shell=True, cwd=project.path, env=project.env | {"GIT_EDITOR": str(editor)}
    )
    editing.wait()
    go.send()
    wait_for_event(project, "notice", waits)
    wait_for_event(project, "agent_finished", lambda event: event["attempt"]["task_id"] == "b")
    saved.send()
    assert (user.wait(), run.wait()) == (0, 0)
    assert project.git("log", "-3", "--format=%s").split() == ["b", "a", "Mine"]
    assert project.lines("ran") == ["a", "b"]


@pytest.mark.parametrize("flag", ["--no-skip-worktree", "--skip-worktree"])
def test_a_held_task_and_its_dependent_land_once_the_edit_is_gone(project, flag):
    project.git("update-index", flag, "README")
    run, go = start_chain(project, f"{WRITE}; echo $LANES_TASK_ID > README")
    project.write({"README": "mine\n"})
    go.send()
    wait_for_event(project, "task_changed", lambda event: "README" in (event["reason"] or ""))
    project.git("update-index", "--no-skip-worktree", "README")
    project.git("checkout", "README")
    assert run.wait() == 0
    assert project.landed() == project.lines("ran") == ["a", "b"]
    assert [attempt["outcome"] for attempt in project.record("a")["attempts"]] == ["landed"]


@pytest.mark.skipif("LANES_TEST_REF_FORMAT" in os.environ, reason="reftable has no lock for a single ref")
def test_an_obstacle_that_stays_ends_the_run_with_the_work_held(project):
    project.agent(WRITE)
    project.board({"id": "a"})
    (lock := project.path / ".git/refs/heads/main.lock").touch()
    assert "main.lock" in project.json("run", "--check-timeout", "1s", code=2)["needs_person"]["a"]
    assert project.git("status", "--porcelain", "a.txt") == ""
    lock.unlink()
    project.lanes("run")
    assert project.landed() == project.lines("ran") == ["a"]


def before_git(project, word, action):
    """Variables under which the user does something just before the first git that has this argument."""
    (project.root / "bin").mkdir()
    act = f'mkdir "$SCRATCH/once" 2> /dev/null && {GIT} -C {project.path} {action}'
    project.script("bin/git", f'case " $* " in *" {word} "*) {act};; esac; exec {GIT} "$@"')
    return {"PATH": f"{project.root}/bin:{project.env['PATH']}"}


@pytest.mark.parametrize("start", ["main", "main~"])
def test_a_branch_that_the_user_switches_to_during_a_landing_stays_as_it_was(project, start):
    project.commit({"second": ""})
    project.git("branch", "feature", before := project.git("rev-parse", start))
    project.agent(f"{WRITE}; echo a > README")
    project.board({"id": "a"})
    project.lanes("run", env=before_git(project, "--ff-only", "switch -q feature"))
    assert project.landed() == ["a"]
    assert (project.git("branch", "--show-current"), project.git("rev-parse", "HEAD")) == ("feature", before)
    assert project.git("status", "--porcelain") == "?? lanes.toml"


def test_a_user_who_switches_to_the_target_during_a_landing_gets_its_files(project):
    project.git("switch", "-qc", "feature")
    project.agent(WRITE)
    project.board({"id": "a"})
    project.lanes("run", "--target", "main", env=before_git(project, "update-ref -m lanes", "switch -q main"))
    assert (project.landed("HEAD"), project.git("status", "--porcelain")) == (["a"], "?? lanes.toml")


@pytest.mark.parametrize(
    ("moment", "action"),
    [
        ("--ff-only", "gc -q --prune=now"),
        ("--verify-objects", "update-ref -d refs/lanes/queue && git gc -q --prune=now"),
    ],
    ids=["during a landing", "with the queue's ref deleted"],
)
def test_a_gc_costs_nothing(project, moment, action):
    project.agent(WRITE)
    project.board(*({"id": name} for name in "abc"))
    project.lanes("run", env=before_git(project, moment, action))
    assert project.git("for-each-ref", "refs/lanes/queue") == ""
    assert sorted(project.landed()) == sorted(project.lines("ran")) == list("abc")
    project.git("fsck", "--strict")


@pytest.mark.parametrize("names", [[":a.txt"], ["^{tree}"], ["", "^{tree}", ":a.txt"]], ids=str)
@pytest.mark.parametrize("flags", [["--check", "true"], ["--target", "other"]], ids=["checked", "plain"])
def test_a_damaged_object_costs_only_its_own_task(project, names, flags):
    project.git("branch", "other")
    project.agent(WRITE)
    project.board({"id": "a"}, {"id": "b"})
    project.write({"a.txt": "mine\n", "b.txt": "mine\n"})
    project.lanes("run", "--check-timeout", "0.1", code=2)
    project.git("clean", "-fq", "a.txt", "b.txt")
    work = project.record("a")["attempts"][0]["commit"]
    for oid in project.git("rev-parse", *(work + name for name in names)).split():
        (file := project.path / ".git/objects" / oid[:2] / oid[2:]).unlink()
        file.touch()
    project.lanes("run", *flags, "--repairs", 0)
    assert sorted(project.landed("other" if "other" in flags else "main")) == ["a", "b"]
    assert sorted(project.lines("ran")) == ["a", "a", "b"]
    project.git("fsck", "--strict")


def test_work_that_was_built_on_a_damaged_blocker_stops_no_run(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent(f"{WRITE}; echo $LANES_ATTEMPT >> $LANES_TASK_ID.txt")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    run = project.start("run", "--check", f"[ ! -e a.txt ] || {{ {WAIT}; }}")
    started.wait()
    wait_for_event(project, "agent_finished", lambda event: event["attempt"]["task_id"] == "b")
    run.terminate()
    assert run.wait() == 130
    go.send(10)
    oid = project.git("rev-parse", project.record("a")["attempts"][0]["commit"] + "^{tree}")
    (project.path / ".git/objects" / oid[:2] / oid[2:]).unlink()
    project.lanes("run")
    assert project.landed() == ["a", "b"]


@pytest.mark.skipif("LANES_TEST_REF_FORMAT" in os.environ, reason="reftable has no packed refs")
@pytest.mark.parametrize("holder", ["dead", "living"])
def test_the_lock_for_deleting_refs_is_removed_only_if_its_git_is_dead(project, holder):
    project.agent(WRITE)
    project.board({"id": "a"})
    project.git("branch", "old")
    project.git("pack-refs", "--all")
    lock = project.path / ".git/packed-refs.lock"
    command = ["git", "update-ref", "--stdin"]
    with subprocess.Popen(
        command, cwd=project.path, env=project.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as git:
        git.stdin.write(b"start\ndelete refs/heads/old\nprepare\n")
        git.stdin.flush()
        assert [git.stdout.readline(), git.stdout.readline()] == [b"start: ok\n", b"prepare: ok\n"]
        if holder == "dead":
            git.kill()
            git.wait()
            (project.path / ".git/refs/heads/old.lock").unlink()
            os.utime(lock, (0, 0))  # Or a git of some other test might seem to own it.
        project.lanes("run")
        assert (project.landed(), lock.exists()) == (["a"], holder == "living")
    project.git("branch", "-d", "old")
