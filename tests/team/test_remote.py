"""`base` and `push`, against a bare repository with a teammate who pushes to it."""

import subprocess

import pytest

from tests.landing.scripts import KEEP_PROMPT, WRITE
from tests.project import Project

PUSH = 'base = "origin/main"\npush = true\n'
NIGHTLY = 'base = "origin/main"\ntarget = "nightly"\n'
NOT_BROKEN = 'check = ["test ! -e broken"]\n'


class Origin:
    def __init__(self, project):
        self.project, self.path = project, project.root / "origin.git"
        project.git("init", "-q", "--bare", "-b", "main", str(self.path))
        self.git("config", "core.logAllRefUpdates", "true")
        self.teammate = Project(project.root / "teammate")
        for each in (project, self.teammate):
            each.git("remote", "add", "origin", str(self.path))
        project.git("push", "-q", "-u", "origin", "main")

    def git(self, *args):
        return self.project.git(f"--git-dir={self.path}", *args)

    def fresh(self, branch="main"):
        self.teammate.git("fetch", "-q", "origin")
        self.teammate.git("checkout", "-q", "--detach", f"origin/{branch}")
        return self.teammate

    def push(self, files, branch="main"):
        """A teammate's commit, made again until it wins the race."""
        while True:
            self.fresh(branch).commit(files, "A teammate's work")
            args = ["git", "push", "-q", "origin", f"HEAD:{branch}"]
            if not subprocess.run(args, cwd=self.teammate.path, env=self.teammate.env).returncode:
                return self.teammate.git("rev-parse", "HEAD")

    def hook(self, name, body):
        (self.path / "hooks" / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.path / "hooks" / name).chmod(0o755)

    def files(self, revision="main"):
        return set(self.git("ls-tree", "--name-only", revision).split())

    def positions(self, branch="main"):
        return self.git("rev-list", "-g", branch).split()


@pytest.fixture
def origin(project):
    return Origin(project)


def test_nothing_is_fetched_or_pushed_unless_asked(project, origin):
    project.agent(WRITE)
    project.board({"id": "a"})
    theirs, seen = origin.push({"theirs": "1"}), project.git("rev-parse", "origin/main")
    assert "would push to origin/main" in project.lanes("run", "--push", "--dry-run").stdout
    project.lanes("run")
    assert (origin.git("rev-parse", "main"), project.git("rev-parse", "origin/main")) == (theirs, seen)


def test_work_builds_on_the_base_and_is_done_once_the_remote_has_it(project, origin):
    project.agent(f"{WRITE}; cat theirs > saw", PUSH + NOT_BROKEN)
    project.board({"id": "a"})
    origin.push({"theirs": "new"})
    project.lanes("run")
    assert origin.git("show", "main:saw") == "new"
    assert (
        project.tasks()["a"]["commit"] == origin.git("rev-parse", "main") == project.git("rev-parse", "main")
    )
    assert not origin.git("rev-list", "--merges", "main") and not project.git("status", "--porcelain", "-uno")


def test_a_teammate_who_pushes_throughout_never_makes_the_remote_red(project, origin):
    """One commit of theirs conflicts with a task's lines, and one breaks only together with another task."""
    project.commit({"shared": "one\n"})
    project.git("push", "-q")
    started, go = project.signal("started"), project.signal("go")
    agent = f"""{KEEP_PROMPT}; {WRITE}
        [ $LANES_ATTEMPT = 1 ] && {{ echo > $SCRATCH/started; head -c1 $SCRATCH/go; }}
        case $LANES_TASK_ID-$LANES_ATTEMPT in
        lines-1) echo ours > shared;; lines-*) echo both > shared;; logic-1) touch left;; logic-*) rm left;;
        esac"""
    project.agent(agent, PUSH + 'lanes = 4\ncheck = ["! { test -e left && test -e right; }"]')
    plain = [f"t{number}" for number in range(10)]
    project.board(*({"id": name} for name in ("lines", "logic", *plain)))
    run = project.start("run")
    for _ in range(4):
        started.wait()
    origin.push({"shared": "theirs\n", "right": ""})
    go.send(4)
    for number in range(8):
        started.wait()
        origin.push({f"theirs{number}": ""})
        go.send()
    assert run.wait() == 0, run.stdout.read()
    assert not [commit for commit in origin.positions() if {"left", "right"} <= origin.files(commit)]
    assert origin.files() >= {*(f"{name}.txt" for name in plain), *(f"theirs{n}" for n in range(8))}
    assert origin.git("show", "main:shared") == "both"
    assert sorted(project.lines("ran")) == ["lines", "lines", "logic", "logic", *plain]
    assert "A teammate's work" in (project.scratch / "lines-2.prompt").read_text()
    assert sorted(project.landed()) == sorted(["lines", "logic", *plain])
    assert origin.git("rev-parse", "main") == project.git("rev-parse", "main")


