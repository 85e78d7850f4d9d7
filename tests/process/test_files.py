import fcntl
import subprocess
import sys
from contextlib import closing

import pytest

from lanes.process.files import LockFile, is_locked, write_whole

HOLDS = """
import sys
from pathlib import Path
from lanes.process.files import LockFile
with LockFile(Path(sys.argv[1])):
    print(flush=True)
    input()
"""


def test_a_failed_write_leaves_the_old_content_and_no_draft(tmp_path):
    write_whole(tmp_path / "file", b"old")
    with pytest.raises(TypeError):
        write_whole(tmp_path / "file", "not bytes")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


def test_a_lock_is_freed_when_its_holder_is_killed(tmp_path):
    argv = [sys.executable, "-c", HOLDS, tmp_path / "lock"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert is_locked(tmp_path / "lock")
        holder.kill()
    assert not is_locked(tmp_path / "lock")


def test_a_child_does_not_inherit_a_lock(tmp_path):
    with LockFile(tmp_path / "lock"):
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, close_fds=False)
    with child:
        assert not is_locked(tmp_path / "lock")


def test_what_a_lock_file_holds_outlasts_each_holder(tmp_path):
    (path := tmp_path / "lock").write_text("1234")
    inode = path.stat().st_ino
    with LockFile(path) as lock:
        assert path.read_text() == "1234"
        lock.release()
        assert not is_locked(path)
    assert (path.read_text(), path.stat().st_ino) == ("1234", inode)


@pytest.mark.parametrize("mode", [fcntl.LOCK_EX, fcntl.LOCK_SH])
def test_it_yields_to_the_plain_flock_that_release_0_1_takes(tmp_path, mode):
    with (tmp_path / "lock").open("w") as old, closing(LockFile(tmp_path / "lock")) as new:
        fcntl.flock(old, mode)
        assert not new.acquire(wait=False)
        fcntl.flock(old, fcntl.LOCK_UN)
        assert new.acquire(wait=False)
        with pytest.raises(BlockingIOError):
            fcntl.flock(old, mode | fcntl.LOCK_NB)


def test_a_command_that_only_reads_does_not_load_filelock(project):
    def loads_it(*args):
        return " filelock\n" in project.lanes(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr

    assert loads_it("task", "create", "The first, which makes the board")
    assert not loads_it("status")
    assert not loads_it("task", "list")
