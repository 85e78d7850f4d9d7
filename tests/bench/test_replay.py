"""`lanes bench --replay`."""

import os
import shlex
import sys

from lanes.bench.history import History
from tests.project import LANES


def commit_all(project, message):
    project.git("add", "-A", "--force")
    project.git("commit", "-q", "--allow-empty", "--allow-empty-message", "-m", message)


def test_an_awkward_history_ends_in_the_same_tree(project):
    top = project.path
    project.commit(
        {"tests/test_a.py": "1\n", "old/name": "same\n", "turns": "file\n", ".gitignore": "*.log\n"}
    )
    (top / "README").chmod(0o755)
    (top / "link").symlink_to("old/name")
    (top / "image.bin").write_bytes(bytes(range(256)))
    (top / "dos.txt").write_bytes(b"one\r\ntwo\r\n")
    (top / os.fsdecode(b'odd \xff "name"\n*')).write_text("x")
    project.write({"ignored.log": "tracked\n"})
    commit_all(project, "Modes, links and bytes")
    commit_all(project, "Nothing")
    project.git("mv", "old", "new")
    project.git("rm", "-q", "tests/test_a.py", "turns")
    commit_all(project, "")
    project.commit({"turns/inner": "a folder\n", "old/again": "back\n", ".gitattributes": "* text=auto\n"})
    project.commit({"lanes.toml": "nonsense", "doc": "<<<<<<< ours\n", "x/__pycache__/a.pyc": "", "z": "z"})
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    project.git("commit", "-q", "-m", "A submodule")
    before = sorted((top / ".git").rglob("*"))

    (replayed,) = project.json("bench", "--replay", top, "-j", 3)["replays"]

    assert replayed["tree"] == project.git("rev-parse", "HEAD^{tree}") and replayed["equal"]
    assert (replayed["commits"], replayed["tasks"], replayed["result"]["attempts"]) == (7, 5, 5)
    assert replayed["set_aside"] == {
        "lanes.toml": "protected",
        "doc": "conflict markers",
        "x/__pycache__/a.pyc": "a dependency or a cache",
        "vendor": "a submodule",
    }
    assert sorted((top / ".git").rglob("*")) == before


def test_a_commit_waits_for_the_last_to_touch_its_files_or_their_names(project):
    for files in ({"a": "1"}, {"b": "1"}, {"a": "2"}, {"a": "3", "b": "2"}):
        project.commit(files)
    project.git("rm", "-q", "b")
    commit_all(project, "Remove")
    project.commit({"b/inner": "1"})
    assert list(History(project.path, 100).blockers()) == [[], [], [0], [1, 2], [3], [4]]
    assert list(History(project.path, 2).blockers()) == [[], [0]]


def test_there_must_be_a_history(project):
    assert "not a git repository" in project.lanes("bench", "--replay", project.scratch, code=1).stderr
    assert "nothing to replay" in project.lanes("bench", "--replay", ".", code=1).stderr


def test_a_checked_replay_gets_past_hidden_blockers_red_commits_and_faults(project):
    project.commit({"suite": 'for file in *.py; do [ ! -e $file ] || "$PYTHON" -BS $file || exit; done\n'})
    project.commit({"one.py": "def one():\n    return 1\n"})
    project.commit({"notes": "Nothing needs these.\n"})
    project.commit({"two.py": "from one import one\ndef two():\n    return 2 * one()\nassert two() == 2\n"})
    project.commit({"red.py": "assert False\n"})
    project.commit({"red.py": "assert True\n"})
    other = project.script("other", f'echo "$1" >> $SCRATCH/other; exec {shlex.join(LANES)} "$@"')
    survey, env = project.scratch / "survey.json", {"PYTHON": sys.executable}
    flags = ["--replay", ".", "--commits", 5, "--check", "sh suite", "--survey", survey]
    flags += ["--setup", "echo up >> $SCRATCH/set-ups"]

    both = ("--executable", other) * 2
    first, second = project.json("bench", *flags, "--wrong-rate", 0.25, *both, env=env)["replays"]

    for each in (first, second):
        assert each["equal"] and each["suites"] >= 3 and each["result"]["attempts"] == 5
        assert [each[key] for key in ("tasks", "red_commits", "hidden_blockers", "broken")] == [4, 1, 1, 1]
    seconds = [each["result"]["makespan_seconds"] for each in (first, second)]
    assert second["speed_up"] == round(seconds[0] / seconds[1], 2)
    assert project.lines("other") == ["import", "run"] * 2

    set_ups = project.lines("set-ups")
    refused = project.lanes("bench", *flags, "--wrong-rate", 1, env=env, code=1).stderr
    assert "a fault in only 1 of these commits" in refused
    assert len(project.lines("set-ups")) <= len(set_ups) + 1  # The file has every tree but one fault's.


def test_a_check_that_fails_at_the_start_is_shown(project):
    project.commit({"a": "1"})
    said = project.lanes("bench", "--replay", ".", "--check", "cat absent", code=1).stderr
    assert "fails on the commit before the first" in said and "absent" in said
