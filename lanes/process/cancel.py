"""A request, from another thread or a signal handler, to end whatever is being supervised."""

import os
import select
from contextlib import suppress


class Cancel:
    def __init__(self) -> None:
        self.requested = False
        self.at_once = False
        self._read, self._write = os.pipe()
        os.set_blocking(self._read, False)
        os.set_blocking(self._write, False)

    def request(self, *, at_once: bool = False) -> None:
        self.requested = True
        self.at_once |= at_once
        with suppress(BlockingIOError):
            os.write(self._write, b"!")

    def wait(self, seconds: float) -> bool:
        """Whether it is requested by then."""
        if seconds and not self.requested:
            poller = select.poll()
            poller.register(self._read, select.POLLIN)
            poller.poll(seconds * 1000)
        return self.requested

    def fileno(self) -> int:
        """Readable after each request, until `clear_wakeup`."""
        return self._read

    def clear_wakeup(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._read, 4096)

    def __del__(self) -> None:
        os.close(self._read)
        os.close(self._write)
