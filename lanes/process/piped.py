"""Writes to a child and reads from it bit by bit, with no way for either side to block the other for good."""

import os
import select
from collections.abc import Callable

from lanes.process.child import Child, TimedOut, start
from lanes.process.deadline import Deadline

_CHUNK = 64 << 10
_STDERR_KEPT = 16 << 10
_EXIT_GRACE = 10.0


class PipedChild:
    """Each method waits for at most the child's timeout, and then ends the child and raises TimedOut.

    A child stops when one of its pipes is full. So while a method waits, it empties both stdout and stderr.
    """

    def __init__(self, child: Child) -> None:
        self.process = process = start(child)
        assert process.stdin and process.stdout and process.stderr
        self.stderr = bytearray()  # Only the end is kept.
        self._timeout = child.timeout
        self._stdin = process.stdin
        self._stdout_fd = process.stdout.fileno()
        self._unsent = memoryview(b"")
        self._unread = bytearray()
        self._open = {self._stdout_fd, process.stderr.fileno()}
        self._poller = select.poll()
        os.set_blocking(self._stdin.fileno(), False)
        for fd in self._open:
            self._poller.register(fd, select.POLLIN)

    def write(self, data: bytes) -> None:
        """A child that has exited is no error here: its exit code and stderr say more."""
        self._unsent = memoryview(data)
        self._send()
        if self._unsent:
            self._poller.register(self._stdin, select.POLLOUT)
            try:
                self._wait_until(lambda: not self._unsent)
            finally:
                self._poller.unregister(self._stdin)

    def close_stdin(self) -> None:
        self._stdin.close()

    def read(self, size: int) -> bytes:
        """Returns fewer bytes only at the end of the output."""
        self._wait_until(lambda: len(self._unread) >= size or self._stdout_fd not in self._open)
        data = bytes(memoryview(self._unread)[:size])
        del self._unread[:size]
        return data

    def read_line(self) -> bytes:
        """Returns nothing if the output ends before a newline."""
        self._wait_until(lambda: b"\n" in self._unread or self._stdout_fd not in self._open)
        return self.read(self._unread.find(b"\n") + 1)

    def finish(self) -> int:
        """Ends the input, waits for the end of the output, and returns the exit code."""
        self.close_stdin()
        self._wait_until(lambda: not self._open)
        self.close()
        return self.process.returncode

    def close(self) -> None:
        """Closes the pipes, which makes a child exit. One that stays is ended."""
        process = self.process
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            pipe.close()
        if not process.exits_within(_EXIT_GRACE):
            process.end_group()

    def _wait_until(self, done: Callable[[], bool]) -> None:
        if done():
            return
        deadline = Deadline(self._timeout)
        while wait := deadline.next_wait():
            for fd, _ in self._poller.poll(wait * 1000):
                if fd in self._open:
                    self._receive(fd)
                else:
                    self._send()
            if done():
                return
        self.process.end_group()
        raise TimedOut

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent = memoryview(b"")

    def _receive(self, fd: int) -> None:
        if not (data := os.read(fd, _CHUNK)):
            self._poller.unregister(fd)
            self._open.remove(fd)
        elif fd == self._stdout_fd:
            self._unread += data
        else:
            self.stderr += data
            del self.stderr[:-_STDERR_KEPT]
