"""What a lane keeps between tasks, and what it takes for a task's work."""

import re
import stat
from pathlib import Path

BY_TASK = "case $LANES_TASK_ID in\n{}\nesac"


def by_task(**scripts):
    return BY_TASK.format("\n".join(f"{name}) {script} ;;" for name, script in scripts.items()))


def chain(project, *ids):
    project.board(*({"id": name, "blocked_by": list(ids[at - 1 : at])} for at, name in enumerate(ids)))


def changed(project, task_id):
    commit = project.git("log", "--format=%H", f"--grep=^Lanes-Task: {task_id}$")
    return project.git("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", commit).split("\0")[:-1]


def test_setup_runs_once_for_a_lane_and_again_when_its_inputs_change(project):
    project.commit(
        {"deps.lock": "1\n", "boot.sh": 'echo "$LANES_LANE $(cat deps.lock)" >> $SCRATCH/setups\n'}
    )
    scripts = by_task(lock="echo 2 > deps.lock", boot="echo '# more' >> boot.sh")
    project.agent(f"{scripts}\necho > $LANES_TASK_ID.txt", 'lanes = 1\nsetup = ["sh boot.sh"]')
    chain(project, "a", "b")
    project.lanes("run")
    chain(project, "c")
    project.lanes("run")
    assert project.lines("setups") == ["1 1"]
    chain(project, "lock", "d", "boot", "e")
    project.lanes("run")
    assert project.lines("setups") == ["1 1", "1 2", "1 2"]


def test_caches_stay_warm_and_nothing_else_leaks_or_is_committed(project):
    project.commit({".gitignore": "target/\n*.log\nout/\n", "fixtures/node_modules/old.js": ""})
    project.write({".env": "A=1\n", "app/.env": "B=2\n", "node_modules/x/.env": "", "local.json": "{}"})
    project.write({".worktreeinclude": "local.json\n"})
    first = (
        "mkdir -p target out/cache; touch target/warm out/cache/warm out/junk a.log $TMPDIR/t a; "
        "echo edited > .env; rm app/.env; touch fixtures/node_modules/new.js; git add -f .env made"
    )
    second = "find . $TMPDIR -type f ! -name .git | sort > $SCRATCH/seen; cat .env > b"
    project.agent(
        by_task(a=first, b=second),
        'lanes = 1\ncopy = [".env"]\nkeep = ["out/cache/"]\ncheck = ["test -f made && touch report.xml"]\n'
        'setup = ["touch made; ln -s /nowhere node_modules; echo setup >> README"]',
    )
    chain(project, "a", "b")
    project.lanes("run")
    assert changed(project, "a") == ["a", "fixtures/node_modules/new.js"]
    assert changed(project, "b") == ["b"]
    assert project.git("show", "main:b") == "A=1"
    assert {name.removeprefix("./") for name in project.lines("seen")} == {
        *(".env", "app/.env", "local.json", "made", "target/warm", "out/cache/warm"),
        *(".gitignore", "README", "a", "fixtures/node_modules/old.js", "fixtures/node_modules/new.js"),
    }


def test_check_output_is_no_work_even_when_the_agent_runs_the_check(project):
    project.agent("touch coverage.xml work", 'check = ["touch coverage.xml"]')
    chain(project, "a")
    project.lanes("run")
    assert changed(project, "a") == ["work"]


def test_a_package_that_an_agent_installed_on_the_side_does_not_stay(project):
    project.agent(
        by_task(
            a="mkdir node_modules/extra; touch a",
            b="ls node_modules > b; git clean -fdxq -e b",
            c="ls node_modules > c",
        ),
        'lanes = 1\nsetup = ["mkdir -p node_modules/declared"]',
    )
    chain(project, "a", "b", "c")
    project.lanes("run")
    assert project.git("show", "main:b") == project.git("show", "main:c") == "declared"


