import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from lanes.process import supervisor
from lanes.process.cancel import Cancel
from lanes.process.child import AS_THE_USER, Child, shell
from lanes.process.log import CappedLog, Mask
from lanes.process.supervisor import Reading, Stopped, supervise

DETACH = f"{sys.executable} -S -c 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])'"
# Prints its ID once it is in a session of its own.
DAEMON = f"{DETACH} sh -c 'echo $$; echo > up; exec sleep 600' & read up < up"
STUBBORN = "trap 'echo TERM' TERM; echo ready; while :; do sleep 600 & wait; done"
ADOPTING = """
import os, sys
from pathlib import Path
from lanes.process.child import AS_THE_USER, Child, shell
from lanes.process.supervisor import supervise
from lanes.process.log import CappedLog
from lanes.process.tree import adopt_orphans
adopt_orphans()
with CappedLog(Path("log")) as log:
    child = Child(argv=shell(sys.argv[1]), env=os.environ, directory=Path(), timeout=60, access=AS_THE_USER)
    print(supervise(child, log).output)
"""


@pytest.fixture(params=["native", "portable"])
def run(request, tmp_path, monkeypatch):
    monkeypatch.setenv("LANES_PORTABLE", "1" if request.param == "portable" else "")
    os.mkfifo(tmp_path / "up")

    def run(command, *, timeout=60, mask=None, **options):
        argv = shell(command) if isinstance(command, str) else command
        with CappedLog(tmp_path / "log", 1 << 20, mask) as log:
            env = {"PATH": os.environ["PATH"]}
            child = Child(argv=argv, env=env, directory=tmp_path, timeout=timeout, access=AS_THE_USER)
            return supervise(child, log, **options)

    return run


def lives(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def on(word, action):
    """A reader that acts when the child prints the word."""
    return lambda data: (action() if word in data else None) or Reading.MORE


def test_the_exit_code_and_both_streams_come_back(run, tmp_path):
    ended = run("cat; echo trouble >&2; exit 3", stdin=b"given\n")
    assert (ended.ok, ended.describe(), ended.stderr) == (False, "exited 3", "trouble\n")
    assert sorted(ended.output.split()) == ["given", "trouble"]
    assert (tmp_path / "log").read_text() == ended.output


def test_a_program_that_cannot_start_ends_as_in_a_shell(run, tmp_path):
    (tmp_path / "plain").touch()
    assert [run([name]).code for name in ("./missing", "./plain")] == [127, 126]
    assert "cannot start ./missing" in (tmp_path / "log").read_text()


def test_a_large_prompt_never_blocks(run):
    prompt = b"x" * (4 << 20)
    echoed = []
    assert run("cat", stdin=prompt, on_stdout=lambda data: echoed.append(data) or Reading.MORE).ok
    assert b"".join(echoed) == prompt
    assert run("true", stdin=prompt).ok
    assert run("sleep 600", stdin=prompt, timeout=0.1).stopped is Stopped.TIMEOUT


def test_a_deadline_ends_a_child_that_floods_or_is_stopped(run):
    for command in ("yes", "kill -STOP $$"):
        ended = run(command, timeout=0.2)
        assert (ended.describe(), ended.code) == ("timed out", -signal.SIGTERM)


def test_silence_has_a_deadline_of_its_own(run):
    assert run("echo hello; sleep 600", idle_timeout=0.2).stopped is Stopped.IDLE


def test_term_comes_first_and_kill_follows(run, monkeypatch):
    monkeypatch.setattr(supervisor, "TERM_GRACE", 1)
    cancel = Cancel()
    ended = run(STUBBORN, cancel=cancel, on_stdout=on(b"ready", cancel.request))
    assert (ended.stopped, ended.code) == (Stopped.CANCELLED, -signal.SIGKILL)
    assert "TERM" in ended.output.split()


def test_a_second_request_does_not_wait_for_the_grace(run, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "TERM_GRACE", 600)
    cancel = Cancel()

    def insist():
        (tmp_path / "up").read_text()
        cancel.request(at_once=True)

    threading.Thread(target=insist, daemon=True).start()
    command = STUBBORN.replace("echo TERM", "echo > up")
    assert run(command, cancel=cancel, on_stdout=on(b"ready", cancel.request)).code == -signal.SIGKILL


def test_a_daemon_that_holds_the_pipe_is_neither_waited_for_nor_left(run):
    ended = run(DAEMON)
    assert ended.ok
    assert not lives(ended.output)


def test_a_detached_child_with_an_empty_environment_ends_with_its_parent(run):
    command = DAEMON.replace(DETACH, f"env -i {DETACH}") + "; echo ready; wait"
    ended = run(command, on_stdout=on(b"ready", lambda: Reading.ABORT))
    assert ended.stopped is Stopped.ABORTED
    assert not lives(ended.output.split()[0])


def test_a_daemon_that_shows_no_environment_is_found_after_its_parent_is_gone(run):
    ended = run(DAEMON.replace(DETACH, f"env -i {DETACH}"))
    assert not lives(ended.output)


def test_no_other_process_is_touched(run):
    with subprocess.Popen(["sleep", "600"]) as bystander:
        run("sleep 600", timeout=0.1)
        alive = bystander.poll() is None
        bystander.kill()
    assert alive


@pytest.mark.skipif(not Path(f"/proc/self/task/{os.getpid()}/children").exists(), reason="needs Linux")
def test_a_worker_ends_even_an_orphan_that_dropped_its_environment(tmp_path):
    os.mkfifo(tmp_path / "up")
    argv = [sys.executable, "-c", ADOPTING, DAEMON.replace(DETACH, f"env -i {DETACH}")]
    done = subprocess.run(argv, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, capture_output=True)
    assert not lives(done.stdout)


def test_a_child_that_stays_after_its_result_is_ended(run, monkeypatch):
    monkeypatch.setattr(supervisor, "LINGER_GRACE", 0.1)
    assert run("echo result; sleep 600", on_stdout=lambda _: Reading.COMPLETE).stopped is Stopped.LINGERED


def test_a_flood_keeps_its_start_and_its_end(run, tmp_path):
    ended = run("echo first; head -c 20000000 /dev/zero; echo last")
    kept = (tmp_path / "log").read_bytes()
    assert len(kept) <= 1 << 20
    assert kept.startswith(b"first\n")
    assert kept.endswith(b"last\n")
    assert len(ended.output) <= 16 << 10
    assert ended.output.endswith("last\n")


def test_no_part_of_a_secret_is_in_the_output_even_where_that_is_cut(run, tmp_path):
    secret = "s3cr3t-" + "Z" * 30
    ended = run(f"yes {secret} | head -1000", mask=Mask([secret.encode()]))
    assert ended.output.endswith("[masked]\n")
    assert "Z" not in ended.output + (tmp_path / "log").read_text()
