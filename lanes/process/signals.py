"""Turns Ctrl-C, SIGTERM and a closed terminal into a cancel, for a command in the foreground."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from lanes.process.cancel import Cancel


@contextmanager
def cancel_on_signals() -> Iterator[Cancel]:
    """The first signal ends the child gently, and the second at once."""
    cancel = Cancel()
    previous = {
        number: signal.signal(number, lambda *_: cancel.request(at_once=cancel.requested))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) is not signal.SIG_IGN  # as under nohup
    }
    try:
        yield cancel
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
