"""Reads a person's single keys and lines."""

import os
import readline  # noqa: F401  # Importing it gives `input` its editing keys.
import sys
import termios
import tty
from collections.abc import Collection
from contextlib import suppress

import click

_END_OF_INPUT = (b"", b"\x04")


def read_key(prompt: str, keys: Collection[str], *, enter: str, end: str) -> str:
    """`click.getchar` would lose a key that comes just after the prompt, and act on one half of an arrow."""
    descriptor = sys.stdin.fileno()
    before = termios.tcgetattr(descriptor)
    tty.setcbreak(descriptor)  # This drops what was typed ahead, so that no key acts on an unseen item.
    try:
        click.echo(prompt)
        while (typed := os.read(descriptor, 1024)) not in _END_OF_INPUT:
            # A paste is no choice, though a key with Enter after it is.
            key = typed.decode(errors="replace").strip("\r\n").lower() or enter
            if key in keys:
                return key
        return end
    except OSError:  # The terminal has gone.
        return end
    finally:
        with suppress(termios.error):
            termios.tcsetattr(descriptor, termios.TCSANOW, before)


def read_line(prompt: str) -> str | None:
    """None if the person presses Ctrl-C or Ctrl-D."""
    click.echo(prompt)
    try:
        return input("> ").strip().encode(errors="replace").decode()
    except (EOFError, KeyboardInterrupt):
        click.echo()
        return None