def test_no_check_passes_thanks_to_what_a_fresh_clone_would_lack(project):
    leaves = {"folder": "data/empty", "package": "node_modules/extra", "python": ".venv/lib"}
    scripts = by_task(**{name: f"mkdir -p {path}" for name, path in leaves.items()})
    project.agent(f"{scripts}; touch $LANES_TASK_ID", "repairs = 0\nstale_threshold = 0")
    project.board(*({"id": name, "checks": [f"test -d {path}"]} for name, path in leaves.items()))
    project.lanes("run", code=2)
    assert set(project.statuses().values()) - {"backlog"} == {"parked"}
    project.board({"id": "fine"})
    project.lanes("run", "--setup", "mkdir -p tmp/pids", "--check", "test -d tmp/pids")
    assert project.landed() == ["fine"]


def test_the_files_are_the_result_whatever_the_agent_did_to_git(project):
    project.commit({".gitignore": "dist/\n", "swap": "file\n", "folder/inner": "x\n", "run.sh": ""})
    scripts = {
        "commits": "touch one; git add .; git commit -qm one; touch two",
        "amends": "touch three; git add .; git commit -q --amend -m mine",
        "switches": "git switch -qc side; touch four; git add .; git commit -qm four",
        "rebases": "touch five; git add .; git commit -qm five; git rebase -x false HEAD~1; true",
        "unlinks": "rm .git; touch six",
        "inits": "rm .git; git init -q; touch seven; git add .",
        "locks": 'touch eight "$(git rev-parse --git-dir)/index.lock"',
        "hides": "git update-index --assume-unchanged README; echo more >> README",
        "forces": "mkdir dist; touch dist/wanted dist/junk; git add -f dist/wanted",
        "untracks": "echo one >> .gitignore; git rm -q --cached one two",
        "thins": "git sparse-checkout set --no-cone /nine; touch nine",
        "names": """touch -- -rf 'a b' 'é*' ':(top)x' "$(printf 'new\\nline')" """,
        "swaps": "rm -r swap folder; mkdir swap; touch swap/inner; ln -s swap folder; chmod +x run.sh",
        "bytes": """touch "$(printf 'bad\\377')" """,
        "last": "git status --porcelain --ignored -b > $SCRATCH/status; ls $(git rev-parse --git-dir) > last",
    }
    project.git("config", "core.ignoreStat", "true")
    project.agent(by_task(**scripts), "lanes = 1\nrepairs = 0")
    chain(project, *scripts)
    project.lanes("run")
    assert {name: changed(project, name) for name in scripts if name != "bytes"} == {
        "commits": ["one", "two"],
        "amends": ["three"],
        "switches": ["four"],
        "rebases": ["five"],
        "unlinks": ["six"],
        "inits": ["seven"],
        "locks": ["eight"],
        "hides": ["README"],
        "forces": ["dist/wanted"],
        "untracks": [".gitignore", "one"],
        "thins": ["nine"],
        "names": ["-rf", ":(top)x", "a b", "new\nline", "é*"],
        "swaps": ["folder", "folder/inner", "run.sh", "swap", "swap/inner"],
        "last": ["last"],
    }
    assert project.lines("status") == ["## lane-1"]
    assert '"bad\\377"' in project.git("ls-tree", "--name-only", "main")
    assert not [event for event in project.events("notice") if "died" in event["text"]]
    assert "rebase" not in project.git("show", "main:last")
    assert project.git("log", "-n1", "--format=%s", "--glob=refs/lanes/heads/amends-*") == "mine"


def test_what_cannot_be_committed_is_refused_by_name_and_kept(project):
    nested = "git init -q vendor; echo precious > vendor/file; touch ok"
    scripts = by_task(nested=nested, huge="truncate -s 3M big.bin", after="ls > after")
    project.agent(scripts, "lanes = 1\nrepairs = 0\nmax_file_mb = 2")
    project.board({"id": "nested"}, {"id": "huge"}, {"id": "after"})
    project.lanes("run", code=2)
    tasks = project.tasks()
    assert "vendor/ is a submodule, or a git repository" in tasks["nested"]["reason"]
    assert "big.bin has 3 MB" in tasks["huge"]["reason"]
    assert project.git("show", "main:after").split() == ["README", "after"]
    [kept] = (project.root / "state").glob("lanes/*/lane-1-nested-*/vendor/file")
    assert kept.read_text() == "precious\n"
    assert str(kept.parent.parent) in tasks["nested"]["reason"]


