"""Runs the `lanes` command in a fork of a process that has loaded it, since imports are most of its time.

Each command still has its own process, folder, variables and streams. LANES_TEST_COLD=1 turns this off.
"""

import atexit
import gc
import json
import os
import runpy
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from functools import cache
from importlib import import_module

PRELUDE = "WARM_PRELUDE"  # With this variable, injected code may as well run after lanes has been loaded.
_LANG = "C.UTF-8"
_LOADED = ("run", "task", "boards", "status", "revert", "sessions", "continuation", "doctor", "clean", "sync")
_LONGEST_REQUEST = 100_000
_in_use = threading.Lock()


def run(args, cwd, env, stdin):
    """As `subprocess.run`. None if only a new interpreter will do, such as for other Python variables."""
    request = json.dumps([args, str(cwd), {name: os.fspath(value) for name, value in env.items()}]).encode()
    special = ("LC_", "TZ") if PRELUDE in env else ("PYTHON", "LC_", "TZ")
    is_usual = env.get("LANG") == _LANG and not any(name.startswith(special) for name in env)
    is_small = len(request) < _LONGEST_REQUEST and len(stdin) < 4096
    if os.getenv("LANES_TEST_COLD") or not (is_usual and is_small and _in_use.acquire(blocking=False)):
        return None
    # After a test's timeout the lock stays taken, since the server is still busy.
    with ExitStack() as stack:
        typed, typing = os.pipe()
        with open(typing, "w") as keyboard:
            keyboard.write(stdin)
        streams = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2)]
        socket.send_fds(_server(), [request], [typed, *(each.fileno() for each in streams)])
        os.close(typed)
        code = int(_server().recv(16))
        _in_use.release()
        for each in streams:
            each.seek(0)
        return subprocess.CompletedProcess(args, code, *(each.read() for each in streams))


@cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        argv = [
            sys.executable,
            "-P",
            __file__,
            "-m lanes ",
        ]  # It shows as the command in a list of processes.
        server = subprocess.Popen(argv, stdin=theirs, stdout=subprocess.DEVNULL, env={"LANG": _LANG})
    atexit.register(server.wait, 5)
    atexit.register(ours.close)
    return ours


def _serve():
    """Returns only in a fork, which is then ready to be the command."""
    for name in _LOADED:
        import_module(f"lanes.cli.{name}")
    for name in ("run.team.sync", "landing.upstream", "forge.gitea", "forge.github"):
        import_module(f"lanes.{name}")
    gc.freeze()
    with socket.socket(fileno=os.dup(0)) as tests:
        while True:
            request, streams, _, _ = socket.recv_fds(tests, _LONGEST_REQUEST, 3)
            if not request:
                sys.exit()
            if not (pid := os.fork()):
                break
            for each in streams:
                os.close(each)
            tests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    for number, each in enumerate(streams):
        os.dup2(each, number)
        os.close(each)
    sys.argv[1:], folder, env = json.loads(request)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.orig_argv = [sys.executable, "-m", "lanes", *sys.argv[1:]]
    if PRELUDE in env:
        runpy.run_path(f"{env['PYTHONPATH']}/sitecustomize.py")


if __name__ == "__main__":
    _serve()
    import_module("lanes.cli.main").main()
