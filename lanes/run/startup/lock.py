"""The lock that lets one run at a time drain a board."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from lanes.board.disk import require_local_disk
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.process.files import LockFile, is_locked


class RunIsLive(LanesError):
    """Another run holds the lock."""


@contextmanager
def run_lock(layout: Layout) -> Iterator[None]:
    require_local_disk(layout)
    with closing(LockFile(layout.run_lock)) as lock:
        # `is_locked` holds a shared lock for an instant, so a refusal alone does not prove that a run lives.
        while not lock.acquire(wait=False):
            if is_locked(layout.run_lock):
                holder = os.pread(lock.fd, 12, 0).decode().strip()
                raise RunIsLive(
                    f"Another run (process {holder}) is already draining this board. "
                    "Watch it with `lanes status --watch`, or end it with `lanes stop`."
                )
        os.pwrite(lock.fd, b"%-12d" % os.getpid(), 0)
        yield
