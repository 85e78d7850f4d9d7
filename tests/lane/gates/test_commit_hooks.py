"""The user's commit hooks and signing key."""

import shutil
import subprocess

import pytest

from tests.git.versions import needs_git

AGENT = "echo $LANES_TASK_ID >> $SCRATCH/paid; echo text > $LANES_TASK_ID"
CONVENTIONAL = "head -n1 $1 | grep -Eq '^[a-z]+: .{1,30}$' || { echo not conventional; exit 1; }"


def hook(project, name, body, folder=".git/hooks"):
    project.write({f"{folder}/{name}": f"#!/bin/sh\n{body}\n"})
    (project.path / folder / name).chmod(0o755)


def said(done):
    return " ".join((done.stdout + done.stderr).split())


def test_a_template_that_the_hook_refuses_is_found_before_paying(project):
    hook(project, "commit-msg", f"{CONVENTIONAL}\necho 'Change-Id: I1' >> $1")
    project.agent(AGENT)
    project.board({"id": "a", "title": "Add a"}, {"id": "long", "title": "Very " * 10})
    assert "commit_message" in said(project.lanes("run", code=1))
    assert set(project.statuses().values()) == {"todo"}
    project.lanes("run", "--commit-message", "feat: {title_lower}", code=2)
    assert project.lines("paid") == ["a"]
    assert "refuses its title" in project.tasks()["long"]["reason"]
    assert project.git("log", "-n1", "--format=%s %(trailers:key=Change-Id)") == "feat: add a Change-Id: I1"


def test_pre_commit_may_format_or_refuse_also_from_an_ignored_folder(project):
    project.commit({".gitignore": ".husky/_\n"})
    project.git("config", "core.hooksPath", ".husky/_")
    body = "for f in $(git diff --cached --name-only); do test $f != bad || exit 1; echo TEXT > $f; done"
    hook(project, "pre-commit", body, ".husky/_")
    project.agent(AGENT, "repairs = 0")
    project.board({"id": "good"}, {"id": "bad"})
    project.lanes("run", code=2)
    assert project.git("show", "main:good") == "TEXT"
    assert "pre-commit" in project.tasks()["bad"]["reason"]


@pytest.mark.parametrize(
    "body", ["no-such-linter", "sleep 600", "git diff --cached --name-only | grep py$ | xargs -r .tools/lint"]
)
def test_a_pre_commit_that_cannot_run_is_found_before_paying(project, body):
    project.commit({"a.py": ""})
    project.commit({"notes": ""})
    hook(project, "pre-commit", body)
    project.agent(AGENT, "check_timeout = 1")
    project.board({"id": "a"})
    assert "cannot run in a lane" in said(project.lanes("run", code=1))
    assert not project.lines("paid")
    project.lanes("run", "--no-commit-hooks")
    assert project.landed() == ["a"]


def test_a_pre_commit_that_refuses_everything_is_found_before_paying(project):
    hook(project, "pre-commit", "test -e mended || { echo unhappy; exit 1; }")
    project.agent(AGENT)
    project.board({"id": "mended"})
    assert "refuses every commit in a lane" in said(project.lanes("run", code=1))
    assert not project.lines("paid")
    project.lanes("run", "--allow-red")
    assert project.landed() == ["mended"]


@pytest.mark.parametrize(
    "rule",
    [
        "git diff --cached --name-only | grep -qx CHANGES",
        "! git diff --cached --quiet && ! git diff --cached | grep -q '^+untidy'",
        "! git diff --cached | grep -q '^+untidy' || { echo 'old: link gone.md: not found'; exit 1; }",
        "git symbolic-ref --short HEAD | grep -q '^feature/AB-12'",
    ],
)
def test_a_strict_pre_commit_that_a_task_can_satisfy_stops_nothing(project, rule):
    project.commit({"CHANGES": ""})
    project.commit({"old": "untidy\n"})
    project.git("switch", "-qc", "feature/AB-12")
    hook(project, "pre-commit", rule)
    project.agent("echo a >> CHANGES", "repairs = 0")
    project.board({"id": "a"})
    project.lanes("run")
    assert project.git("show", "--format=", "--name-only") == "CHANGES"


