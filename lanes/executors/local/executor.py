"""Lanes as processes on this machine.

One thread reads from the workers and the fork server, and ends any of them that is frozen. A send to a frozen
process may block until then, so nothing is sent while the mutex is held.
"""

import os
import selectors
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from lanes.executors.local.fork_client import ForkClient
from lanes.executors.protocol import Deliver
from lanes.lane.environment.run_tokens import without_run_tokens
from lanes.lane.site import local_site, worker_name
from lanes.model.events import Notice
from lanes.model.jobs import Activity, Answer, AttemptResult, CancelJob, Job, LaneConfig, Site, empty_result
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.process.frozen import TICK, Silence
from lanes.process.tree import kill_with_descendants
from lanes.schedule.messages import CoresCounted, LaneOpened, WorkerLost

_decode = msgspec.json.Decoder(Answer).decode
_EXIT_TIMEOUT = 60.0
_MOST_FREEZES = 3  # of one job's workers
_TICKS_TO_END_AT_ONCE = 10


class _Connection:
    def __init__(self, lane: int, channel: socket.socket) -> None:
        self.lane = lane
        self.channel = channel
        self.unread = bytearray()
        self.job: Job | None = None
        self.pid: int | None = None
        self.silence = Silence()
        self.ticks_since_at_once = 0

    def note_forked(self, pid: int) -> None:
        self.pid = pid
        self.silence.end()


