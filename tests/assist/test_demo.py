"""`lanes demo`."""

import re
import signal
import subprocess

import pytest

from tests.project import LANES, Project


@pytest.fixture
def machine(tmp_path):
    """No repository, no git identity, and settings that would spoil the demo if they reached it."""
    for name in ("home", "tmp", "here"):
        (tmp_path / name).mkdir()
    (tmp_path / "home/.gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgsign = true\n")
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": f"{tmp_path}/home", "TMPDIR": f"{tmp_path}/tmp"}
    env |= {"LANES_SERVICE": "nobody", "GIT_DIR": f"{tmp_path}/nowhere"}
    return {"cwd": tmp_path / "here", "env": env, "text": True}


def demo(machine, *args, code=0):
    done = subprocess.run([*LANES, "demo", *args], capture_output=True, **machine)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def left_behind(tmp_path):
    found = {str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/*")}
    return found - {"home/.gitconfig"}


def test_the_demo_builds_a_working_program_with_one_repair_and_one_free_merge(
    machine, tmp_path, tmp_path_factory
):
    said = demo(machine, "--keep", "kept")

    assert said.startswith("Scripted agents")
    assert "$ python calc.py '(9 - 2 - 1) * 14 / 2'\n42\n" in said
    assert left_behind(tmp_path) == {"here/kept"}
    assert "is not an empty folder" in demo(machine, "--keep", "kept", code=1)
    kept = Project(tmp_path_factory.mktemp("reader"))
    kept.path = tmp_path / "here/kept"
    passes = [(each["task_id"], each["purpose"]) for each in kept.json("session", "list")]
    assert [each for each in passes if each[1] != "first"] == [("evaluate", "repair")]
    assert (len(passes), len(kept.landed())) == (7, 6)
    assert "operators.py, and both were kept" in str(kept.record("divide")["attempts"])
    assert (kept.git("status", "--porcelain"), len(kept.git("worktree", "list").splitlines())) == ("", 1)


def test_the_stops_show_their_exit_codes_and_leave_nothing_behind(machine, tmp_path):
    said = demo(machine, "--stops")

    assert re.findall(r"(\w+) +exit (\d+)\n", said) == [
        ("drained", "0"),
        ("max_iterations", "0"),
        ("stale", "2"),
    ]
    assert re.findall(r" started +(\S+)", said) == ["easy-1", "easy-2", "hard-1", "hard-2", "hard-3"]
    assert left_behind(tmp_path) == set()


def test_an_interrupted_demo_leaves_nothing_behind(machine, tmp_path):
    with subprocess.Popen([*LANES, "demo"], stdout=subprocess.PIPE, **machine) as process:
        assert any("started" in line for line in process.stdout)
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert (process.returncode, left_behind(tmp_path)) == (130, set())