def test_hooks_that_stash_at_the_same_time_keep_their_own_work_and_leave_the_users_stash(project):
    project.write({"README": "mine\n"})
    project.git("stash", "-q")
    before = project.git("stash", "list", "--format=%H")
    hook(
        project,
        "pre-commit",
        "ls | grep -qx '[a-d]' || exit 0\ngit stash -q && touch $SCRATCH/stashed-$LANES_LANE\n"
        "until [ $(ls $SCRATCH/stashed-* | wc -l) = 4 ]; do sleep 0.02; done; git stash pop -q --index",
    )
    project.agent(AGENT, "repairs = 0")
    project.board(*({"id": name} for name in "abcd"))
    project.lanes("run")
    assert project.git("stash", "list", "--format=%H") == before
    assert project.git("log", "-n4", "--format=", "--name-only").split() == project.landed()[::-1]


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg"])
@pytest.mark.parametrize("command", ["doctor", "run"])
def test_a_hook_that_uses_another_repository_does_not_reach_the_users(project, name, command):
    hook(
        project,
        name,
        'set -e; cd "$(mktemp -d)"; git init -q; git config user.name Other; git config user.email o@o\n'
        "touch other; git add other; git commit -qm Other; git branch other; git ls-files >> $SCRATCH/listed",
    )
    project.agent(AGENT)
    project.board({"id": "a"})
    config = (project.path / ".git/config").read_text()
    project.lanes(command)
    assert set(project.lines("listed")) == {"other"}
    assert (project.path / ".git/config").read_text() == config
    assert project.git("branch", "--format=%(refname:short)") == "main"


def test_a_hook_needs_no_first_line_and_finds_the_scripts_of_git(project):
    hook(project, "pre-commit", "")
    project.write({".git/hooks/pre-commit": ". git-sh-setup; git diff --cached --name-only >> $SCRATCH/seen"})
    project.agent(AGENT)
    project.board({"id": "a"})
    project.lanes("run")
    assert project.lines("seen") == ["README", "a"]  # The newest commit is tried first.


@needs_git(2, 54)
def test_hooks_from_the_configuration_run_before_the_file(project):
    for name in ("on", "off"):
        project.git("config", f"hook.{name}.event", "pre-commit")
        project.git("config", f"hook.{name}.command", f"[ ! -e a ] || echo {name} >> $SCRATCH/ran")
    project.git("config", "hook.off.enabled", "false")
    hook(project, "pre-commit", "[ ! -e a ] || echo file >> $SCRATCH/ran")
    project.agent(AGENT)
    project.board({"id": "a"})
    project.lanes("run")
    assert project.lines("ran") == ["on", "file"]


@needs_git(2, 55)
def test_commit_hooks_from_the_configuration_are_gates_and_no_other_runs(project):
    project.git("config", "hook.guard.event", "pre-commit")
    project.git("config", "hook.guard.command", "test ! -e bad")
    project.git("config", "hook.sign.event", "commit-msg")
    project.git("config", "hook.sign.command", "echo 'Seen-by: hook' >>")
    for event in ("post-checkout", "post-index-change", "post-merge", "reference-transaction"):
        project.git("config", "--add", "hook.other.event", event)
    project.git("config", "hook.other.command", "echo >> $SCRATCH/other")
    project.agent(AGENT, "repairs = 0")
    project.board({"id": "bad"}, {"id": "good"})
    project.lanes("run", code=2)
    assert project.lines("other") == []
    assert project.landed() == ["good"]
    assert "Seen-by: hook" in project.git("log", "-n1")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_and_a_key_that_cannot_sign_is_found_before_paying(project):
    key = project.root / "key"
    for name, value in (("commit.gpgsign", "true"), ("gpg.format", "ssh"), ("user.signingkey", str(key))):
        project.git("config", name, value)
    project.agent(AGENT)
    project.board({"id": "a"})
    assert "cannot sign" in project.lanes("run", code=1).stderr
    assert not project.lines("paid")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    project.lanes("run")
    assert "BEGIN SSH SIGNATURE" in project.git("cat-file", "commit", "main")
