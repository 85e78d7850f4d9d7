"""Turns Ctrl-C, SIGTERM and a closed terminal into an orderly end of a command in the foreground."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from lanes.model.errors import LanesError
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


@contextmanager
def interruptible() -> Iterator[Cancel]:
    """As `cancel_on_signals`, for work that fails when it is cancelled. That failure is an interruption."""
    with cancel_on_signals() as cancel:
        try:
            yield cancel
        except LanesError:
            if cancel.requested:
                raise KeyboardInterrupt from None
            raise


def treat_as_ctrl_c() -> None:
    """From now on SIGTERM and SIGHUP unwind the stack too, so that children are ended and folders removed."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
