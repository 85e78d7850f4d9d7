"""What Ctrl-C does to a command that has no handler of its own. It never gives a traceback.

While modules load and while Python shuts down, there is nothing to clean up, and the process just exits. In
between, Ctrl-C unwinds the stack as usual.
"""

import os
import signal
import sys
from collections.abc import Callable

EXIT_CODE = 130
_RETRY_AFTER = 0.01


def exit_at_once() -> None:
    _handle(_exit)


def unwind() -> None:
    _handle(_raise)
    sys.unraisablehook = _raise_again


def _handle(handler: Callable[..., None]) -> None:
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as in a script's background job
        signal.signal(signal.SIGINT, handler)


def _exit(*_: object) -> None:
    os._exit(EXIT_CODE)


def _raise(*_: object) -> None:
    # Code that is cut short, such as an import, may raise some other exception in its place.
    sys.excepthook = _exit
    raise KeyboardInterrupt


def _raise_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python prints and drops an exception in a finalizer or a weak reference's callback."""
    if unraisable.exc_type is KeyboardInterrupt:
        signal.signal(signal.SIGALRM, _raise)
        signal.setitimer(signal.ITIMER_REAL, _RETRY_AFTER)
    elif sys.excepthook is not _exit:  # After Ctrl-C, an object may be only half made.
        sys.__unraisablehook__(unraisable)
