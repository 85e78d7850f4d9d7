import subprocess
import sys

import pytest

from lanes.process.files import FileLock, is_locked, write_whole

HOLDS = """
import sys
from pathlib import Path
from lanes.process.files import FileLock
with FileLock(Path(sys.argv[1])):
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
    with FileLock(tmp_path / "lock"):
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, close_fds=False)
    with child:
        assert not is_locked(tmp_path / "lock")
