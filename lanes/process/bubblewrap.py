"""Starts a child under bubblewrap, and makes its exit look as it would without.

There are three processes: a monitor outside, which exits as soon as the command does; the first process of
the new namespace, which stays until all others in it are gone; and the command. The monitor reports the first
process's ID on a pipe, and an exit code only if the command really started.
"""

import errno
import os
import re
import select
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache
from typing import IO

from lanes.model.text import one_line
from lanes.process.child import TERM_GRACE, Child, Process, Sandbox, SandboxError
from lanes.process.view import Mode, View, view_of

_ALWAYS = (
    *("--unshare-pid", "--unshare-ipc", "--new-session"),
    *("--cap-drop", "ALL"),  # root would keep them all
    *("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"),
)
_AS_ROOT = ("--ro-bind", "/proc/sys", "/proc/sys")  # root needs no capability to change the kernel's settings
_LONGEST_WAIT = 2.0
_Stream = int | IO[bytes]


@cache
def program() -> str | None:
    """It is looked for on this process's PATH. A child's starts with folders that an agent can write."""
    found = shutil.which("bwrap")
    return found and os.path.abspath(found)


class Monitor(Process):
    is_monitor = True
    status_pipe: int
    _status = b""

    def __exit__(self, *details: object) -> None:
        try:
            super().__exit__(*details)  # type: ignore[arg-type]
        finally:
            self._read_status()
            os.close(self.status_pipe)
            self.status_pipe = -1

    def wait_until_stable(self) -> None:
        """Waits for the command to be forked, or for an empty namespace to end.

        A command that is forked later would miss its TERM. The first process holds the CPU time of all
        the others, which counts for this process only once it is reaped here.
        """
        give_up_at = time.monotonic() + _LONGEST_WAIT
        while self.poll() is None and not _has_children(self._first()) and time.monotonic() < give_up_at:
            time.sleep(0.001)
        if self.returncode is None or not (first := self._first()) or _has_children(first):
            return
        with suppress(OSError):
            if os.waitpid(first, os.WNOHANG)[0] == 0:  # It raises unless this process adopts orphans.
                _wait_for_exit(first)
                os.waitpid(first, os.WNOHANG)

    def exit_code(self, stderr: bytes) -> int:
        if self.returncode == 1 and b'"exit-code"' not in self._read_status():
            raise _why_not_started(stderr.decode(errors="replace"))
        # Like a shell, bubblewrap reports a signal as 128 plus its number. Programs use the higher codes too.
        return 128 - self.returncode if 128 < self.returncode <= 128 + signal.SIGTERM else self.returncode

    def end_group(self) -> None:
        self.wait_until_stable()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(self._first() or self.pid, number)  # The first process leads the session.
            self.exits_within(TERM_GRACE)
        self.kill()

    def _first(self) -> int | None:
        found = re.search(rb'"child-pid": (\d+)\D', self._read_status())
        return int(found[1]) if found else None

    def _read_status(self) -> bytes:
        if self.status_pipe >= 0:
            with suppress(BlockingIOError):
                self._status += os.read(self.status_pipe, 4096)
        return self._status


def start(
    child: Child,
    sandbox: Sandbox,
    streams: tuple[_Stream, _Stream, _Stream],
    kept: tuple[int, ...],
    *,
    kill_strays: bool,
) -> Monitor:
    if not (bwrap := program()):
        raise SandboxError("The sandbox cannot start: bubblewrap (bwrap) is not on PATH.")
    view = view_of(child, sandbox)
    with ExitStack() as stack, ExitStack() as on_failure:
        status, report = os.pipe()
        stack.callback(os.close, report)
        on_failure.callback(os.close, status)
        files = _stand_ins(view, sandbox, stack)
        argv = [
            bwrap,
            *_ALWAYS,
            *(_AS_ROOT if os.geteuid() == 0 else ()),
            *_mounts(view, files),
            "--json-status-fd",
            str(report),
        ]
        if not sandbox.network:
            argv.append("--unshare-net")
        if kill_strays:
            argv.append("--die-with-parent")
        try:
            monitor = Monitor(
                [*argv, "--chdir", str(child.directory), "--", *child.argv],
                cwd="/",
                env=child.env,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=(*kept, report, *files.values()),
                start_new_session=not child.foreground,
            )
        except OSError as error:
            if error.errno == errno.E2BIG:  # The command is too long with or without a sandbox.
                raise
            raise SandboxError(f"The sandbox cannot start: {bwrap}: {error.strerror}.") from error
        on_failure.pop_all()
    os.set_blocking(status, False)
    monitor.status_pipe = status
    return monitor


def _stand_ins(view: View, sandbox: Sandbox, stack: ExitStack) -> dict[str, int]:
    """A descriptor with new content for each hidden file. Many tools stop at one that they cannot read."""
    contents = {str(path): content for path, content in sandbox.replaced.items()}
    files = {}
    for path, mode in view.modes.items():
        if mode is Mode.HIDE and not os.path.isdir(path):
            files[path] = os.memfd_create("stand-in")
            stack.callback(os.close, files[path])
            os.pwrite(files[path], contents.get(path, b""), 0)
    return files


def _mounts(view: View, files: dict[str, int]) -> Iterator[str]:
    for path, mode in view.modes.items():
        if path in files:
            yield from ("--ro-bind-data", str(files[path]), path)
        elif mode is Mode.READ:
            yield from ("--ro-bind-try", path, path)
        elif mode is Mode.WRITE:
            yield from ("--dev-bind-try" if path.startswith("/dev/") else "--bind-try", path, path)
        elif path != "/dev/shm":  # It comes with the new /dev.
            yield from ("--tmpfs", path)
    for link, target in view.links.items():
        yield from ("--symlink", target, link)
    # This comes last, since the mount points inside a hidden folder have to be made first.
    for path, mode in view.modes.items():
        if mode is Mode.HIDE and path not in files:
            yield from ("--remount-ro", path)


def _why_not_started(stderr: str) -> Exception:
    """Nothing but bubblewrap has run, so its words can be believed."""
    message = stderr.strip()
    if message.startswith("bwrap: execvp "):
        reason = message.rpartition(": ")[2]
        return OSError(errno.ENOENT if reason == os.strerror(errno.ENOENT) else errno.EACCES, reason)
    return SandboxError(f"The sandbox cannot start: {one_line(message, 300) or 'bwrap exited 1'}")


def _has_children(pid: int | None) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/task/{pid}/children", "rb", buffering=0) as file:
        return bool(file.read(1))
    return False


def _wait_for_exit(pid: int) -> None:
    exited = os.pidfd_open(pid)
    try:
        poller = select.poll()
        poller.register(exited, select.POLLIN)
        poller.poll(_LONGEST_WAIT * 1000)
    finally:
        os.close(exited)
