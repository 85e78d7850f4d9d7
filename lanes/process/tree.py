"""Finds and ends every process that a child started, by ID and start time, never by name.

A process group is not enough, because a daemon leaves its group and its session. There are two ways to find
such a process. On Linux a worker becomes a subreaper: the kernel makes it the parent of every orphan below
it, so its own children are the roots of all that is left. Elsewhere, and in a process that runs several
children at once, each child gets a random tag in its environment, and all processes are searched for that tag
or for the child's session. macOS hides the environment of its own programs, such as /bin/sh, so the child
also inherits an open file with the tag in its name. The roots and their descendants get TERM, and later KILL.
The search is repeated until it finds nothing, since a process may fork while it is being ended.
"""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from lanes.process.cancel import Cancel

if TYPE_CHECKING:
    import psutil

# Every supervised child carries a unique word in this variable, and its descendants inherit it.
TAG_VARIABLE = "LANES_PROCESS_TAG"
_PR_SET_CHILD_SUBREAPER = 36
_TAG_FILE = "lanes-tag-"
_TAG_DESCRIPTOR = 60  # or above, since scripts reuse the low numbers

_adopts_orphans = False
_spared: set[int] = set()


def adopt_orphans() -> None:
    """Makes this process the parent of whatever its children leave behind, where the kernel can.

    Call it only in a process that supervises one child at a time. `end_tree` then ends every other child
    too, except those given to `spare`.
    """
    global _adopts_orphans
    if sys.platform == "linux" and os.path.exists(_children_file()) and not os.getenv("LANES_PORTABLE"):
        import ctypes

        _adopts_orphans = ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def spare(pid: int) -> None:
    """Keeps `end_tree` from taking a long-lived child of this process for an orphan."""
    _spared.add(pid)


def new_tag() -> str:
    return os.urandom(12).hex()


@contextmanager
def tag_file(tags: str) -> Iterator[int | None]:
    """A descriptor for a child to inherit, unless its orphans come to this process anyway."""
    with ExitStack() as stack:
        descriptor = None
        if not _adopts_orphans:
            import tempfile  # It is slow to load.

            with suppress(OSError):  # The disk may be full.
                prefix = f"{_TAG_FILE}{'-'.join(tags.split()[-2:])}-"  # the worker's tag and the child's
                file = stack.enter_context(tempfile.NamedTemporaryFile("rb", prefix=prefix))
                descriptor = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _TAG_DESCRIPTOR)
                stack.callback(os.close, descriptor)
        yield descriptor


def kill_with_descendants(pid: int) -> None:
    """It does not wait. The process goes first, so that it cannot report the deaths of its children."""
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        descendants = root.children(recursive=True)
        root.kill()
        _send(set(descendants), signal.SIGKILL)


def end_tree(
    tag: str,
    leader: int | None = None,
    grace: float = 0,
    cancel: Cancel | None = None,
    *,
    leader_only_waits: bool = False,
) -> None:
    """Sends TERM, and KILL after `grace` seconds, until no process of the tree is left.

    A leader that only waits for the real command gets no TERM, so that it can pass on that command's exit.
    """
    kill_at = time.monotonic() + grace
    give_up_at = kill_at + 10  # A process that is stuck in the kernel cannot be killed.
    signalled: set[psutil.Process] = set()
    pause = 0.002
    while (members := _members(tag, leader, signalled)) and time.monotonic() < give_up_at:
        if time.monotonic() >= kill_at or (cancel is not None and cancel.at_once):
            _send(members, signal.SIGKILL)
        else:
            new = {each for each in members - signalled if not (leader_only_waits and each.pid == leader)}
            _send(new, signal.SIGTERM)
            _send(members - signalled, signal.SIGCONT)
        signalled |= members
        time.sleep(pause)  # Only a parent can wait for a process, and most of these are not our children.
        pause = min(0.05, pause * 2)


def _send(processes: "set[psutil.Process]", number: signal.Signals) -> None:
    import psutil  # It is slow to load, and most children leave nothing behind.

    # Parents go first, or a shell that outlives its child by a moment would start its next command.
    for process in sorted(processes, key=lambda process: process.pid):
        with suppress(psutil.Error):
            process.send_signal(number)


def _children_file() -> str:
    return f"/proc/self/task/{os.getpid()}/children"


def _members(tag: str, leader: int | None, known: "set[psutil.Process]") -> "set[psutil.Process]":
    if _adopts_orphans and leader is not None:
        roots = _living_children(leader)
        if not roots:
            return set()
    else:
        roots = _tagged(tag, leader)
    import psutil

    found = {process for process in known if process.is_running()}
    for pid in roots:
        with suppress(psutil.Error):
            root = psutil.Process(pid)
            if root not in found:
                found |= {root, *root.children(recursive=True)}
    return {process for process in found if _alive(process)}


def _living_children(leader: int) -> list[int]:
    with open(_children_file()) as file:
        children = [pid for pid in map(int, file.read().split()) if pid not in _spared]
    # This also reaps the orphans that have exited. The leader is left for its Popen to reap.
    return [pid for pid in children if pid == leader or os.waitpid(pid, os.WNOHANG)[0] == 0]


def _tagged(tag: str, leader: int | None) -> list[int]:
    import psutil

    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if os.getsid(pid) == leader or _has_tag(psutil.Process(pid), tag):
                found.append(pid)
    return [pid for pid in found if pid != os.getpid()]


def _has_tag(process: "psutil.Process", tag: str) -> bool:
    import psutil

    env = {}
    with suppress(psutil.AccessDenied):
        env = process.environ()
    if tag in env.get(TAG_VARIABLE, "").split():
        return True
    # Listing open files is slow, so it is kept for a process whose environment is hidden or was emptied.
    return "PATH" not in env and any(tag in file.path for file in process.open_files())


def _alive(process: "psutil.Process") -> bool:
    import psutil

    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