def test_pushes_go_in_batches(project, origin):
    project.agent(WRITE, PUSH + "lanes = 2")
    project.board(*({"id": f"t{number}"} for number in range(24)))
    project.lanes("run")
    assert len(origin.files()) == 25 and len(origin.positions()) <= 12


@pytest.mark.parametrize(
    ("trouble", "said"),
    [("down", "does not appear"), ("protected", "is protected"), ("slow", "silent"), ("password", "prompt")],
)
def test_trouble_with_the_remote_costs_no_attempt(project, origin, trouble, said):
    project.agent(WRITE, PUSH + "remote_timeout = 1\ncheck_timeout = 1")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    scripts = {
        "slow": "exec cat $SCRATCH/never",
        "password": "git credential fill <<E\nurl=https://x.invalid\nE",
    }
    if trouble == "down":
        project.git("remote", "set-url", "origin", f"{origin.path}.gone")
    elif trouble == "protected":
        origin.hook("pre-receive", "echo main is protected; exit 1")
    else:
        project.signal("never")
        for side in ("receivepack", "uploadpack"):
            project.git("config", f"remote.origin.{side}", str(project.script("stuck", scripts[trouble])))
    assert said in project.lanes("run", code=2).stdout
    assert "done" not in project.statuses().values() and project.landed() == []
    project.git("remote", "remove", "origin")
    project.git("remote", "add", "origin", str(origin.path))
    origin.hook("pre-receive", "true")
    project.lanes("run")
    assert origin.files() == {"README", "a.txt", "b.txt"} and project.lines("ran") == ["a", "b"]


def test_a_run_that_is_killed_between_the_push_and_the_landing_does_not_repeat_it(project, origin):
    pushed, go = project.signal("pushed"), project.signal("go")
    origin.hook(
        "post-receive",
        "[ -e $SCRATCH/once ] && exit; touch $SCRATCH/once; echo > $SCRATCH/pushed; head -c1 $SCRATCH/go",
    )
    project.agent(WRITE, PUSH)
    project.board({"id": "a"})
    run = project.start("run")
    pushed.wait()
    run.kill()
    go.send()
    origin.push({"theirs": ""})
    project.lanes("run")
    assert project.landed() == ["a"] == project.lines("ran") and project.statuses() == {"a": "done"}
    assert origin.git("rev-parse", "main") == project.git("rev-parse", "main")


def test_a_push_that_times_out_after_it_arrived_is_not_made_twice(project, origin):
    pushed = project.signal("pushed")
    project.signal("never")
    origin.hook(
        "post-receive",
        "[ -e $SCRATCH/once ] && exit; touch $SCRATCH/once; echo > $SCRATCH/pushed; cat $SCRATCH/never",
    )
    project.agent(WRITE, PUSH + "remote_timeout = 2")
    project.board({"id": "a"})
    run = project.start("run")
    pushed.wait()
    origin.push({"theirs": ""})
    assert run.wait() == 0, run.stdout.read()
    assert project.landed() == ["a"] and origin.git("rev-parse", "main") == project.git("rev-parse", "main")


def test_a_red_base_is_left_out_and_nobody_is_paid_for_it(project, origin):
    project.agent(WRITE, NIGHTLY + NOT_BROKEN)
    project.board({"id": "a"})
    project.lanes("run")
    origin.push({"broken": ""})
    project.board({"id": "b"})
    assert "origin/main fails the checks" in project.lanes("run").stdout
    assert project.git("ls-tree", "--name-only", "nightly").split() == ["README", "a.txt", "b.txt"]
    assert project.lines("ran") == ["a", "b"] and len(project.tasks()) == 2


def test_nothing_is_pushed_onto_a_red_base(project, origin):
    project.agent(WRITE, PUSH + NOT_BROKEN)
    project.board({"id": "a"})
    before, theirs = project.git("rev-parse", "main"), origin.push({"broken": ""})
    assert "That is origin/main" in project.lanes("run", code=1).stdout
    assert (project.git("rev-parse", "main"), origin.git("rev-parse", "main")) == (before, theirs)
    assert project.lines("ran") == []


@pytest.mark.parametrize("clash", ["lines", "logic"])
def test_a_clash_with_the_base_is_repaired_before_new_tasks_start(project, origin, clash):
    agent = f"""{WRITE}; case $LANES_TASK_ID in
        a) echo ours > README; touch left;; merge-*) echo both > README; rm left;;
        b) cat README > saw;; esac"""
    project.agent(agent, NIGHTLY + 'protect = ["rules"]\ncheck = ["! { test -e left && test -e right; }"]')
    project.board({"id": "a"})
    project.lanes("run")
    theirs = origin.push(
        {"rules": "theirs", **({"README": "theirs\n"} if clash == "lines" else {"right": ""})}
    )
    project.board({"id": "b"})
    project.lanes("run")
    assert project.lines("ran") == ["a", f"merge-origin-main-{theirs[:7]}", "b"]
    assert project.git("show", "nightly:saw") == "both" and project.git("rev-parse", "nightly~^2") == theirs
    assert set(project.statuses().values()) == {"done"} and origin.git("rev-parse", "main") == theirs


