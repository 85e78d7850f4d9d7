"""A child's output on disk: capped in size, with secrets masked."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

MASK = b"[masked]"


class Mask:
    def __init__(self, secrets: Iterable[bytes] = ()) -> None:
        self.secrets = sorted(set(secrets), key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self.secrets))) if self.secrets else None

    def data(self, data: bytes) -> bytes:
        if self._pattern is None or not any(secret in data for secret in self.secrets):
            return data
        return self._pattern.sub(MASK, data)

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="replace")).decode(errors="replace")

    def tail(self, data: bytes) -> bytes:
        """Masks data whose start was cut off, and drops what may be the end of a secret there."""
        return self.data(data)[len(self.secrets[0]) :] if self.secrets else data

    def safe_length(self, data: bytes) -> int:
        """How many of the first bytes can be masked now. The next chunk may complete a secret in the rest."""
        cut = len(data)
        for secret in self.secrets:
            start = data.find(secret[:1], max(0, len(data) - len(secret) + 1))
            while start >= 0 and not secret.startswith(data[start:]):
                start = data.find(secret[:1], start + 1)
            if start >= 0:
                cut = min(cut, start)
        if self._pattern and cut < len(data):
            for found in self._pattern.finditer(data):
                if found.start() < cut < found.end():
                    return found.start()
        return cut


class CappedLog:
    """Keeps the start and the end of the output, where a program says what it did and why it stopped."""

    def __init__(self, path: Path, limit: int = 32 << 20, mask: Mask | None = None) -> None:
        self.path = path
        self.mask = mask or Mask()
        self._tail_limit = min(limit // 4, 1 << 20)
        self._head_left = limit - self._tail_limit - 100
        self._tail = bytearray()
        self._dropped = 0
        self._held = b""
        self._file = open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab", buffering=0)  # noqa: SIM115

    def write(self, data: bytes) -> None:
        data = self._held + data
        cut = self.mask.safe_length(data)
        self._held = data[cut:]
        self._keep(self.mask.data(data[:cut]))

    def _keep(self, data: bytes) -> None:
        head = data[: self._head_left]
        if head:
            self._head_left -= len(head)
            self._store(head)
        self._tail += data[len(head) :]
        excess = len(self._tail) - self._tail_limit
        if excess > 0:
            self._dropped += excess
            del self._tail[:excess]

    def _store(self, data: bytes) -> None:
        with suppress(OSError):  # A full disk must not end an agent that is being paid for.
            self._file.write(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._keep(self.mask.data(self._held))
            if self._dropped:
                self._store(b"\n[lanes: %d bytes of output left out]\n" % self._dropped)
            self._store(bytes(self._tail))
