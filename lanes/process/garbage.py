"""Pauses Python's cycle collector during work that makes many objects and little garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """While a large board loads, each collection would walk all the tasks so far and free nothing."""
    was_enabled = gc.isenabled()  # A program that calls the Python API may have turned it off itself.
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
