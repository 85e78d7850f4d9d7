"""The lock that lets one run at a time drain a board."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.process.files import FileLock


@contextmanager
def run_lock(layout: Layout) -> Iterator[None]:
    with closing(FileLock(layout.run_lock)) as lock:
        # Whoever asks whether a run is alive holds the lock, shared, for an instant.
        while not lock.acquire(wait=False):
            with closing(FileLock(layout.run_lock)) as probe:
                if not probe.acquire(wait=False, shared=True):
                    holder = os.pread(lock.fd, 12, 0).decode().strip()
                    raise LanesError(
                        f"Another run (process {holder}) is already draining this board. "
                        "Watch it with `lanes status --watch`, or end it with `lanes stop`."
                    )
        os.pwrite(lock.fd, b"%-12d" % os.getpid(), 0)
        yield
