"""A git that stays running and answers one request after another, which saves starting one for each."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lanes.git.command import Git, GitError
from lanes.process.child import TimedOut
from lanes.process.piped import PipedChild
from lanes.process.tree import spare


class Coprocess:
    """It starts git on the first request, and again after any failure. Threads may share it."""

    def __init__(self, git: Git, *args: str) -> None:
        self._git = git
        self._args = args
        self._piped: PipedChild | None = None
        self._mutex = threading.Lock()

    def request(self, text: bytes, lines: int = 1) -> bytes:
        """Reads an answer of that many lines, and returns the last."""
        with self._sent(text) as piped:
            return [self._read_line(piped) for _ in range(lines)][-1]

    def request_object(self, name: str) -> bytes | None:
        """For `cat-file --batch`, which answers with a line that ends in a size, and then the content."""
        with self._sent(f"{name}\n".encode()) as piped:
            size = self._read_line(piped).split()[-1]
            if not size.isdigit():
                return None
            data = piped.read(int(size) + 1)
            if len(data) <= int(size):  # A tree that was cut short would parse as a smaller tree.
                raise self._failure(piped)
            return data[:-1]

    def close(self) -> None:
        if self._piped:
            piped, self._piped = self._piped, None
            piped.close()

    @contextmanager
    def _sent(self, text: bytes) -> Iterator[PipedChild]:
        with self._mutex:
            if self._piped and self._piped.process.poll() is not None:
                self.close()
            if not self._piped:
                self._piped = self._git.start(*self._args)
                spare(self._piped.process.pid)
            piped = self._piped
            piped.stderr.clear()
            try:
                piped.write(text)
                yield piped
            except BaseException as error:
                self.close()  # The rest of this answer must not be read as the next one.
                if isinstance(error, TimedOut):
                    raise self._git.timed_out(self._args) from None
                raise

    def _read_line(self, piped: PipedChild) -> bytes:
        if line := piped.read_line():
            return line
        raise self._failure(piped)

    def _failure(self, piped: PipedChild) -> GitError:
        killed = piped.finish() < 0
        return GitError(self._args, piped.stderr.decode(errors="replace"), killed=killed)
