"""Describes a child process and starts it. No other module imports `subprocess`.

Three callers of `start` enforce a child's timeout: `capture` for a short command whose output is wanted
whole, `PipedChild` for one that is read bit by bit, and `supervise` for an agent or a user's command.
"""

import os
import select
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from msgspec import Struct

from lanes.model.errors import LanesError
from lanes.process.deadline import Deadline

PIPE = subprocess.PIPE
DEVNULL = subprocess.DEVNULL
TERM_GRACE = 5.0
TEMPORARY_ROOTS = (Path("/tmp"), Path("/var/tmp"), Path("/dev/shm"))
SANDBOXED = "LANES_SANDBOXED"  # This variable is set in every sandbox.


class Sandbox(Struct, frozen=True, kw_only=True):
    """How one lane confines its children. Of two paths that hold a file, the longer one decides."""

    writes: tuple[Path, ...] = ()  # Those that do not exist are left out.
    reads: tuple[Path, ...] = ()  # These stay readable inside a hidden or private folder.
    hidden: tuple[Path, ...] = (Path("/run"),)  # Each looks empty, and cannot be written.
    private: tuple[Path, ...] = TEMPORARY_ROOTS  # Each child gets these new and empty.
    replaced: dict[Path, bytes] = {}  # What a hidden file holds instead, if it is not to be empty.
    withheld: frozenset[str] = frozenset()  # The names of variables.
    variables: dict[str, str] = {}
    network: bool = True
    wrapper: tuple[str, ...] = ()  # The user's command, in place of bubblewrap.


class SandboxError(LanesError):
    """The sandbox did not start, which is never the fault of what was to run in it."""


class Access(Struct, frozen=True, kw_only=True):
    """What a child is meant to touch. Only a sandbox enforces it."""

    writes: tuple[Path, ...]  # Each is a file or a whole folder, and need not exist yet.
    sandbox: Sandbox | None = None
    read_only: tuple[Path, ...] = ()  # It may read these, even if they are hidden, or lie in `writes`.
    login: tuple[str, ...] = ()  # Patterns for the secret-like variables that it may have.


# For lanes' own processes, git, and the commands that users run in their own checkout.
AS_THE_USER = Access(writes=(Path("/"),))


class Child(Struct, frozen=True, kw_only=True):
    argv: Sequence[str]
    env: Mapping[str, str]
    directory: Path
    timeout: float | None  # In seconds. None is for a server, which its owner ends.
    access: Access
    # A child normally has its own session, where Ctrl-C cannot reach it and it cannot prompt on the terminal.
    foreground: bool = False


class Completed(NamedTuple):
    returncode: int
    stdout: bytes
    stderr: bytes


class TimedOut(Exception):
    """The child ran past its timeout, and has been ended."""


class Process(subprocess.Popen[bytes]):
    is_monitor = False  # True if it only waits for the command, which runs below it.

    def wait_until_stable(self) -> None:
        """Call it before looking for the processes that have to be ended."""

    def exit_code(self, stderr: bytes) -> int:
        """Call it after the exit. It raises OSError or SandboxError if the command never started."""
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        """Given a timeout, Popen polls with sleeps, which would add a millisecond to every git call."""
        if timeout and self.poll() is None and (exited := self.exit_descriptor()) is not None:
            try:
                poller = select.poll()
                poller.register(exited, select.POLLIN)
                timeout = None if poller.poll(max(0, timeout) * 1000) else 0
            finally:
                os.close(exited)
        return super().wait(timeout)

    def exit_descriptor(self) -> int | None:
        """Opens a descriptor that becomes readable when the process exits, where the kernel has those."""
        if hasattr(os, "pidfd_open") and not os.getenv("LANES_PORTABLE"):
            with suppress(OSError):
                return os.pidfd_open(self.pid)
        return None

    def exits_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.wait(seconds)
        return self.returncode is not None

    def end_group(self) -> None:
        """Ends a child that has its own session. TERM comes first, so that git removes its lock files."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):  # macOS denies a signal to a zombie.
                os.killpg(self.pid, number)
            self.exits_within(TERM_GRACE)


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def start(
    child: Child,
    *,
    stdin: int | IO[bytes] = PIPE,
    stdout: int | IO[bytes] = PIPE,
    stderr: int | IO[bytes] = PIPE,
    keep_fd: int | None = None,
    kill_strays: bool = False,
) -> Process:
    """The child inherits no descriptor but its three streams and `keep_fd`.

    With `kill_strays`, bubblewrap kills all that is left in it when the command exits.
    """
    kept = () if keep_fd is None else (keep_fd,)
    if sandbox := child.access.sandbox:
        from lanes.process import bubblewrap, confine  # They build on this module.

        child = confine.prepared(child, sandbox)
        if not sandbox.wrapper:
            return bubblewrap.start(child, sandbox, (stdin, stdout, stderr), kept, kill_strays=kill_strays)
        child = confine.wrapped(child, sandbox)
    return Process(
        child.argv,
        cwd=child.directory,
        env=child.env,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=kept,
        start_new_session=not child.foreground,
    )


def capture(child: Child, stdin: bytes = b"", *, keep_fd: int | None = None) -> Completed:
    """Runs the child to its end, and returns all that it printed."""
    deadline = Deadline(child.timeout)
    with _as_file(stdin) as source, start(child, stdin=source, keep_fd=keep_fd, kill_strays=True) as process:
        try:
            while wait := deadline.next_wait():
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=wait)
                    return Completed(process.exit_code(stderr), stdout, stderr)
        finally:
            # On Ctrl-C, any other child is left to finish, since git may be in the middle of a write.
            if child.foreground:
                process.kill()
        if not child.foreground:
            process.end_group()
    raise TimedOut


@contextmanager
def _as_file(data: bytes) -> Iterator[int | IO[bytes]]:
    """`communicate` stops sending its input once it has timed out, so the child reads a file instead."""
    if not data:
        yield DEVNULL
        return
    with _unnamed_file() as file:
        file.write(data)
        file.seek(0)
        yield file


def _unnamed_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # This works on a full disk too.
        with suppress(OSError):
            return open(os.memfd_create("stdin"), "w+b")
    import tempfile  # It is slow to load.

    return tempfile.TemporaryFile()
