"""Lanes as processes on this machine."""

import os
import selectors
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

import lanes
from lanes.executors.protocol import Deliver
from lanes.lane.site import local_site
from lanes.model.jobs import Activity, Answer, CancelJob, Job, LaneConfig, Site
from lanes.model.layout import Layout
from lanes.process.child import AS_THE_USER, DEVNULL, Child, start
from lanes.schedule.messages import CoresCounted, LaneOpened, WorkerLost

_decode = msgspec.json.Decoder(Answer).decode
_EXIT_TIMEOUT = 60.0


class _Connection:
    def __init__(self, lane: int, channel: socket.socket) -> None:
        self.lane = lane
        self.channel = channel
        self.unread = bytearray()
        self.job_id: str | None = None


def _wait_for_exit(channel: socket.socket) -> None:
    """Waits for the process at the other end to exit, which need not be our child, and may be an orphan."""
    with channel, suppress(OSError):
        channel.settimeout(_EXIT_TIMEOUT)
        while channel.recv(1 << 18):
            pass


class LocalExecutor:
    name = "local"

    def __init__(self, layout: Layout, deliver: Deliver) -> None:
        self._layout = layout
        self._deliver = deliver
        self._configuration = b""
        self._opened = 0
        self._connections: dict[int, _Connection] = {}
        self._mutex = threading.Lock()
        self._selector = selectors.DefaultSelector()
        self._stop_sender, self._stop_receiver = socket.socketpair()
        self._selector.register(self._stop_receiver, selectors.EVENT_READ)
        self._reader = threading.Thread(target=self._read, name="workers", daemon=True)
        self._reader.start()
        self._start_fork_server()  # It loads while the run reads its board.

    def start(self, config: LaneConfig, tip: str) -> None:
        self.start_at(config, local_site(self._layout, config, tip))

    def start_at(self, config: LaneConfig, site: Site) -> None:
        self._configuration = msgspec.json.encode((config, site))
        self._send_configuration()

    def resize(self, lanes: int) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        self._deliver(CoresCounted(cores or 1))
        for lane in range(self._opened + 1, lanes + 1):
            self._deliver(LaneOpened(lane))
        self._opened = max(self._opened, lanes)

    def submit(self, lane: int, job: Job) -> None:
        with self._mutex:
            connection = self._connections.get(lane) or self._connect(lane)
            connection.job_id = job.id
        self._send(connection, job)

    def cancel(self, cancel: CancelJob) -> None:
        if connection := self._connections.get(cancel.lane):
            self._send(connection, cancel)

    def close(self) -> None:
        if not self._reader.is_alive() and self._control.fileno() < 0:
            return
        self._stop_sender.close()
        self._reader.join()
        for connection in self._connections.values():
            if connection.job_id:
                self._send(connection, CancelJob(connection.lane, connection.job_id))
            with suppress(OSError):
                connection.channel.shutdown(socket.SHUT_WR)
        for connection in self._connections.values():
            _wait_for_exit(connection.channel)
        self._selector.close()
        self._stop_receiver.close()
        if not self._configuration:
            self._fork_server.kill()
        # The fork server keeps its end of the socket open until its last worker is gone.
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)
        _wait_for_exit(self._control)
        if self._fork_server.stdin:
            self._fork_server.stdin.close()
        self._fork_server.exits_within(1)

    def _start_fork_server(self) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            server = Child(
                argv=[sys.executable, "-m", "lanes.executors.local.fork_server", str(theirs.fileno())],
                env=os.environ,
                directory=Path(lanes.__file__).parent.parent,
                timeout=None,
                access=AS_THE_USER,
            )
            self._fork_server = start(server, stdout=DEVNULL, stderr=DEVNULL, keep_fd=theirs.fileno())

    def _send_configuration(self) -> None:
        assert self._fork_server.stdin
        with suppress(BrokenPipeError), self._fork_server.stdin as pipe:
            pipe.write(self._configuration)
        self._fork_server.stdin = None

    def _connect(self, lane: int) -> _Connection:
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):  # A worker that never starts is reported as one that died.
            if self._fork_server.poll() is not None:
                self._control.close()
                self._start_fork_server()
                self._send_configuration()
            socket.send_fds(self._control, [lane.to_bytes(4)], [theirs.fileno()])
        connection = self._connections[lane] = _Connection(lane, ours)
        self._selector.register(ours, selectors.EVENT_READ, connection)
        return connection

    def _send(self, connection: _Connection, message: Job | CancelJob) -> None:
        with suppress(OSError):  # The reading thread reports a dead worker.
            connection.channel.sendall(msgspec.json.encode(message) + b"\n")

    def _read(self) -> None:
        try:
            while True:
                for key, _ in self._selector.select():
                    if key.data is None:
                        return
                    self._receive(key.data)
        except Exception as error:
            self._deliver(error)

    def _receive(self, connection: _Connection) -> None:
        data = b""
        with suppress(ConnectionError):
            data = connection.channel.recv(1 << 18)
        if not data:
            with self._mutex:
                self._selector.unregister(connection.channel)
                del self._connections[connection.lane]
            if connection.job_id:
                self._deliver(WorkerLost(connection.job_id))
            return
        connection.unread += data
        if b"\n" in data:
            *lines, connection.unread = connection.unread.split(b"\n")
            for answer in map(_decode, lines):
                if not isinstance(answer, Activity):
                    connection.job_id = None
                self._deliver(answer)