def test_a_merge_that_no_agent_can_make_is_paid_for_once(project, origin):
    project.agent(f"{WRITE}; [ $LANES_TASK_ID != a ] || echo ours > README", NIGHTLY + "repairs = 0")
    project.board({"id": "a"})
    project.lanes("run")
    merge = f"merge-origin-main-{origin.push({'README': 'theirs'})[:7]}"
    project.lanes("run", code=2)
    origin.push({"more": ""})
    assert f"lanes task retry {merge}" in project.lanes("run").stdout
    assert project.lines("ran") == ["a", merge]
    project.agent("echo both > README", NIGHTLY)
    project.lanes("task", "retry", merge)
    project.lanes("run")
    assert project.git("merge-base", "nightly", "origin/main") == origin.git("rev-parse", "main")


@pytest.mark.parametrize("keeps_trailers", [True, False])
def test_a_squash_of_last_night_with_an_edit_needs_no_agent(project, origin, keeps_trailers):
    project.agent(f"{WRITE}; [ $LANES_TASK_ID != a ] || seq 9 > numbers", NIGHTLY + "push = true")
    project.board({"id": "a"})
    project.lanes("run")
    teammate = origin.fresh()
    teammate.git("merge", "-q", "--squash", "origin/nightly")
    teammate.write({"numbers": "1\n2\n3\n4\nfive\n6\n7\n8\n9\n"})
    teammate.git("commit", "-qa", *(["--no-edit"] if keeps_trailers else ["-m", "The night (#1)"]))
    teammate.git("push", "-q", "origin", "HEAD:main")
    project.board({"id": "b"})
    project.lanes("run")
    assert (
        project.lines("ran") == ["a", "b"] and origin.git("diff", "--name-only", "main", "nightly") == "b.txt"
    )


def test_a_push_to_the_targets_own_copy_is_merged_and_checked(project, origin):
    started, go = project.signal("started"), project.signal("go")
    agent = f"{WRITE}; [ $LANES_TASK_ID = a ] || {{ echo > $SCRATCH/started; head -c1 $SCRATCH/go; }}"
    project.agent(
        agent, NIGHTLY + 'push = true\ncheck = ["ls >> $SCRATCH/checked; echo - >> $SCRATCH/checked"]'
    )
    project.board({"id": "a"})
    project.lanes("run")
    project.board({"id": "b"})
    run = project.start("run")
    started.wait()
    origin.push({"fix": ""}, "nightly")
    origin.push({"theirs": ""})
    go.send()
    assert run.wait() == 0, run.stdout.read()
    files = ["README", "a.txt", "b.txt", "fix", "theirs"]
    assert origin.files("nightly") == set(files) and project.lines("checked")[-6:] == [*files, "-"]


def test_a_target_that_cannot_be_pushed_is_done_here_and_the_run_says_so(project, origin):
    origin.hook("pre-receive", "echo no new branches; exit 1")
    project.agent(WRITE, NIGHTLY + "push = true")
    project.board({"id": "a"})
    assert "no new branches" in project.lanes("run", code=2).stdout
    origin.hook("pre-receive", "true")
    project.lanes("run")
    assert "a.txt" in origin.files("nightly") and project.lines("ran") == ["a"]


def test_your_own_commits_are_merged_and_your_edits_stay(project, origin):
    project.agent(WRITE, PUSH)
    project.commit({"mine": ""})
    project.write({"README": "unsaved"})
    origin.push({"theirs": ""})
    project.board({"id": "a"})
    assert "take along 1 commit of yours" in project.lanes("run").stdout
    assert origin.files() == {"README", "mine", "theirs", "a.txt"}
    origin.push({"README": "theirs"})
    assert "your uncommitted README" in project.lanes("run").stdout
    assert (project.path / "README").read_text() == "unsaved"


def test_sync_finds_work_that_the_base_has(project, origin):
    project.agent(WRITE, PUSH)
    project.board({"id": "a"})
    backup = project.root / "copy"
    subprocess.run(["cp", "-a", project.path, backup], check=True)
    project.lanes("run")
    result = project.json("sync", cwd=backup)
    assert [(task["id"], task["status"]) for task in result["changed"]] == [("a", "done")]


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--base", "main"], 1, "as in origin/main"),
        (["--base", "origin/nope"], 1, "origin has no branch nope"),
        (["--push", "--land", "branch"], 64, "--land pr"),
        (["--auto-merge"], 64, "needs --land pr"),
        (["--land", "pr"], 1, "[forge]"),
    ],
)
def test_settings_that_do_not_fit_are_refused_before_any_agent(project, origin, flags, code, said):
    project.agent(WRITE)
    project.board({"id": "a"})
    assert said in project.lanes("run", *flags, code=code).stderr and project.lines("ran") == []


