"""Writes to a stream from a thread, so that a reader who stops or leaves never holds up the run."""

import os
import select
import threading
from contextlib import suppress
from typing import TextIO

_MOST_WAITING = 1 << 20  # characters
_CLOSE_TIMEOUT = 2.0  # seconds that `close` waits for a reader who takes nothing


class BackgroundWriter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._fd: int | None = None
        # The thread writes to the descriptor. Blocked in the stream, it would hold a lock that exit needs.
        with suppress(OSError, ValueError):
            self._fd = stream.fileno()
            stream.flush()
        self._waiting: list[str] = []
        self._queued = 0
        self._written = 0
        self._chunks = 0
        self._closing = False
        self.reader_left = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._write_waiting, name="lanes-view", daemon=True)
        self._thread.start()

    @property
    def full(self) -> bool:
        return self._queued - self._written > _MOST_WAITING

    @property
    def idle(self) -> bool:
        return self._queued == self._written

    def write(self, text: str) -> None:
        with self._changed:
            self._waiting.append(text)
            self._queued += len(text)
            self._changed.notify()

    def close(self) -> None:
        """Waits for the remaining text to be written, for as long as the reader keeps taking some."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        seen = -1
        while self._thread.is_alive() and seen != self._chunks:
            seen = self._chunks
            self._thread.join(_CLOSE_TIMEOUT)

    def _write_waiting(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                if not self._waiting:
                    return
                text, self._waiting = "".join(self._waiting), []
            try:
                self._send(text)
            except (OSError, ValueError):
                self.reader_left = True
            self._written += len(text)

    def _send(self, text: str) -> None:
        if self._fd is None:
            self._stream.write(text)
            self._stream.flush()
            return
        unsent = memoryview(text.encode(self._stream.encoding or "utf-8", errors="replace"))
        while unsent:
            try:
                unsent = unsent[os.write(self._fd, unsent[:4096]) :]
            except BlockingIOError:
                select.select([], [self._fd], [])
            self._chunks += 1
