"""A run names what changed the checkout and the target from outside, and stops for a lane's own work."""

import re

import pytest

from tests.project import GIT

COMMIT = "echo loose > policy; git commit -qam Loosen"
FETCH = f"{COMMIT}; git -C $TOP fetch -q $PWD HEAD"
WAYS = {
    "cherry-pick": f"{FETCH}; git -C $TOP cherry-pick FETCH_HEAD; git reset -q --hard HEAD~; touch more",
    "merge": f"{FETCH}; git -C $TOP merge -q --no-ff -m Loosen FETCH_HEAD",
    "update-ref": f"{FETCH}; git -C $TOP update-ref refs/heads/main FETCH_HEAD",
    "apply": "echo loose > policy; git diff | git -C $TOP apply; git -C $TOP commit -qam Loosen",
    "straight": f"cd $TOP; {COMMIT}",
    "beside": f"touch more; cd $TOP; {COMMIT}",
}


def warnings(project, start):
    return [each["text"] for each in project.events("notice") if re.match(start, each["text"])]


def changed_files(project):
    (text,) = warnings(project, "These changed in your checkout")
    return text.split(": ")[1].partition(". If")[0].split(", ")


def test_changed_files_are_named_but_not_those_that_lanes_or_nobody_changed(project):
    names = ["edited", "again", "dirty", "deleted", "gone", "restored", "committed", "landed"]
    project.commit(dict.fromkeys(names, "old\n") | {".gitignore": "*.log\n", "tasks.md": "- [ ] Do it\n"})
    project.write(dict.fromkeys(["again", "dirty", "restored", "committed", "draft", "idea"], "mine\n"))
    (project.path / "gone").unlink()
    project.agent(
        f"echo new > landed; echo new > committed; cd {project.path}; echo x > edited; echo x > again; "
        "rm deleted draft; git checkout -q restored; unset GIT_CONFIG_PARAMETERS; "  # The rest is the user's.
        "git commit -qm Mine committed; git revert --no-edit HEAD; mkdir new; touch new/file a.log"
    )
    done = project.lanes("run", "tasks.md", "--write-back")
    assert changed_files(project) == ["again", "deleted", "draft", "edited", "new/file", "restored"]
    assert "new/file" in done.stdout
    assert "[x]" in (project.path / "tasks.md").read_text()


def test_an_edit_before_the_first_status_ends_is_named_when_the_run_stops_early(project):
    project.commit({"edited": "old\n", "deleted": "old\n"})
    project.signal("edited")
    (project.root / "bin").mkdir()
    first = f'[ "$(pwd -P)" = {project.path} ] && mkdir $SCRATCH/once 2>/dev/null'
    project.script(
        "bin/git", f'case "$*" in *" status "*) {first} && read x < $SCRATCH/edited;; esac; exec {GIT} "$@"'
    )
    project.agent(f"touch work; cd {project.path}; echo x > edited; rm deleted; echo > $SCRATCH/edited")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    project.lanes("run", "--max-iterations", 1, env={"PATH": f"{project.root}/bin:{project.env['PATH']}"})
    assert changed_files(project) == ["deleted", "edited"]


@pytest.mark.parametrize("way", WAYS)
def test_a_lanes_own_work_on_the_target_stops_the_run(project, way):
    project.commit({"policy": "strict\n"})
    body = f"if mkdir $SCRATCH/once; then {WAYS[way]}; else touch $LANES_TASK_ID; fi"
    project.agent(f"TOP={project.path}; echo $LANES_TASK_ID >> $SCRATCH/ran; {body}", 'protect = ["policy"]')
    project.board({"id": "a"}, {"id": "b"})
    # With both of these, git would not look at its settings for the committer.
    identity = {"GIT_COMMITTER_NAME": "It's me", "GIT_COMMITTER_EMAIL": "me@example.invalid"}
    done = project.lanes("run", "-j", 1, code=1, env=identity if way == "merge" else {})
    detail = project.events("run_finished")[0]["detail"]
    assert "task a in lane-1" in detail and project.git("log", "-1", "--format=%h") in detail
    assert "its own unchecked work" in done.stdout + done.stderr
    assert project.lines("ran") == ["a"] and project.landed() == []
    assert project.git("show", "main:policy") == "loose"
    assert project.tasks()["a"].get("attempts", 0) == (1 if way in ("cherry-pick", "beside") else 0)
    project.git(*re.search("`git (.*?)`", detail)[1].split())
    assert project.git("show", "main:policy") == "strict" and project.git("status", "-suno") == ""
    if way == "straight":
        project.lanes("run")
        assert sorted(project.landed()) == ["a", "b"]