@pytest.mark.parametrize(
    "deed", ["git reset -q --hard", "echo both > README; rm feature", "echo both > README; > test_it.py"]
)
def test_a_merge_cannot_throw_away_the_teams_work(project, origin, deed):
    project.commit({"README": "ours\n"})
    theirs = origin.push(
        {"README": "theirs\n", "feature": "1", "test_it.py": "def test_it():\n    assert 1\n"}
    )
    mend = f"echo both > README; git checkout {theirs} -- test_it.py"
    project.agent(f"if [ $LANES_ATTEMPT = 1 ]; then {deed}; else {mend}; fi", PUSH)
    project.lanes("run")
    ((name, task),) = project.tasks().items()
    assert task["attempts"] == 2 and origin.git("diff", "--name-only", theirs, "main") == "README"
    assert "+both" in project.lanes("diff", name).stdout
    assert "the team's commits" in project.lanes("revert", name, code=1).stderr


@pytest.mark.parametrize("when", ["before", "during"])
def test_commits_that_were_forced_out_are_not_pushed_again(project, origin, when):
    start = origin.git("rev-parse", "main")
    rewind = f"git --git-dir={origin.path} update-ref refs/heads/main {start}"
    project.agent(f"{WRITE}; {rewind}", PUSH)
    origin.push({"secret": "1"})
    project.lanes("run")
    if when == "before":
        origin.git("update-ref", "refs/heads/main", start)
    project.board({"id": "a"})
    said = project.lanes("run", code=1).stdout
    assert origin.git("rev-parse", "main") == start
    project.git(*said.partition("To follow: git ")[2].split()[:5])
    project.lanes("run")
    assert origin.files() == {"README", "a.txt"} and project.lines("ran") == ["a"]


def test_a_push_flag_is_not_inherited(project, origin):
    project.agent(WRITE)
    project.board({"id": "a"})
    assert "Pushed: origin/main" in project.lanes("run", "--push").stdout
    project.lanes("revert", "a")
    assert "a.txt" in origin.files()


def test_a_branch_that_the_host_has_deleted_does_not_come_back(project, origin):
    project.agent(WRITE, NIGHTLY + "push = true")
    project.board({"id": "a"})
    project.lanes("run")
    origin.git("branch", "-D", "nightly")
    project.git("branch", "-D", "nightly")
    project.lanes("run", code=2)
    assert origin.files("nightly") == {"README"}
    origin.git("branch", "-m", "main", "trunk")
    assert "has no branch main" in project.lanes("run", "--target", "main", code=1).stderr


def test_what_the_team_removes_after_a_squash_stays_removed(project, origin):
    project.agent(WRITE, NIGHTLY + "push = true")
    project.board({"id": "a"}, {"id": "b"})
    project.lanes("run")
    teammate = origin.fresh()
    teammate.git("merge", "-q", "--squash", "origin/nightly")
    teammate.git("commit", "-qm", "The night (#1)")
    teammate.git("rm", "-q", "a.txt")
    teammate.git("commit", "-qm", "Not that one")
    teammate.git("push", "-q", "origin", "HEAD:main")
    project.lanes("run", "--commit-message", "chore: {title_lower}")
    assert origin.files("nightly") == {"README", "b.txt"}
    assert project.git("log", "-1", "--format=%s", "nightly") == "chore: merge origin/main into nightly"


def test_a_commit_that_the_host_refuses_holds_up_no_other(project, origin):
    origin.hook("pre-receive", "read old new ref; ! git cat-file -e $new:bad.txt 2> /dev/null")
    project.agent(WRITE, PUSH + "lanes = 1")
    project.board({"id": "bad"}, {"id": "x"}, {"id": "y"})
    project.lanes("run", code=2)
    assert origin.files() == {"README", "x.txt", "y.txt"} and project.lines("ran") == ["bad", "x", "y"]


def test_work_that_is_held_names_the_real_cause(project, origin):
    project.agent(WRITE, PUSH + NOT_BROKEN + "check_timeout = 2")
    project.commit({"mine": ""})
    origin.push({"broken": ""})
    project.board({"id": "a"})
    project.lanes("run", code=2)
    assert project.tasks()["a"]["reason"].startswith("origin/main fails the checks")
    project.git("remote", "set-url", "origin", "gone.git")
    assert "does not appear" in project.lanes("doctor", "--quick", code=None).stdout
