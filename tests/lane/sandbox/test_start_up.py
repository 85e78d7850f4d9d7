"""The sandbox's settings, its refusals at the start, `init` and `doctor`."""

import tomllib

import pytest

from lanes.lane.sandbox.allowed import require_sensible
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.process.refusals import refused_path
from tests.lane.sandbox.probes import confined, needs_sandbox
from tests.project import GIT


def sandbox_findings(project, *flags, code=0):
    lines = project.lanes("doctor", "--quick", *flags, code=code).stdout
    return " ".join(lines.split())


def test_a_run_is_refused_where_the_sandbox_cannot_start(project):
    confined(project, "touch $SCRATCH/ran")
    project.board({"id": "a"})
    (project.root / "bin").mkdir()
    (project.root / "bin/git").symlink_to(GIT)
    path = {"PATH": str(project.root / "bin")}
    said = project.lanes("run", env=path, code=1).stderr
    assert "bubblewrap" in said and "sandbox = false" in said
    project.script("bin/bwrap", "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1")
    assert "sandbox_command" in project.lanes("run", env=path, code=1).stderr
    assert "needs the sandbox" in project.lanes("run", "--no-sandbox", "--no-check-network", code=1).stderr
    assert not (project.scratch / "ran").exists()
    (project.path / "lanes.toml").unlink()
    project.lanes("init", env=path)
    assert "\n# sandbox = true\n" in (project.path / "lanes.toml").read_text()


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        *((entry, "home folder|checkout") for entry in ("/", "~", ".", "..")),
        ("/tmp", "its own"),
        (".git/hooks", "git folder"),
        ("held/unit", "held-out"),
        ("~/.local/state/lanes", "other lanes"),
        ("$HOME/x", "no pattern or variable"),
        ("~no-such-user/x", "does not exist"),
    ],
)
def test_a_path_that_would_undo_the_sandbox_is_refused(tmp_path, monkeypatch, entry, cause):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    settings = Settings(sandbox=True, sandbox_allow=(entry,), held_out_dir="held")
    with pytest.raises(LanesError, match=cause):
        require_sensible(settings, Layout(tmp_path / "repo", tmp_path / "repo/.git"))


@pytest.mark.parametrize(
    "output",
    [
        "touch: cannot touch '/a/b': Read-only file system",
        "/bin/sh: 1: cannot create /a/b: Read-only file system",
        "OSError: [Errno 30] Read-only file system: '/a/b'",
        "Error: EROFS: read-only file system, mkdir '/a/b'",
        "mkdir /a/b: read-only file system",
        "error: failed to open `/a/b`\n\nCaused by:\n  Read-only file system (os error 30)",
        "java.io.FileNotFoundException: /a/b (Read-only file system)",
    ],
)
def test_the_refused_path_is_found(output):
    assert refused_path(output) == "/a/b"


@needs_sandbox
def test_init_turns_it_on_and_doctor_proves_it(project):
    project.lanes("init")
    assert tomllib.loads((project.path / "lanes.toml").read_text())["run"]["sandbox"] is True
    confined(project, "true")
    project.env["SOME_TOKEN"] = "made-up-0123456789"
    said = sandbox_findings(project)
    assert "refused a write to your checkout and your home folder" in said and "SOME_TOKEN" in said
    assert "It is off" in sandbox_findings(project, "--no-sandbox")
    assert not [*project.root.glob("*/.lanes-doctor-*")]


def test_a_wrapper_is_told_the_paths_and_doctor_sees_that_it_confines_nothing(project):
    (project.root / "home/.ssh").mkdir()
    told = 'printf "W %s\\n" $LANES_SANDBOX_WRITABLE; printf "H %s\\n" $LANES_SANDBOX_HIDDEN'
    wrapper = project.script("wrap", f'({told}) >> {project.scratch}/$1; shift; exec "$@"')
    confined(project, 'echo "W $PWD" > lane; test -z "$SOME_TOKEN"', sandbox_command=[str(wrapper), "told"])
    project.board({"id": "a"})
    project.lanes("run", env={"SOME_TOKEN": "made-up-0123456789"})
    assert {project.git("show", "main:lane"), f"H {project.root}/home/.ssh"} <= set(project.lines("told"))
    assert "a command wrote to your checkout" in sandbox_findings(project, code=1)
    assert "not a program" in project.lanes("run", "--sandbox-command", "no-such -x", code=1).stderr


@needs_sandbox
def test_an_agents_own_env_names_a_secret_that_checks_do_not_get(project):
    confined(project, 'test -n "$OWN_TOKEN" && touch done', check=['test -z "$OWN_TOKEN"'])
    settings = project.path / "lanes.toml"
    settings.write_text(settings.read_text().replace("[run]", 'env = ["OWN_TOKEN"]\n[run]'))
    assert "OWN_TOKEN" in project.lanes("run", code=1).stderr
    project.env["OWN_TOKEN"] = "made-up-0123456789"
    project.board({"id": "a"})
    project.lanes("run")
    assert project.landed() == ["a"]