class LocalExecutor:
    name = "local"

    def __init__(self, layout: Layout, settings: Settings, deliver: Deliver) -> None:
        # A child can read the variables that its parents began with.
        self._env = without_run_tokens(os.environ, settings)
        self._layout = layout
        self._deliver = deliver
        self._configuration = b""
        self._opened = 0
        self._closing = False
        self._connections: dict[int, _Connection] = {}
        # These two are by lane, and outlive a worker, since its successor recovers the job under the same ID.
        self._cancels: dict[int, CancelJob] = {}
        self._freezes: dict[int, int] = {}
        self._mutex = threading.Condition()  # It is notified when a process is gone.
        self._selector = selectors.DefaultSelector()
        self._stop_sender, self._stop_receiver = socket.socketpair()
        self._selector.register(self._stop_receiver, selectors.EVENT_READ)
        self._start_fork_server()  # It loads while the run reads its board.
        self._reader = threading.Thread(target=self._read, name="workers", daemon=True)
        self._reader.start()

    def start(self, config: LaneConfig, tip: str) -> None:
        self.start_at(config, local_site(self._layout, config, tip))

    def start_at(self, config: LaneConfig, site: Site) -> None:
        self._configuration = msgspec.json.encode((config, site))
        self._server.configure(self._configuration)

    def resize(self, lanes: int) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        self._deliver(CoresCounted(cores or 1))
        for lane in range(self._opened + 1, lanes + 1):
            self._deliver(LaneOpened(lane))
        self._opened = max(self._opened, lanes)

    def submit(self, lane: int, job: Job) -> None:
        with self._mutex:
            if connection := self._connections.get(lane):
                connection.job = job
        connection = connection or self._connect(lane, job)
        self._send(connection, job)
        if cancel := self._cancel_of(connection):
            self._send(connection, cancel)

    def cancel(self, cancel: CancelJob) -> None:
        self._cancels[cancel.lane] = cancel
        if connection := self._connections.get(cancel.lane):
            self._send(connection, cancel)

    def close(self) -> None:
        if self._closing:
            return
        self._closing, server = True, self._server
        for connection in list(self._connections.values()):
            if job := connection.job:
                self._send(connection, CancelJob(connection.lane, job.id))
            with suppress(OSError):
                connection.channel.shutdown(socket.SHUT_WR)
        self._wait_until(lambda: not self._connections)
        if not self._configuration:
            server.process.kill()
        # The fork server keeps its end of the socket open until its last worker is gone.
        server.awaited = True
        with suppress(OSError):
            server.control.shutdown(socket.SHUT_WR)
        self._wait_until(lambda: server.gone)
        self._stop_sender.close()
        self._reader.join()
        for each in (self._selector, self._stop_receiver, server.control, server.process.stdin):
            if each is not None:
                each.close()
        server.process.exits_within(1)

    def _wait_until(self, done: Callable[[], bool]) -> None:
        with self._mutex:
            self._mutex.wait_for(done, _EXIT_TIMEOUT if self._reader.is_alive() else 0)

    def _start_fork_server(self) -> None:
        self._server = server = ForkClient(self._env)
        self._selector.register(server.control, selectors.EVENT_READ, server)

    def _connect(self, lane: int, job: Job) -> _Connection:
        if self._server.gone:
            with suppress(OSError):  # A worker that never starts is reported as one that died.
                self._start_fork_server()
                self._server.configure(self._configuration)
        ours, theirs = socket.socketpair()
        connection, server = _Connection(lane, ours), self._server
        connection.job = job
        with self._mutex:
            self._connections[lane] = connection
            self._selector.register(ours, selectors.EVENT_READ, connection)
            server.requests.append((theirs, connection.note_forked))
            if server.gone:
                server.give_up()
        server.send_request(lane, theirs)
        return connection

    def _cancel_of(self, connection: _Connection) -> CancelJob | None:
        cancel, job = self._cancels.get(connection.lane), connection.job
        return cancel if cancel and job and cancel.job_id == job.id else None

    def _send(self, connection: _Connection, message: Job | CancelJob) -> None:
        with suppress(OSError):  # The reading thread reports a dead worker.
            connection.channel.sendall(msgspec.json.encode(message) + b"\n")

    def _read(self) -> None:
        ticked_at = time.monotonic()
        try:
            while True:
                for key, _ in self._selector.select(TICK):
                    if key.data is None:
                        return
                    if isinstance(key.data, ForkClient):
                        self._receive_from_server(key.data)
                    else:
                        self._receive_from_worker(key.data)
                if time.monotonic() - ticked_at >= TICK:
                    self._end_frozen()
                    ticked_at = time.monotonic()
        except Exception as error:
            self._deliver(error)

    def _receive_from_server(self, server: ForkClient) -> None:
        if data := _receive(server.control):
            server.take_answers(data)
        else:
            self._drop_server(server)

    def _receive_from_worker(self, connection: _Connection) -> None:
        if not (data := _receive(connection.channel)):
            if job := self._drop(connection):
                self._deliver(WorkerLost(job.id))
            return
        connection.silence.end()
        connection.unread += data
        if b"\n" in data:
            *lines, connection.unread = connection.unread.split(b"\n")
            for answer in map(_decode, filter(None, lines)):  # An empty line is a beat.
                if not isinstance(answer, Activity):
                    connection.job, connection.ticks_since_at_once = None, 0
                    self._freezes.pop(connection.lane, None)
                self._deliver(answer)

    def _drop_server(self, server: ForkClient) -> None:
        with self._mutex:
            self._selector.unregister(server.control)
            server.give_up()
            self._mutex.notify_all()

    def _drop(self, connection: _Connection) -> Job | None:
        with self._mutex:
            self._selector.unregister(connection.channel)
            del self._connections[connection.lane]
            self._mutex.notify_all()
            return connection.job

    def _end_frozen(self) -> None:
        server, connections = self._server, list(self._connections.values())
        in_a_hurry = self._closing or any(not each.pid and self._cancel_of(each) for each in connections)
        if server.gone or not (server.requests or server.awaited):
            server.silence.end()
        elif server.silence.tick(server.process.pid, in_a_hurry=in_a_hurry):
            server.process.kill()
            self._drop_server(server)
            self._warn("The process that starts the workers was frozen, so it was ended.")
        for connection in connections:
            if (connection.job or self._closing) and self._is_frozen(connection):
                self._end_worker(connection)

    def _is_frozen(self, connection: _Connection) -> bool:
        cancel = self._cancel_of(connection)
        # A worker that beats may still wait for a git that hangs, and a second Ctrl-C does not wait for that.
        if cancel and cancel.at_once:
            connection.ticks_since_at_once += 1
        return connection.ticks_since_at_once >= _TICKS_TO_END_AT_ONCE or connection.silence.tick(
            connection.pid, in_a_hurry=self._closing or cancel is not None
        )

    def _end_worker(self, connection: _Connection) -> None:
        """Kills a frozen worker. It does not wait, since a process stuck in the kernel may never end."""
        if connection.pid:
            kill_with_descendants(connection.pid)
        with suppress(OSError):
            connection.channel.shutdown(socket.SHUT_RDWR)
        if not (job := self._drop(connection)):
            return
        name, cancel = worker_name(connection.lane), self._cancel_of(connection)
        self._warn(f"The worker of {name} did not answer, so it was ended.")
        freezes = self._freezes[connection.lane] = self._freezes.get(connection.lane, 0) + 1
        result = empty_result(job)
        gives_up = freezes >= _MOST_FREEZES or (cancel and (cancel.at_once or freezes > 1))
        if gives_up and isinstance(result, AttemptResult):
            why = f"The workers of {name} keep freezing. Look for a disk that hangs, and run again."
            self._deliver(replace(result, broken=why, unsaved=True))
        else:
            self._deliver(WorkerLost(job.id))

    def _warn(self, text: str) -> None:
        self._deliver(Notice(at=time.time(), level="warning", text=text))


def _receive(channel: socket.socket) -> bytes:
    with suppress(ConnectionError):
        return channel.recv(1 << 18)
    return b""
