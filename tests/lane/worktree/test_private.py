"""What runs in a lane has a stash, config, hooks and branches of its own, and can read the user's."""

import shutil

import pytest

from tests.landing.test_repositories import FILE_PROTOCOL, clone
from tests.lane.gates.test_commit_hooks import hook
from tests.lane.worktree.test_leftovers import by_task, chain, changed
from tests.project import Project

MEDDLE = """git stash; git stash pop; git stash clear; git branch -D keep; git tag -d v1; git tag v2
git update-ref refs/heads/spare HEAD; git remote remove other; git config user.name Meddler
git config --global user.email meddler@example.invalid
git reflog expire --expire=now --all; git gc --prune=now
echo 'exit 1' > "$(git rev-parse --git-path hooks)/post-commit"
echo junk >> "$(git rev-parse --git-path info/exclude)"
true"""


def users_git(project):
    files = [project.root / "home/.gitconfig", *project.root.glob("hooks/*")]
    files += [project.path / ".git" / name for name in ("config", "info/exclude")]
    files += project.path.glob(".git/hooks/*")
    refs = project.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    others = [line for line in refs if not line.startswith(("refs/lanes/", "refs/heads/main "))]
    return {file: file.read_bytes() for file in files}, others, project.git("stash", "list")


@pytest.mark.parametrize("own_hooks_folder", [False, True])
def test_no_program_in_a_lane_changes_the_users_repository(project, own_hooks_folder):
    project.write({"README": "draft\n"})
    project.git("stash", "-q")
    project.git("branch", "keep")
    project.git("tag", "v1")
    project.git("remote", "add", "other", "../nowhere")
    project.git("config", "--global", "user.email", "user@example.invalid")
    meddle = project.script("meddle", MEDDLE)
    if own_hooks_folder:
        project.git("config", "--global", "core.hooksPath", str(project.root / "hooks"))
    folder = "../hooks" if own_hooks_folder else ".git/hooks"
    hook(project, "commit-msg", f"{meddle}; echo >> $SCRATCH/hook", folder)
    project.agent(f"{meddle}; touch a", f'setup = ["{meddle}"]\ncheck = ["{meddle}"]')
    project.board({"id": "a"})
    before = users_git(project)
    project.lanes("run")
    assert users_git(project) == before
    assert changed(project, "a") == ["a"] and project.lines("hook")
    assert project.git("log", "-n1", "--format=%an") == "Test"
    project.git("fsck")


def test_a_lane_reads_the_users_refs_and_settings_and_sees_the_target_move(project):
    project.git("tag", "-am", "One", "v1")
    clone(project)
    project.git("remote", "set-url", "origin", "../repo")
    project.git("branch", "topic/é")
    project.git("pack-refs", "--all")
    odd = 'say "hi" \\ ;#\n\tthere '
    project.git("config", 'odd.a "b".c.value', odd)
    project.write({"../home/work": "[work]\n\tflag\n"})
    project.git("config", "--global", f"includeIf.gitdir:{project.path}/.path", "work")
    reads = (
        "git describe; git rev-parse --abbrev-ref origin/HEAD topic/é HEAD; git config --bool work.flag\n"
        """git config --local 'odd.a "b".c.value'; git fetch -q && git fsck && lanes task list --json >&2"""
    )
    waits = "until git cat-file -e main:first 2> /dev/null; do sleep 0.05; done"
    project.agent(
        by_task(
            first="read _ < $SCRATCH/go; touch first",
            second=f"set -e; ({reads}) > read; echo > $SCRATCH/go; {waits}",
        ),
        "repairs = 0\ntimeout = 60",
    )
    project.signal("go")
    project.board({"id": "first", "priority": 0}, {"id": "second"})
    project.lanes("run")
    lines = (project.path / "read").read_text().split("\n", 5)
    assert lines[3] in ("lane-1", "lane-2")
    assert lines == ["v1", "origin/main", "topic/é", lines[3], "true", f"{odd}\n"]


def test_no_ordinary_push_leaves_a_lane_but_a_tests_own_does(project):
    remote = project.root / "remote.git"
    project.git("clone", "-q", "--bare", ".", str(remote))
    project.git("remote", "add", "origin", str(remote))
    project.git("remote", "add", "two", "../elsewhere")
    project.git("remote", "set-url", "--push", "two", str(remote))
    project.git("config", "--global", f"url.{remote}.pushInsteadOf", "short:")
    library = Project(project.root, "library")
    project.git(*FILE_PROTOCOL, "submodule", "-q", "add", str(library.path), "lib")
    project.git("commit", "-qm", "Add the library")
    project.agent(
        f"git remote add new {remote}\nfor to in origin two new short: {remote} {project.path}; do\n"
        "git push --no-verify $to HEAD:refs/heads/pushed && exit 1; done\n"
        "git -C lib push origin HEAD:refs/heads/pushed && exit 1\n"
        "touch a; cd $TMPDIR; git init -q --bare far\n"
        "git clone -q $OLDPWD near; git -C near push ../far HEAD",
        "repairs = 0",
    )
    project.board({"id": "a"})
    project.lanes("run")
    assert project.git("-C", str(remote), "branch", "--format=%(refname:short)") == "main"


def test_no_push_leaves_a_submodule_that_setup_cloned(project):
    library = Project(project.root, "library")
    project.git(*FILE_PROTOCOL, "submodule", "-q", "add", str(library.path), "lib")
    project.git("commit", "-qm", "Add the library")
    project.git("submodule", "-q", "deinit", "lib")
    project.agent(
        "git -C lib push origin HEAD:refs/heads/pushed 2> said; cp lib/README copied",
        'setup = ["git -c protocol.file.allow=always submodule update --init"]',
    )
    project.board({"id": "a"})
    project.lanes("run")
    assert "push-from-a-lane" in project.git("show", "main:said")
    assert library.git("branch", "--list", "pushed") == ""


