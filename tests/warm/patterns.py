"""Most commands compile the same regular expressions. The server learns them, for its later forks."""

import os
import re
from ast import literal_eval
from contextlib import suppress
from select import PIPE_BUF


class SharedPatterns:
    def __init__(self):
        self._reading, self._writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._seen, self._compiled = set(), {}
        self._compile_anew, re._compiler.compile = re._compiler.compile, self._compile

    def learn(self):
        """A pattern is kept the second time that a fork reports it, since many belong to one test."""
        with suppress(BlockingIOError):
            for key in map(literal_eval, os.read(self._reading, 1 << 20).decode().splitlines()):
                if key in self._seen and key not in self._compiled:
                    self._compiled[key] = self._compile_anew(*key)
                self._seen.add(key)

    def _compile(self, pattern, flags=0):
        if known := self._compiled.get((pattern, flags)):
            return known
        compiled = self._compile_anew(pattern, flags)
        if len(line := f"{pattern!a}, {flags:d}\n".encode()) <= PIPE_BUF:  # A longer one might be split.
            with suppress(OSError):
                os.write(self._writing, line)
        return compiled
