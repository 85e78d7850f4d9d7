"""A real pseudo-terminal, and an emulator that shows what a person would see on it."""

import os
import select
import subprocess
import termios

import pyte

from tests.project import LANES


class Terminal:
    def __init__(self, columns=80, rows=24):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (rows, columns))
        self.stream = open(slave, "w", encoding="utf-8")  # noqa: SIM115
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self.received = b""
        self._started = []
        self._emulator = pyte.ByteStream(self.screen)

    def start(self, project, *args, env=None):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.stream)
        env = project.env | {"TERM": "xterm"} | (env or {})
        process = subprocess.Popen(
            [*LANES, *args], cwd=project.path, env=env, start_new_session=True, **streams
        )
        self._started.append(process)
        return process

    @property
    def rows(self):
        return [row.rstrip() for row in self.screen.display]

    @property
    def text(self):
        """With the rows that have scrolled away."""
        columns = range(self.screen.columns)
        gone = ["".join(row[column].data for column in columns).rstrip() for row in self.screen.history.top]
        return "\n".join(gone + self.rows).strip()

    def read(self, timeout):
        if ready := select.select([self.master], [], [], timeout)[0]:
            data = os.read(self.master, 1 << 16)
            self.received += data
            self._emulator.feed(data)
        return bool(ready)

    def wait_for(self, *texts):
        """Returns the screen once it shows them all, and a redraw has reached its end."""
        while not (all(text in self.text for text in texts) and self.received.endswith((b"\x1b[J", b"\n"))):
            assert self.read(90), f"{texts} never came:\n{self.text}"
        return self.text

    def type(self, text):
        os.write(self.master, text.encode())

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.terminate()
            process.wait()
        self.stream.close()
        if self.master is not None:
            self.hang_up()