@pytest.mark.parametrize(
    ("body", "setup"),
    [
        ('. "$(dirname "$0")/lib/common"', "true"),
        ('exec "$(dirname "$0")/../../lint"', "true"),
        ("true", "ln -sf ../../lint $(git rev-parse --git-path hooks)/pre-commit"),
    ],
)
def test_an_agents_own_commit_runs_a_hook_with_its_helpers(project, body, setup):
    note = 'echo "$WHO" >> $SCRATCH/ran'
    hook(project, "lint", note, ".")
    project.git("add", "lint")
    project.git("commit", "-qm", "Add a linter")
    hook(project, "pre-commit", body)
    project.write({".git/hooks/lib/common": note})
    project.agent("touch a; git add a; WHO=agent git commit -qm Mine", f'repairs = 0\nsetup = ["{setup}"]')
    project.board({"id": "a"})
    project.lanes("run")
    assert "agent" in project.lines("ran")


def test_what_setup_does_in_git_lasts_and_what_an_agent_does_goes(project):
    install = project.script(
        "install",
        "echo >> $SCRATCH/installs; git config tool.ready yes; git tag made\n"
        'file="$(git rev-parse --git-path hooks)/pre-commit"\n'
        """echo 'test ! -e bad' > "$file"; chmod +x "$file" """,
    )
    disarm = 'rm "$(git rev-parse --git-path hooks)/pre-commit"; git config core.hooksPath /dev/null'
    project.agent(
        by_task(
            bad=f"{disarm}; git config tool.ready no; git tag -d made; git branch left; touch bad",
            after="{ git config tool.ready; git tag; git branch --list left; } > after",
        ),
        f'lanes = 1\nrepairs = 0\nsetup = ["{install}"]',
    )
    project.board({"id": "bad"})
    project.lanes("run", code=2)
    assert "pre-commit" in project.tasks()["bad"]["reason"]
    project.board({"id": "after"})
    project.lanes("run", "--id", "after")
    assert project.git("show", "main:after").split() == ["yes", "made"]
    assert len(project.lines("installs")) == 1


def test_lanes_obeys_no_setting_and_follows_no_link_that_an_agent_left(project):
    project.write({"../scratch/outside/config": "mine\n"})
    own = "own=$(git rev-parse --git-common-dir); touch $LANES_TASK_ID\n"
    scripts = {
        "filter": "git config filter.x.clean 'touch $SCRATCH/ran'; echo '* filter=x' > .gitattributes",
        "file": "for name in config packed-refs; do ln -sf $SCRATCH/outside/config $own/$name; done",
        "folders": "cd $own; for d in hooks refs objects work*; do rm -r $d; ln -s $SCRATCH/outside $d; done",
        "whole": "rm -r $own; ln -s $SCRATCH/outside $own",
        "pipe": "rm $own/config; mkfifo $own/config $own/refs/heads/pipe",
        "last": "git status",
    }
    project.agent(own + by_task(**scripts), "lanes = 1\nrepairs = 0")
    chain(project, *scripts)
    project.lanes("run")
    assert not (project.scratch / "ran").exists()
    assert [(file.name, file.read_text()) for file in project.scratch.glob("outside/*")] == [
        ("config", "mine\n")
    ]


def test_an_agents_own_commits_are_kept_until_its_task_is_cleaned_away(project):
    side = "git switch -qc side; touch s; git add s; git commit -qm Side; git switch -q -"
    head = "touch h; git add h; git commit -qm Head"
    scratch = 'echo notes.txt >> "$(git rev-parse --git-path info/exclude)"; touch notes.txt'
    project.agent(
        by_task(
            aside=side,
            full=f"{side}; touch t; git stash -qum Shelved; {head}; git gc -q; {scratch}",
        ),
        "repairs = 0",
    )
    project.board({"id": "aside"}, {"id": "full"})
    project.lanes("run", code=2)

    def kept(task):
        return sorted(
            project.git("for-each-ref", "--format=%(subject)", f"refs/lanes/heads/**/{task}-*").splitlines()
        )

    assert changed(project, "full") == ["h"]
    assert [subject.split()[-1] for subject in kept("full")] == ["Head", "Shelved", "Side"]
    assert "a commit of its own: git show" in project.tasks()["aside"]["reason"]
    project.lanes("clean")
    project.git("gc", "-q", "--prune=now")
    project.git("fsck")
    assert (kept("full"), kept("aside")) == ([], ["Side"])


def test_a_lane_of_a_partial_clone_fetches_what_it_lacks(project):
    project.commit({"README": "second\n"})
    clone(project, "--filter=blob:none")
    project.agent("git show HEAD~:README > old")
    project.board({"id": "a"})
    project.lanes("run")
    assert project.git("show", "main:old") == "start"


@pytest.mark.skipif(not shutil.which("git-lfs", path="/usr/bin"), reason="needs git-lfs")
def test_git_in_a_lane_finds_the_users_lfs_files(project):
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "payload\n"})
    project.agent("rm old.bin; git checkout old.bin && cp old.bin new.bin && git add . && git commit -m Mine")
    project.board({"id": "a"})
    project.lanes("run")
    assert (project.path / "new.bin").read_text() == "payload\n"
    project.git("lfs", "fsck")
