"""Gives a warm command a warm fork server. It is forked first, so it has none of the command's state."""

import fcntl
import json
import os
import signal
import socket
import sys
import time

from lanes.executors.local import fork_client, fork_server
from tests.warm import LONGEST_REQUEST
from tests.warm.identity import become


class Spare:
    """A child that waits to be the command's first fork server. Any later one is started as usual."""

    def __init__(self):
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.pid = os.fork()
        if not self.pid:
            self._line.close()
            try:
                _be_fork_server(theirs)
            except BaseException:
                sys.excepthook(*sys.exc_info())
                os._exit(1)
            os._exit(0)
        theirs.close()
        self._has_exited = False
        self._start_anew, fork_client.start = fork_client.start, self._start

    def _start(self, child, *, stdout, stderr, keep_fd):
        fork_client.start = self._start_anew
        blocked = list(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
        request = [child.argv, str(child.directory), dict(child.env), keep_fd, blocked]
        reading, writing = os.pipe()
        with self._line:
            socket.send_fds(self._line, [json.dumps(request).encode()], [reading, keep_fd])
        os.close(reading)
        self.stdin = open(writing, "wb")  # noqa: SIM115
        return self

    def kill(self):
        if not self._has_exited:
            os.kill(self.pid, signal.SIGKILL)

    def exits_within(self, seconds):
        deadline = time.monotonic() + seconds
        while not self._has_exited and time.monotonic() < deadline:
            time.sleep(0.001)
            self._has_exited = bool(os.waitpid(self.pid, os.WNOHANG)[0])
        return self._has_exited


def _be_fork_server(line):
    os.setsid()
    with open(os.devnull, "r+b") as nothing:
        for number in range(3):
            os.dup2(nothing.fileno(), number)
    with line:
        request, descriptors, _, _ = socket.recv_fds(line, 2 * LONGEST_REQUEST, 2)
    if not request:  # The command ended with no need of workers.
        return
    argv, folder, env, kept, blocked = json.loads(request)
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    os.dup2(descriptors[0], 0)
    control = fcntl.fcntl(descriptors[1], fcntl.F_DUPFD, kept + 1)
    for each in descriptors:
        os.close(each)
    os.dup2(control, kept)
    os.close(control)
    become(argv, folder, env)
    fork_server.main()
