"""What the next run finds: agents that still run, orphans, and a checkout that git left half updated."""

import os
import shutil
import subprocess

import psutil
import pytest

from tests.run.overnight import aftermath
from tests.run.overnight.aftermath import assert_drained, finish, is_alive, until
from tests.run.overnight.scripts import WAIT, WORK, await_event, named, while_refs_are_locked


def test_running_agents_are_adopted_with_their_cost_even_by_fewer_lanes(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"""{WAIT}; {WORK}; echo '{{"total_cost_usd": 0.5}}' > $LANES_RESULT_FILE""")
    project.board(*named("a", "b", "c"))
    first = project.start("run", "-j", 3)
    here.wait(), here.wait(), here.wait()
    first.kill(), first.wait()
    for killed in (True, False):
        run = project.start("run", "-j", 1)
        await_event(project, "run_started", pid=run.pid)
        await_event(project, "lane_changed", lane=3, phase="agent")
        if killed:
            run.kill(), run.wait()
    go.send(3)
    finish(run)
    assert sorted(project.lines("starts")) == sorted(assert_drained(project))
    assert project.record("parallel_runner_status")["total_cost_usd"] == 1.5


@pytest.mark.parametrize("env", [{}, {"LANES_PORTABLE": "1"}], ids=["native", "portable"])
def test_an_agent_that_outlives_all_of_lanes_is_ended_before_its_task_starts_again(project, env):
    here = project.signal("here")
    project.agent(f"""
        if [ -e half ]; then
            for pid in $(cat half); do ps -o stat= -p $pid | grep -v Z >> $SCRATCH/rivals; done
            rm half; {WORK}
        else
            setsid sleep 600 & echo $$ $! > half; echo > $SCRATCH/here
            exec ${{LANES_PORTABLE:+env -i}} sleep 600  # as macOS shows a system program
        fi""")
    project.board(*named("a"))
    run = project.start("run", env=env)
    here.wait()
    aftermath.kill([*aftermath.fork_servers(project), psutil.Process(run.pid), *aftermath.workers(project)])
    project.lanes("run", env=env)
    assert (project.scratch / "rivals").read_text() == ""
    assert_drained(project)


def test_a_task_that_keeps_killing_its_worker_is_held_and_the_rest_lands(project):
    project.agent(f"{WORK}; [ $LANES_TASK_ID != greedy ] || {{ kill -9 $PPID; sleep 600; }}")
    project.board(*named("greedy", "modest"))
    project.lanes("run", code=2)
    assert "its worker died 5 times" in project.tasks()["greedy"]["reason"]
    assert project.landed() == ["modest"]
    aftermath.assert_no_strays(project)


@pytest.mark.parametrize("command", ["read-tree", "status"])
def test_a_git_that_is_killed_in_a_lane_costs_the_task_nothing(project, command):
    (project.root / "bin").mkdir()
    project.script(
        "bin/git",
        f"""case "$PWD $*" in */lane-1*" {command} "*) mkdir $SCRATCH/killed 2> /dev/null && kill -9 $$; esac
        exec {shutil.which("git")} "$@" """,
    )
    project.agent(WORK)
    project.board(*named("a"))
    project.lanes("run", env={"PATH": f"{project.root / 'bin'}:{project.env['PATH']}"})
    assert (project.scratch / "killed").exists()
    assert (assert_drained(project)["a"]["attempts"], project.lines("starts")) == (1, ["a"])


def test_a_half_made_worktree_is_removed_even_if_its_lane_is_never_used_again(project):
    here, _ = project.signal("here"), project.signal("go")
    project.agent(WORK)
    project.board(*named("a"))
    run = project.start("run", "--check", "true", env={"PATH": while_refs_are_locked(project, WAIT)})
    here.wait()
    aftermath.kill_everything(project)
    run.wait()
    assert os.listdir(project.path / ".git/worktrees") == ["checker-1"]
    project.lanes("run")
    assert os.listdir(project.path / ".git/worktrees") == ["lane-1"]
    assert_drained(project)


def half_land(project):
    """Leaves git waiting in the user's checkout, with the files before `m` written and those after not."""
    here, go = project.signal("here"), project.signal("go")
    files = dict.fromkeys(("b-edited", "c-deleted", "d-file", "e-folder/x", "z-edited", "notes"), "old\n")
    project.commit({**files, ".gitattributes": "m filter=slow\n"})
    slow = f'[ "$PWD" != {project.path.resolve()} ] || ! mkdir $SCRATCH/slowed || {{ {WAIT}; }}; cat'
    project.git("config", "filter.slow.smudge", slow)
    project.agent(f"""{WORK}; echo m > m; echo new | tee -a b-edited z-edited; ln -s a f-link
        rm -r c-deleted d-file e-folder; mkdir d-file; echo new | tee d-file/x e-folder""")
    project.board(*named("a"))
    project.write({"notes": "mine\n"})
    run = project.start("run")
    here.wait()
    assert (project.path / "a").exists()
    assert (project.path / ".git/index.lock").exists()
    return run, go


def assert_landed_once_around_the_notes(project):
    assert (project.landed(), project.lines("starts")) == (["a"], ["a"])
    assert project.git("status", "--porcelain", "--", ":!lanes.toml") == " M notes"
    assert (project.path / "notes").read_text() == "mine\n"


def test_a_git_that_is_killed_in_the_checkout_is_repaired_within_the_run(project):
    run, go = half_land(project)
    aftermath.kill([git for git in aftermath.gits(project) if "merge" in git.cmdline()])
    go.send()
    finish(run)
    assert_landed_once_around_the_notes(project)


@pytest.mark.parametrize("meanwhile", ["nothing", "a commit"])
def test_a_half_updated_checkout_is_repaired_by_the_next_run(project, meanwhile):
    half_land(project)
    aftermath.kill_everything(project)
    if meanwhile == "a commit":
        (project.path / ".git/index.lock").unlink()
        project.commit({"other": "mine\n"})
    project.lanes("run")
    assert_landed_once_around_the_notes(project)


@pytest.mark.parametrize("edit", ["old\nnew\nmine\n", "old"], ids=["longer", "a prefix"])
def test_mending_spares_what_the_user_has_edited_since(project, edit):
    half_land(project)
    aftermath.kill_everything(project)
    project.write({"b-edited": edit})
    assert "b-edited" in project.lanes("run", "--check-timeout", "0.1", code=2).stdout
    assert project.git("status", "--porcelain", "--", ":!lanes.toml") == " M b-edited\n M notes"
    assert (project.path / "b-edited").read_text() == edit


def test_mending_spares_the_lock_of_a_commit_that_the_user_is_writing(project):
    half_land(project)
    aftermath.kill_everything(project)
    lock = project.path / ".git/index.lock"
    lock.unlink()
    typed = project.signal("typed")
    editor = project.script("editor", 'read _ < $SCRATCH/typed; echo Mine > "$1"')
    env = project.env | {"GIT_EDITOR": str(editor)}
    with subprocess.Popen(
        [shutil.which("git"), "commit", "-q", "notes"], cwd=project.path, env=env
    ) as commit:
        until((project.path / ".git/COMMIT_EDITMSG").exists)
        until(lambda: any(str(editor) in child.cmdline() for child in psutil.Process(commit.pid).children()))
        said = project.lanes("run", code=1).stderr
        assert is_alive(commit.pid) and lock.exists()
        typed.send()
    assert commit.returncode == 0
    assert "index.lock" in said
    project.lanes("run")
    assert (project.landed(), project.git("status", "--porcelain", "--", ":!lanes.toml")) == (["a"], "")
