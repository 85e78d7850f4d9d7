"""The lock that lets one process at a time act as the worker with a given number.

The holder writes its process ID into the lock file, and empties the file when it leaves. So a lock that is
free but not empty belonged to a worker that died. Every process that a worker starts carries the lock's tag
in its environment, which lets the next holder find and end what the dead worker left running.
"""

import hashlib
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from lanes.lane.worktree.registration import remove_broken_worktrees
from lanes.model.layout import Layout
from lanes.process.files import LockFile
from lanes.process.tree import TAG_VARIABLE, end_tree

if TYPE_CHECKING:
    import psutil

_CLOCK_SLACK = 2.0  # A process's start is reckoned from the boot time, which is in whole seconds.


def known_workers(layout: Layout) -> list[int]:
    """The number of each worker that has ever run in this repository."""
    return [int(lock.stem) for lock in layout.workers.glob("[0-9]*.lock")]


class WorkerLock:
    def __init__(self, layout: Layout, number: int) -> None:
        self._layout = layout
        self._tag = hashlib.sha256(os.fsencode(layout.workers / str(number))).hexdigest()[:24]
        self._lock = LockFile(layout.worker_lock(number))

    def acquire(self, while_waiting: Callable[[], None] = lambda: None) -> None:
        """Waits for an earlier worker to finish, and ends whatever a dead one left running."""
        while not self._lock.acquire(wait=False):
            while_waiting()
            time.sleep(0.1)  # The wait can last as long as an agent runs.
        self._end_orphans()
        os.pwrite(self._lock.fd, b"%-12d" % os.getpid(), 0)
        os.environ[TAG_VARIABLE] = f"{os.getenv(TAG_VARIABLE, '')} {self._tag}".lstrip()

    def beat(self) -> None:
        """Shows a worker that waits for the lock that its holder is not frozen."""
        os.pwrite(self._lock.fd, b"%-12d" % time.time(), 12)

    def last_beat(self) -> bytes:
        """Empty if the holder gives none, as in release 0.1."""
        return os.pread(self._lock.fd, 12, 12)

    def release(self) -> None:
        os.ftruncate(self._lock.fd, 0)
        self._lock.close()

    def clean_up_if_free(self) -> None:
        """Ends what a dead worker left running, unless another has taken over. This closes the lock."""
        if self._lock.acquire(wait=False):
            self._end_orphans()
        self._lock.close()

    def interrupt_holder(self, *, at_once: bool) -> None:
        """Passes a cancellation on to the earlier worker for which `acquire` is waiting."""
        import psutil  # It is slow to load.

        if holder := self.holder():
            with suppress(psutil.Error):
                holder.send_signal(signal.SIGUSR1 if at_once else signal.SIGTERM)

    def holder(self) -> "psutil.Process | None":
        import psutil

        with suppress(ValueError, OSError, psutil.Error):
            written_at = os.fstat(self._lock.fd).st_mtime
            holder = psutil.Process(int(os.pread(self._lock.fd, 12, 0)))
            # A dead worker's ID may have gone to some younger process.
            if holder.pid != os.getpid() and holder.create_time() <= written_at + _CLOCK_SLACK:
                return holder
        return None

    def _end_orphans(self) -> None:
        if os.fstat(self._lock.fd).st_size:
            end_tree(self._tag)
            remove_broken_worktrees(self._layout)
            os.ftruncate(self._lock.fd, 0)  # This comes last, since this process may be killed too.
