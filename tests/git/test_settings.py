"""Under each of git's settings, what lands is what `git commit` makes of the same edits."""

import os
import re
import shutil
import stat
import subprocess

import pytest

from tests.git.versions import needs_git
from tests.project import LANES, Project

TITLE = "Café menu"
EDITS = """mkdir -p new/deep; printf 'one\\r\\n' > new/deep/dos.txt; echo more >> README; chmod +x README
echo true > tool; git add --chmod=+x tool; chmod +x tool"""
SETTINGS = {
    "encoding": {"i18n.commitEncoding": "ISO-8859-1", "user.name": os.fsdecode(b"Jos\xe9")},
    "people": {"author.name": "Ann", "committer.email": "c@example.invalid", "commit.cleanup": "strip"},
    "files": {"core.autocrlf": "input", "core.fileMode": "false", "core.sharedRepository": "0660"},
}


def git_bytes(project, *args):
    return subprocess.run(["git", *args], cwd=project.path, env=project.env, capture_output=True).stdout


def described(project):
    """The newest commit, without its times and trailers, and the modes of the repository's objects."""
    commit = git_bytes(project, "cat-file", "commit", "HEAD")
    files = [
        path for path in project.path.glob(".git/objects/??/*") if path.stat().st_mtime_ns > project.since
    ]
    modes = {stat.S_IMODE(path.stat().st_mode) for path in files}
    return re.sub(rb"parent \w+\n| \d+ [-+]\d{4}|\nLanes-.*", b"", commit).strip(), modes


@pytest.mark.parametrize("name", SETTINGS)
def test_the_commit_is_the_one_that_git_makes(tmp_path, name):
    ours, gits = Project(tmp_path / "ours"), Project(tmp_path / "gits")
    body = "  \n\n\n# A comment\nMore"
    for project in (ours, gits):
        project.since = max(path.stat().st_mtime_ns for path in project.path.glob(".git/objects/??/*"))
        for setting in SETTINGS[name].items():
            project.git("config", *setting)
    subprocess.run(["sh", "-ec", f"{EDITS}; git add -A"], cwd=gits.path, env=gits.env, check=True)
    message = (TITLE + body).encode(SETTINGS[name].get("i18n.commitEncoding", "utf-8"))
    git_bytes(gits, "commit", "-m", message)
    ours.agent(EDITS)
    ours.board({"id": "a", "title": TITLE})
    ours.lanes("run", "--commit-message", "{title}" + body)
    assert described(ours) == described(gits)


def test_a_title_that_does_not_fit_the_encoding_still_reads_right(project):
    project.git("config", "i18n.commitEncoding", "ISO-8859-1")
    project.git("config", "user.name", os.fsdecode(b"Jos\xe9"))
    project.agent("touch a")
    project.board({"id": "a", "title": "献立"})
    project.lanes("run", "--land", "branch")
    assert project.git("log", "-n1", "--encoding=UTF-8", "--format=%an %s", "lanes/a") == "José 献立"


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_objects_are_flushed_under_core_fsync(project):
    project.git("config", "core.fsync", "loose-object")
    project.agent("mkdir sub; echo a > sub/a")
    project.board({"id": "a"})
    trace = ["strace", "-fyqq", "-o", project.scratch / "trace", "-e", "trace=fsync"]
    subprocess.run([*trace, *LANES, "run"], cwd=project.path, env=project.env, check=True)
    flushed = re.findall(r"/objects/(\w\w)/", (project.scratch / "trace").read_text())
    new = project.git("rev-list", "--objects", "main~..main").splitlines()
    assert len(new) == 4
    assert {line[:2] for line in new} <= set(flushed)


@needs_git(2, 45)
def test_reftable_with_a_lock_that_a_killed_git_left(tmp_path):
    project = Project(tmp_path, init_args=["--ref-format=reftable"])
    project.agent(f"touch a {project.path}/.git/reftable/tables.list.lock")
    project.board({"id": "a"})
    project.lanes("run", "--land", "branch")
    assert project.landed("lanes/a") == ["a"]
