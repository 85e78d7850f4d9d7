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
from lanes.schedule.messages import LaneOpened, WorkerLost

_decode = msgspec.json.Decoder(Answer).decode
_LONGEST_GOODBYE = 60.0


class _Link:
    def __init__(self, lane: int, channel: socket.socket) -> None:
        self.lane = lane
        self.channel = channel
        self.unread = bytearray()
        self.job_id: str | None = None


def _see_off(channel: socket.socket) -> None:
    """Waits for the process at the other end to exit, which need not be our child, and may be an orphan."""
    with channel, suppress(OSError):
        channel.settimeout(_LONGEST_GOODBYE)
        while channel.recv(1 << 18):
            pass


class LocalExecutor:
    name = "local"

    def __init__(self, layout: Layout, deliver: Deliver) -> None:
        self._layout = layout
        self._deliver = deliver
        self._greeting = b""
        self._opened = 0
        self._links: dict[int, _Link] = {}
        self._turn = threading.Lock()
        self._selector = selectors.DefaultSelector()
        self._wake, self._waking = socket.socketpair()
        self._selector.register(self._waking, selectors.EVENT_READ)
        self._reader = threading.Thread(target=self._read, name="workers", daemon=True)
        self._reader.start()
        self._spawn_nursery()  # it loads while the run reads its board

    def start(self, config: LaneConfig, tip: str) -> None:
        self.start_at(config, local_site(self._layout, config, tip))

    def start_at(self, config: LaneConfig, site: Site) -> None:
        self._greeting = msgspec.json.encode((config, site))
        self._greet()

    def resize(self, lanes: int) -> None:
        for lane in range(self._opened + 1, lanes + 1):
            self._deliver(LaneOpened(lane))
        self._opened = max(self._opened, lanes)

    def submit(self, lane: int, job: Job) -> None:
        with self._turn:
            link = self._links.get(lane) or self._connect(lane)
            link.job_id = job.id
        self._send(link, job)

    def cancel(self, cancel: CancelJob) -> None:
        if link := self._links.get(cancel.lane):
            self._send(link, cancel)

    def close(self) -> None:
        if not self._reader.is_alive() and self._control.fileno() < 0:
            return
        self._wake.close()
        self._reader.join()
        for link in self._links.values():
            if link.job_id:
                self._send(link, CancelJob(link.lane, link.job_id))
            with suppress(OSError):
                link.channel.shutdown(socket.SHUT_WR)
        for link in self._links.values():
            _see_off(link.channel)
        self._selector.close()
        self._waking.close()
        if not self._greeting:
            self._fork_server.kill()
        # It holds its end open until its last worker is gone.
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)
        _see_off(self._control)
        if self._fork_server.stdin:
            self._fork_server.stdin.close()
        self._fork_server.exits_within(1)

    def _spawn_nursery(self) -> None:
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

    def _greet(self) -> None:
        assert self._fork_server.stdin
        with suppress(BrokenPipeError), self._fork_server.stdin as pipe:
            pipe.write(self._greeting)
        self._fork_server.stdin = None

    def _connect(self, lane: int) -> _Link:
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):  # a worker that never starts reads as one that died
            if self._fork_server.poll() is not None:
                self._control.close()
                self._spawn_nursery()
                self._greet()
            socket.send_fds(self._control, [lane.to_bytes(4)], [theirs.fileno()])
        link = self._links[lane] = _Link(lane, ours)
        self._selector.register(ours, selectors.EVENT_READ, link)
        return link

    def _send(self, link: _Link, message: Job | CancelJob) -> None:
        with suppress(OSError):  # the reader reports a dead worker
            link.channel.sendall(msgspec.json.encode(message) + b"\n")

    def _read(self) -> None:
        try:
            while True:
                for key, _ in self._selector.select():
                    if key.data is None:
                        return
                    self._receive(key.data)
        except Exception as error:
            self._deliver(error)

    def _receive(self, link: _Link) -> None:
        data = b""
        with suppress(ConnectionError):
            data = link.channel.recv(1 << 18)
        if not data:
            with self._turn:
                self._selector.unregister(link.channel)
                del self._links[link.lane]
            if link.job_id:
                self._deliver(WorkerLost(link.job_id))
            return
        link.unread += data
        if b"\n" in data:
            *lines, link.unread = link.unread.split(b"\n")
            for answer in map(_decode, lines):
                if not isinstance(answer, Activity):
                    link.job_id = None
                self._deliver(answer)
