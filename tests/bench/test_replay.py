"""`lanes bench --replay`."""

import os

from lanes.bench.replay import History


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