def test_a_deleted_lane_is_no_work_and_a_stash_is_named(project):
    scripts = by_task(
        itself='rm -rf "$PWD"',
        state='rm -rf "$XDG_STATE_HOME"; mkdir -p "$PWD"; touch "$PWD/late"',
        stashes="touch work; git stash -qu",
        after="ls > after",
    )
    project.agent(scripts, 'lanes = 1\nrepairs = 0\nstale_threshold = 0\nsetup = ["touch made"]')
    project.board(*({"id": name} for name in ("itself", "state", "stashes", "after")))
    project.lanes("run", code=2)
    tasks = project.tasks()
    for name in ("itself", "state"):
        assert (tasks[name]["status"], tasks[name]["attempts"]) == ("in_progress", 0)
        assert "folder was deleted" in tasks[name]["reason"]
    project.git(*re.search(r"git (stash apply \w+)", tasks["stashes"]["reason"])[1].split())
    assert (project.path / "work").exists()
    assert project.landed() == ["after"]
    assert project.git("show", "main:after").split() == ["README", "after", "made"]


def test_each_lane_has_its_own_ports_and_temporary_folder_outside_the_repository(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(
        'echo "$LANES_PORT_BASE $LANES_PORT_COUNT $TMPDIR $PWD" > $SCRATCH/here; read _ < $SCRATCH/go\n'
        "setsid sleep 600 & echo $! > $LANES_TASK_ID"
    )
    project.board({"id": "a"}, {"id": "b"})
    run = project.start("run", "-j2", env={"LANES_PORTABLE": "1"})
    one, two = here.wait().split(), here.wait().split()
    assert abs(int(one[0]) - int(two[0])) >= int(one[1])
    assert one[2] != two[2] and stat.S_IMODE(Path(one[2]).stat().st_mode) == 0o700
    assert not Path(one[3]).is_relative_to(project.path)
    go.send(2)
    assert run.wait() == 0
    assert not Path(one[2]).exists()
    left = Path("/proc", project.git("show", "main:a"), "cmdline")
    assert not left.exists() or not left.read_bytes()


def test_secrets_are_masked_everywhere_refused_in_commits_and_state_is_private(project):
    secrets = ("sk-live-4f9a8b7c6d5e4f3a", "ghp_0123456789abcdefXYZ")
    project.write({".env": f"API_KEY={secrets[0]}\nPORT=3000\n"})
    tell = "cat .env; echo $GH_TOKEN >&2"
    project.agent(
        f"{tell}\n" + by_task(leaks="cp .env config", red="touch red", fine="echo 3000 > port"),
        f'repairs = 1\ncopy = [".env"]\nsetup = ["{tell}"]\ncheck = ["{tell}; test ! -f red"]',
    )
    project.board({"id": "leaks"}, {"id": "red"}, {"id": "fine"})
    done = project.lanes("run", "-j1", code=2, env={"GH_TOKEN": secrets[1]})
    tasks = project.tasks()
    assert "API_KEY in .env is in config" in tasks["leaks"]["reason"]
    assert tasks["fine"]["response"].split() == ["API_KEY=[masked]", "PORT=3000"]
    tops = (project.path / ".lanes", project.path / ".git/lanes")
    stored = b"".join(file.read_bytes() for top in tops for file in top.rglob("*") if file.is_file())
    assert not any(secret in done.stdout + done.stderr or secret.encode() in stored for secret in secrets)
    assert {stat.S_IMODE(top.stat().st_mode) for top in (*tops, project.root / "state/lanes")} == {0o700}


def test_a_check_with_paths_runs_only_for_them_and_gets_the_changed_files(project):
    check = '{command = "cat $LANES_CHANGED_FILES >> $SCRATCH/web", paths = ["web/**"]}'
    project.agent("mkdir $LANES_TASK_ID; touch $LANES_TASK_ID/x note-$LANES_TASK_ID", f"check = [{check}]")
    chain(project, "api", "web")
    project.lanes("run")
    assert set(project.lines("web")) == {"web/x"}


def test_a_copy_of_a_virtual_environment_is_refused(project):
    project.write({".venv/pyvenv.cfg": ""})
    project.agent("touch a", 'copy = [".venv"]')
    assert "virtual environment" in project.lanes("run", code=1).stderr