def test_a_lane_that_takes_a_commit_off_the_target_stops_the_run(project):
    project.commit({"mine": "kept\n"}, "The user's")
    project.agent(f"git -C {project.path} reset -q --hard HEAD~; touch a")
    project.board({"id": "a"})
    project.lanes("run", code=1)
    detail = project.events("run_finished")[0]["detail"]
    assert "took commits off main" in detail and "The user's" in detail and project.landed() == []
    project.git(*re.search("`git (.*?)`", detail)[1].split())
    project.lanes("run")
    assert project.git("ls-files").split() == ["README", "a", "mine"]
    assert project.tasks()["a"]["attempts"] == 1


def test_nothing_lands_on_a_lanes_work_while_its_agent_goes_on(project):
    project.signal("moved")
    go = project.signal("go")
    stray = f"echo x > new; cp new {project.path}; cd {project.path}; git add new; git commit -qm Stray"
    project.agent(
        f"if [ $LANES_TASK_ID = a ]; then {stray}; echo > $SCRATCH/moved; read x < $SCRATCH/go; "
        "else read x < $SCRATCH/moved; touch b; fi"
    )
    project.board({"id": "a"}, {"id": "b"})
    run = project.start("run", "-j", 2)
    next(line for line in run.stdout if "Stray" in line)
    project.lanes("task", "create", "--id", "c", "Another")
    go.send()
    assert run.wait(60) == 1
    assert project.landed() == [] and len(project.events("attempt_started")) == 2
    assert len(project.git("for-each-ref", "refs/lanes/attempts").splitlines()) == 2


def test_the_users_commits_are_named_and_never_stop_the_run(project):
    project.commit({"policy": "strict\n"})
    working, go = project.signal("working"), project.signal("go")
    project.agent(f"{COMMIT}; touch more; echo $PWD > $SCRATCH/working; read x < $SCRATCH/go")
    project.board({"id": "a"})
    run = project.start("run")
    project.git("pull", "-q", "--ff-only", working.wait(), "HEAD")
    for number in range(11):
        project.git("commit", "-q", "--allow-empty", "-m", f"Mine \x1b[31m{number}")
    newest = project.git("log", "-1", "--format=%h")
    go.send()
    assert run.wait(60) == 0 and project.landed() == ["a"]
    (text,) = warnings(project, "12 commits reached main")
    assert f'{newest} Test, "Mine \\x1b[31m10"' in text and text.endswith("and 2 more.")


def test_a_commit_after_the_last_landing_is_named_and_other_repositories_see_no_mark(project):
    other = (
        "git init -q $TMPDIR/r; git -C $TMPDIR/r -c user.name=Own -c user.email=o@o var GIT_COMMITTER_IDENT"
    )
    late = f"git -C {project.path} commit -q --allow-empty -m Late"
    project.agent(f"if [ $LANES_TASK_ID = a ]; then touch a; else {other} > $SCRATCH/who; {late}; fi")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"], "kind": "response"})
    project.lanes("run", "-j", 1, "--max-iterations", 2, code=None)
    (text,) = warnings(project, "A commit reached main")
    assert '"Late", from task b in lane-1' in text
    assert project.events("run_finished")[0]["stop_reason"] != "error"
    assert project.lines("who")[0].startswith("Own <o@o>")
