"""Runs the `lanes` command in a fork of a process that has loaded it, since imports are most of its time.

Each command still has its own process, folder, variables and streams. LANES_TEST_COLD=1 turns this off.
The other side is `server.py`.
"""

import atexit
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from functools import cache
from pathlib import Path

PRELUDE = "WARM_PRELUDE"  # With this variable, injected code may as well run after lanes has been loaded.
LONGEST_REQUEST = 16_000
_LANG = "C.UTF-8"
_in_use = threading.Lock()


def run(args, cwd, env, stdin):
    """As `subprocess.run`. None if only a new interpreter will do, such as for other Python variables."""
    request = json.dumps([args, str(cwd), {name: os.fspath(value) for name, value in env.items()}]).encode()
    special = ("LC_", "TZ") if PRELUDE in env else ("PYTHON", "LC_", "TZ")
    is_usual = env.get("LANG") == _LANG and not any(name.startswith(special) for name in env)
    is_small = len(request) < LONGEST_REQUEST and len(stdin) < 4096
    is_off = os.getenv("LANES_TEST_COLD") or sys.platform != "linux"
    if is_off or not (is_usual and is_small and _in_use.acquire(blocking=False)):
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
    room = " " * LONGEST_REQUEST  # Each fork writes its own command line and variables over this.
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-m", "tests.warm.server", room],
            cwd=Path(__file__).parents[2],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            env={"LANG": _LANG, "ROOM": room},
        )
    atexit.register(server.wait, 5)
    atexit.register(ours.close)
    return ours
