"""Carries lines from other processes through a plain file, for a disk that has no named pipes.

Senders append to it. The reader holds its lock, which tells them that somebody listens, and polls it.
"""

import os
import threading
from collections.abc import Callable
from pathlib import Path

from lanes.process.files import LockFile, is_locked

_POLL_INTERVAL = 0.1


def send_line(path: Path, line: bytes) -> bool:
    """False if nobody listens."""
    try:
        if not is_locked(path):
            return False
        with path.open("ab") as file:
            file.write(line + b"\n")
    except OSError:
        return False
    return True


def listen_for_lines(path: Path, deliver: Callable[[bytes], None]) -> Callable[[], None]:
    """Delivers lines from a thread, until the returned function is called."""
    lock, stopped = LockFile(path), threading.Event()
    os.ftruncate(lock.fd, 0)
    lock.acquire()

    def read() -> None:
        unread = b""
        while not stopped.wait(_POLL_INTERVAL):
            *lines, unread = (unread + os.read(lock.fd, 1 << 20)).split(b"\n")
            for line in lines:
                deliver(line)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()

    def stop() -> None:
        stopped.set()
        reader.join()
        lock.close()

    return stop
