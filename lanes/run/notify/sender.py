"""Starts the sending process, and talks to it without ever waiting for a server."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import msgspec

import lanes
from lanes.model.errors import LanesError
from lanes.process.cancel import Cancel
from lanes.process.child import AS_THE_USER, DEVNULL, Child, start
from lanes.run.notify.wire import Addresses, Checked, IfKilled, Message

_LONGEST_CHECK = 60
_BROKEN = "The process that sends notifications has failed, so no more are sent."


class Sender:
    def __init__(self, addresses: tuple[str, ...], warn: Callable[[str], None]) -> None:
        """Another thread calls `warn`."""
        self._warn = warn
        self.ended = Cancel()  # It is requested once the process has exited.
        self._checked: Checked | None = None
        self._has_answered = threading.Event()
        child = Child(
            argv=[sys.executable, "-m", "lanes.run.notify.delivery"],
            env=os.environ,
            directory=Path(lanes.__file__).parent.parent,
            timeout=None,  # It ends itself soon after its input ends.
            access=AS_THE_USER,
        )
        self._process = start(child, stderr=DEVNULL)
        assert self._process.stdin
        self._input = self._process.stdin
        os.set_blocking(self._input.fileno(), False)
        self.send(Addresses(addresses))
        threading.Thread(target=self._read, name="notify-answers", daemon=True).start()

    def require_usable(self) -> tuple[str, ...]:
        """Returns the name of each address's service."""
        if not self._has_answered.wait(_LONGEST_CHECK):
            self._process.kill()
        if self._checked is None:
            raise LanesError(
                "The addresses of `notify` could not be checked, since Apprise did not load. "
                f"To see why, run: {sys.executable} -c 'import apprise'"
            )
        if self._checked.refusal:
            raise LanesError(self._checked.refusal)
        return self._checked.services

    def send(self, order: Addresses | Message | IfKilled) -> None:
        line = msgspec.json.encode(order) + b"\n"
        with suppress(OSError):
            if os.write(self._input.fileno(), line) == len(line):
                return
        self._process.kill()  # It reads all the time, so a full pipe means that it is frozen.

    def close(self) -> None:
        """The process still sends what it has."""
        self._input.close()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                with suppress(msgspec.DecodeError):  # A service's library may print.
                    answer = msgspec.json.decode(line, type=Checked | str)
                    if isinstance(answer, str):
                        self._warn(answer)
                    else:
                        self._checked = answer
                        self._has_answered.set()
        if self._process.wait() and self._checked and not self._checked.refusal:
            self._warn(_BROKEN)
        self._has_answered.set()
        self.ended.request()


def check_addresses(addresses: tuple[str, ...]) -> tuple[str, ...]:
    """For a command that sends nothing. Returns the name of each address's service."""
    if not addresses:
        return ()
    with closing(Sender(addresses, lambda _: None)) as sender:
        return sender.require_usable()
