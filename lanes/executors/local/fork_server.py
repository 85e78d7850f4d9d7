"""Forks the workers, and cleans up after one that dies.

Its modules are loaded once, so each worker starts at once and shares their memory. The run sends the
configuration on stdin. It then asks for a worker by sending its number and a socket for it to use, and is
answered with its process ID.
"""

import gc
import os
import select
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import filelock  # noqa: F401  # Loaded here once, so that no worker has to.
import msgspec

from lanes.executors.local.fork_client import NUMBER
from lanes.executors.local.worker import Worker
from lanes.lane.environment.setup import MANIFESTS
from lanes.lane.lock import WorkerLock, known_workers
from lanes.lane.site import layout_of
from lanes.lane.workspace import WORKERS_LOG
from lanes.model.globs import matcher
from lanes.model.jobs import LaneConfig, Site
from lanes.process.shutdown import SHUTDOWN_SIGNALS, handle_shutdown
from lanes.process.tree import adopt_orphans, end_tree, new_tag, spare


def main() -> None:
    # It exits only after the run and the last worker. This is a handler, since agents would inherit SIG_IGN.
    handle_shutdown(lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SHUTDOWN_SIGNALS)
    control = socket.socket(fileno=int(sys.argv[1]))
    control.set_inheritable(False)
    adopt_orphans()
    matcher(MANIFESTS)  # Every worker needs these patterns, so they are compiled once, here.
    if not (configuration := sys.stdin.buffer.read()):
        return
    config, site = msgspec.json.decode(configuration, type=tuple[LaneConfig, Site])
    with suppress(OSError):
        os.dup2(os.open(Path(site.logs, WORKERS_LOG), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)
    for number in known_workers(layout_of(site)):
        WorkerLock(layout_of(site), number).clean_up_if_free()
    gc.freeze()  # A collection in a worker would write to every shared page.
    _serve(control, config, site)


def _serve(control: socket.socket, config: LaneConfig, site: Site) -> None:
    deaths, signalled = socket.socketpair()
    signalled.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(signalled.fileno(), warn_on_full_buffer=False)
    workers: dict[int, int] = {}
    watched = [deaths, control]
    while workers or control in watched:
        readable = select.select(watched, [], [])[0]
        if deaths in readable:
            deaths.recv(4096)
            _reap(workers, site)
        if control in readable:
            request = b""
            with suppress(ConnectionError):  # The run died with answers unread.
                request, fds, _, _ = socket.recv_fds(control, NUMBER.size, 1)
            if not request:
                watched.remove(control)
                continue
            number, channel = NUMBER.unpack(request)[0], socket.socket(fileno=fds[0])
            if pid := os.fork():
                workers[pid] = number
                spare(pid)
                channel.close()
                with suppress(ConnectionError):
                    control.sendall(NUMBER.pack(pid))
            else:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for inherited in (control, deaths, signalled):
                    inherited.close()
                _become_worker(channel, config, site, number)


def _become_worker(channel: socket.socket, config: LaneConfig, site: Site, number: int) -> None:
    try:
        channel.set_inheritable(False)
        Worker(channel, config, site, number).serve()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _reap(workers: dict[int, int], site: Site) -> None:
    for pid in list(workers):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            number = workers.pop(pid)
            if status:
                end_tree(new_tag(), leader=pid)  # Its orphans are now our children, tagged or not.
                WorkerLock(layout_of(site), number).clean_up_if_free()


if __name__ == "__main__":
    main()
    os._exit(0)  # The run waits for this exit, and Python's own shutdown takes time.
