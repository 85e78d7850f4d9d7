"""A worker's claim on its lane, and the journal from which its successor learns what it had done."""

import errno
import hashlib
import os
import signal
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.lane.worktree.half_made import remove_half_made_worktrees
from lanes.model.agents import AgentReport
from lanes.model.jobs import AttemptJob, AttemptResult, Site
from lanes.model.layout import Layout
from lanes.process.files import LockFile
from lanes.process.tree import TAG_VARIABLE, end_tree

JOURNAL_VERSION = 1
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_RESERVE = 64 << 10
_CLOCK_SLACK = 2.0  # a process's start is reckoned from the boot time, which is in whole seconds


class Begun(msgspec.Struct, frozen=True):
    """Written just before the agent starts."""

    job: AttemptJob
    tree: str  # what the agent found
    stale: tuple[str, ...]  # generated files that conflicted
    at: float


class Journal(msgspec.Struct, omit_defaults=True):
    """Each line of the file adds one part."""

    version: int | None = None
    begun: Begun | None = None
    report: AgentReport | None = None
    result: AttemptResult | None = None


def _layout(site: Site) -> Layout:
    return Layout(Path(site.checkout), Path(site.git_dir))


def used_slots(site: Site) -> list[int]:
    return [int(lock.stem) for lock in _layout(site).slots.glob("[0-9]*.lock")]


class Slot:
    def __init__(self, site: Site, number: int) -> None:
        self._layout = _layout(site)
        stem = self._layout.slots / str(number)
        self.tag = hashlib.sha256(os.fsencode(stem)).hexdigest()[:24]
        self._lock = LockFile(self._layout.slot_lock(number))
        self._journal = stem.with_suffix(".journal")
        self._reserve = stem.with_suffix(".reserve")

    def claim(self) -> None:
        """Waits for an earlier worker to finish, and ends whatever a dead one left running."""
        self._lock.acquire(poll_interval=0.1)  # The wait can last as long as an agent runs.
        self._end_orphans()
        os.pwrite(self._lock.fd, b"%-12d" % os.getpid(), 0)
        os.environ[TAG_VARIABLE] = f"{os.getenv(TAG_VARIABLE, '')} {self.tag}".lstrip()
        with suppress(OSError):
            if not (self._reserve.exists() and self._reserve.stat().st_size):
                self._reserve.write_bytes(os.urandom(_RESERVE))  # zeros would be compressed away

    def sweep(self) -> None:
        """Ends what a dead worker left running, unless another has taken over."""
        if self._lock.acquire(wait=False):
            self._end_orphans()
        self._lock.close()

    def leave(self) -> None:
        os.ftruncate(self._lock.fd, 0)
        self._lock.close()

    def interrupt_holder(self, *, at_once: bool) -> None:
        """For a worker that waits in `claim`."""
        import psutil  # slow to load

        with suppress(ValueError, OSError, psutil.Error):
            claimed_at = os.fstat(self._lock.fd).st_mtime
            holder = psutil.Process(int(os.pread(self._lock.fd, 12, 0)))
            # A dead worker's ID may have gone to some younger process.
            if holder.pid != os.getpid() and holder.create_time() <= claimed_at + _CLOCK_SLACK:
                holder.send_signal(signal.SIGUSR1 if at_once else signal.SIGTERM)

    def _end_orphans(self) -> None:
        if os.fstat(self._lock.fd).st_size:
            end_tree(self.tag)
            remove_half_made_worktrees(self._layout)
            os.ftruncate(self._lock.fd, 0)  # last, since this process may be killed too

    def note(self, part: Journal) -> None:
        if part.begun:
            part.version = JOURNAL_VERSION
            # Truncation would make some file systems flush, which takes milliseconds.
            self._journal.unlink(missing_ok=True)
        try:
            self._append(part)
        except OSError as error:
            if part.begun or error.errno not in DISK_FULL:
                raise
            # The disk filled under an agent. Without its report, the next run would pay for the pass again.
            self._reserve.unlink(missing_ok=True)
            self._append(part)

    def _append(self, part: Journal) -> None:
        with open(os.open(self._journal, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
            file.write(b"\n" + msgspec.json.encode(part))

    def read(self) -> Journal:
        whole = Journal()
        with suppress(FileNotFoundError):
            for line in self._journal.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # a line that a kill cut short
                    part = msgspec.json.decode(line, type=Journal)
                    whole.begun = part.begun or whole.begun
                    whole.report = part.report or whole.report
                    whole.result = part.result or whole.result
        return whole
