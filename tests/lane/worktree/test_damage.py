"""A damaged worktree, or a `git gc --prune=now` at the worst moment, costs no task anything."""

import subprocess

from tests.injection import injecting
from tests.lane.worktree.test_leftovers import by_task, chain, changed
from tests.run.overnight import aftermath

FIND = 'lane=$PWD; admin=$(git rev-parse --absolute-git-dir); notes="${PWD%/*}/notes/${PWD##*/}"'
KEEPS_THE_FILES = {
    "index": "echo garbage > $admin/index",
    "no-index": "rm $admin/index*",
    "head": "echo garbage > $admin/HEAD",
    "no-head": "rm $admin/HEAD",
    "link": "echo garbage > $lane/.git",
    "no-admin": "rm -r $admin",
    "locks": "touch $admin/index.lock $admin/HEAD.lock",
    "notes": "rm -r $notes; touch $notes",
    "modes": "chmod 0 $lane/README $lane/sub",
}
LOSES_THE_FILES = {
    "deleted": "rm -r $lane",
    "replaced": "rm -r $lane; mkdir $lane; echo mine > $lane/foreign",
    "linked": "rm -r $lane; ln -s $SCRATCH $lane",
}
DAMAGE = KEEPS_THE_FILES | LOSES_THE_FILES
WORK = "echo $LANES_TASK_ID >> $SCRATCH/paid; echo work > sub/$LANES_TASK_ID"
ONCE = "mkdir $SCRATCH/once-$LANES_TASK_ID 2> /dev/null"


def assert_each_landed_uncharged(project, names):
    tasks = project.tasks()
    assert {name: (tasks[name]["attempts"], changed(project, name)) for name in names} == {
        name: (1, [f"sub/{name}"]) for name in names
    }


def test_damage_under_an_agent(project):
    project.commit({"sub/file": ""})
    scripts = DAMAGE | {"fails": "rm -r $admin; exit 1"}
    project.agent(f"{FIND}; {WORK}; {ONCE} || exit 0\n{by_task(**scripts)}", "lanes = 1\nrepairs = 0")
    chain(project, *scripts)
    project.lanes("run")
    assert_each_landed_uncharged(project, scripts)
    assert sorted(project.lines("paid")) == sorted([*scripts, *LOSES_THE_FILES, "fails"])
    assert [path.read_text() for path in project.root.glob("state/lanes/*/lane-1-*/foreign")] == ["mine\n"]
    assert len(project.git("worktree", "list").splitlines()) == 2
    project.git("fsck")


def test_damage_under_a_check(project):
    project.commit({"sub/file": ""})
    names = ("index", "no-head", "locks", "deleted")
    check = project.script("check", f"{FIND}; ! {ONCE} || {by_task(**DAMAGE)}; git add . && test -f README")
    project.agent(WORK, "lanes = 1\nrepairs = 0\ncheck_retries = 0")
    project.board(*({"id": name, "checks": [str(check)]} for name in names))
    project.lanes("run")
    assert_each_landed_uncharged(project, names)


def test_damage_between_runs(project):
    project.commit({"sub/file": ""})
    # Each agent waits for the others, so that every lane is used.
    meet = "cd $SCRATCH; touch $ROUND-$LANES_LANE; until [ $(ls $ROUND-* | wc -l) = 6 ]; do sleep 0.02; done"
    damage = [DAMAGE[name] for name in ("index", "head", "notes", "replaced", "linked")]
    damage.append(": > $admin/commondir")
    project.agent(f"test -f made && {WORK}; {meet}", 'lanes = 6\nrepairs = 0\nsetup = ["touch made"]')
    project.board(*({"id": f"a{number}"} for number in range(6)))
    project.lanes("run", env={"ROUND": "a"})
    for lane, script in zip(sorted(project.root.glob("state/lanes/*/lane-?")), damage, strict=True):
        subprocess.run(["sh", "-ec", f"{FIND}; {script}"], cwd=lane, env=project.env, check=True)
    names = [f"b{number}" for number in range(6)]
    project.board(*({"id": name} for name in names))
    project.lanes("run", env={"ROUND": "b"})
    assert_each_landed_uncharged(project, names)
    assert len(list(project.root.glob("state/lanes/*/lane-4-found/foreign"))) == 1
    project.git("fsck")


def test_unsaved_work_outlives_its_git_dir_in_a_sparse_checkout(project):
    project.commit({"sub/file": "", "far/file": ""})
    project.git("sparse-checkout", "set", "sub")
    here, _ = project.signal("here"), project.signal("go")
    wait = "echo > $SCRATCH/here; read _ < $SCRATCH/go"
    project.agent(f"{FIND}; {ONCE} || exit 0; {WORK}; rm -r $admin $notes; {wait}")
    project.board({"id": "a"})
    run = project.start("run")
    here.wait()
    aftermath.kill_everything(project)
    run.wait()
    project.lanes("run")
    assert_each_landed_uncharged(project, ["a"])


# gc lists what is reachable before a lane's ref is set, and deletes the rest afterwards.
LATE_PRUNE = """
import os, sys
if "lanes.executors.local.fork_server" in sys.orig_argv:
    from lanes.lane.worktree.git_state import GitState
    from lanes.lane.workspace import Workspace
    keep_commit, set_ref, seen = Workspace.keep_commit, GitState.set_ref, set()
    def prune(git, git_dir, commit):
        for oid in git("rev-list", "--objects", "--no-object-names", commit, f"^{commit}^").split()[1:]:
            (git_dir / "objects" / oid[:2] / oid[2:]).unlink()
    def before_the_look(self, ref, commit):
        set_ref(self, ref, commit)
        if "/early" in ref and ref not in seen:
            seen.add(ref)
            prune(self._git, self._layout.git_dir, commit)
    def after_the_look(self, ref, commit, parent):
        if "/late" not in ref:
            return keep_commit(self, ref, commit, parent)
        (self.layout.git_dir / "gc.pid").touch()
        keep_commit(self, ref, commit, parent)
        prune(self.worktree.git, self.layout.git_dir, commit)
    GitState.set_ref, Workspace.keep_commit = before_the_look, after_the_look
"""


def test_a_gc_that_began_before_the_ref_was_set(project):
    project.commit({".gitignore": "sub/\n"})
    project.agent(f"mkdir -p sub; {WORK}; echo $LANES_TASK_ID > sub/$LANES_TASK_ID; git add -f sub")
    chain(project, "early", "late")
    project.lanes("run", env=injecting(project, LATE_PRUNE))
    assert_each_landed_uncharged(project, ["early", "late"])
    assert project.lines("paid") == ["early", "late"]
    project.git("fsck")


def test_a_gc_under_a_repair_that_replaced_the_index(project):
    project.commit({"file": "base\n"})
    user = f"unset GIT_CONFIG_PARAMETERS; cd {project.path}; echo user > file; git commit -qm Mine file"
    gc = f"cd {project.path}; git gc -q --prune=now; git for-each-ref > $SCRATCH/refs"
    repair = f"echo both > file; git add file; {gc}"
    project.agent(f"if {ONCE}; then echo task > file; {user}; else {repair}; fi")
    project.board({"id": "a"})
    project.lanes("run")
    assert project.git("show", "main:file") == "both"
    assert project.lines("refs")[-1].endswith("refs/lanes/starts/lane-1")
    assert project.git("for-each-ref", "refs/lanes/starts") == ""
    project.git("fsck")
