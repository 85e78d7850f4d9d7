"""Reads JSON Lines from a program that may print anything, in bounded memory."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")

_LINE_LIMIT = 4 << 20
_KEPT = 480 << 10  # of each end of an overlong string, so that what is left fits in a response
_OBJECT = re.compile(rb"\n(\{[^\n]*)")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_WHOLE_ESCAPES = re.compile(rb"(?:[^\\]++|\\u....|\\[^u])*+")
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")


class ObjectLines:
    """Picks out the lines that start with a brace. An overlong one loses the middle of its long strings."""

    def __init__(self) -> None:
        self._partial: bytearray | None = bytearray()  # None within a line that is being skipped

    def feed(self, data: bytes) -> Iterator[bytes]:
        first, last = data.find(b"\n"), data.rfind(b"\n")
        if first >= 0:
            self._extend(data[:first])
            yield from self.finish()
            yield from _OBJECT.findall(data, first, last)
        self._extend(data[last + 1 :])

    def finish(self) -> Iterator[bytes]:
        line, self._partial = self._partial, bytearray()
        if line:
            yield bytes(line)

    def _extend(self, data: bytes) -> None:
        if self._partial is None or not data:
            return
        self._partial += data
        if len(self._partial) > _LINE_LIMIT:
            self._partial = bytearray(_STRING.sub(_shortened, self._partial))
            if len(self._partial) > _LINE_LIMIT - _KEPT:
                self._partial = None
        elif not self._partial.startswith(b"{"):
            self._partial = None


def _shortened(found: re.Match[bytes]) -> bytes:
    string = found.group()
    if len(string) < 2 * _KEPT + 100:
        return string
    head = _boundary(string, _KEPT)
    return string[:head] + rb"\n[lanes: text left out]\n" + string[_boundary(string, len(string) - _KEPT) :]


def _boundary(string: bytes, near: int) -> int:
    """The last place up to `near` that is not inside an escape."""
    found = _WHOLE_ESCAPES.match(string, 0, near)
    return found.end() if found else 0


def decode(line: bytes | msgspec.Raw, shape: type[T]) -> T | None:
    """None for a line of another shape. Invalid UTF-8 and half a surrogate pair are replaced."""
    try:
        return msgspec.json.decode(line, type=shape)
    except (msgspec.ValidationError, RecursionError):
        return None
    except ValueError:
        repaired = _SURROGATE.sub(rb"\\ufffd", bytes(line)).decode(errors="replace")
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(repaired, type=shape)
    return None


def read_json(path: Path, shape: type[T]) -> T:
    """A file that is missing, or of another shape, reads as an empty one."""
    with suppress(OSError):
        return decode(path.read_bytes(), shape) or shape()
    return shape()


def read_file(path: Path, shape: type[T]) -> Iterator[T]:
    lines = ObjectLines()
    with suppress(OSError), path.open("rb") as file:
        while chunk := file.read(256 << 10):
            yield from (entry for line in lines.feed(chunk) if (entry := decode(line, shape)) is not None)
