"""The run's side of one fork server."""

import signal
import socket
import struct
import sys
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import lanes
from lanes.process.child import AS_THE_USER, DEVNULL, Child, start
from lanes.process.frozen import Silence
from lanes.process.shutdown import SHUTDOWN_SIGNALS

# A request is a worker's number, and its answer that worker's process ID.
NUMBER = struct.Struct("I")


class ForkClient:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.control, theirs = socket.socketpair()
        self.gone = False
        self.awaited = False  # The run waits for it to read its configuration, or to exit.
        self.silence = Silence()
        # macOS may discard a socket that is closed while on its way, so each stays open until its answer.
        self.requests: deque[tuple[socket.socket, Callable[[int], None]]] = deque()
        self._unread = b""
        server = Child(
            argv=[sys.executable, "-m", "lanes.executors.local.fork_server", str(theirs.fileno())],
            env=env,
            directory=Path(lanes.__file__).parent.parent,
            timeout=None,
            access=AS_THE_USER,
        )
        # It inherits this mask, so that a shutdown cannot end it before it has its handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SHUTDOWN_SIGNALS)
        try:
            self.process = start(server, stdout=DEVNULL, stderr=DEVNULL, keep_fd=theirs.fileno())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    def configure(self, configuration: bytes) -> None:
        assert self.process.stdin
        self.awaited = True
        with suppress(BrokenPipeError), self.process.stdin as pipe:
            pipe.write(configuration)
        self.awaited = False

    def send_request(self, lane: int, channel: socket.socket) -> None:
        """Add it to `requests` first."""
        with suppress(OSError):  # A worker that never starts is reported as one that died.
            socket.send_fds(self.control, [NUMBER.pack(lane)], [channel.fileno()])

    def take_answers(self, data: bytes) -> None:
        self.silence.end()
        self._unread += data
        while len(self._unread) >= NUMBER.size:
            channel, on_forked = self.requests.popleft()
            on_forked(*NUMBER.unpack_from(self._unread))
            channel.close()
            self._unread = self._unread[NUMBER.size :]

    def give_up(self) -> None:
        """Stops using the server. Its workers go on, and the channels of those not yet forked close."""
        self.gone = True
        with suppress(OSError):
            self.control.shutdown(socket.SHUT_RDWR)
        while self.requests:
            self.requests.popleft()[0].close()
