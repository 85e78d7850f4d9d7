"""Shows a run: live on a terminal, and as plain lines anywhere else."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from lanes.model import events
from lanes.report.records.status import RunStatus, died, moment
from lanes.report.records.tally import Tally
from lanes.report.records.throttle import Throttle
from lanes.report.terminal.background_writer import BackgroundWriter
from lanes.report.terminal.lines import Line, plain, progress_line
from lanes.report.terminal.panel import PLAIN_HEIGHT, PLAIN_WIDTH, panel
from lanes.report.terminal.summary import summary
from lanes.report.wording import counted

_REDRAW_INTERVAL = 0.25
_CLOCK_TICK = 1.0
_MOST_UNREAD = 10_000  # lines


class View:
    """Shows a run as plain lines."""

    _tally: Tally

    def __init__(self, writer: BackgroundWriter, *, hints: bool) -> None:
        self._writer = writer
        self._lines: list[Line] = []
        self._left_out = 0
        self._last_agents: dict[str, str] = {}  # by task ID
        self.running = False
        self._hints = hints
        # A watcher may come long after the run's end, when the board has changed.
        self.with_board: Callable[[RunStatus], RunStatus] = lambda status: status

    @property
    def reader_left(self) -> bool:
        return self._writer.reader_left

    def catch_up(self, past: Iterable[events.Event]) -> None:
        """Updates the totals from these events, without printing a line for each."""
        for event in past:
            if isinstance(event, events.RunStarted):
                self._tally, self.running = Tally(event), True
            elif isinstance(event, events.AttemptStarted):
                self._last_agents[event.attempt.task_id] = event.attempt.agent
            if self.running:
                self._tally.add(event)
            if self.running and isinstance(event, events.RunFinished):
                self._conclude(summary(self.with_board(self._tally.status()), hints=self._hints))

    def handle(self, event: events.Event) -> None:
        if line := self._line(event):
            if len(self._lines) < _MOST_UNREAD:
                self._lines.append([(f"{moment(event.at):%H:%M:%S} ", "faint"), *line])
            else:
                self._left_out += 1
        self.catch_up([event])

    def flush(self, now: float) -> float | None:
        if self._lines and self._writer.full:
            return now + _CLOCK_TICK
        if self._lines:
            self._write(self._take_lines())
        return None

    def show_current_state(self, now: float) -> None:
        """Tells a reader who joins late how the run stands."""
        if self.running:
            self._write(panel(self._tally.status(), moment(now), PLAIN_WIDTH, PLAIN_HEIGHT))

    def report_death(self) -> None:
        self._conclude(summary(self.with_board(died(self._tally.status()))))

    def leave(self) -> None:
        if self.running:
            self._conclude([])

    def _line(self, event: events.Event) -> Line | None:
        return progress_line(event, self._last_agents)

    def _take_lines(self) -> list[Line]:
        lines, self._lines = self._lines, []
        if self._left_out:
            lines.append([(f"({counted(self._left_out, 'line')} left out while nothing read them)", "faint")])
            self._left_out = 0
        return lines

    def _conclude(self, closing: list[Line]) -> None:
        """Prints the remaining lines, and then the closing ones."""
        self.running = False
        self._write(self._take_lines() + ([[], *closing] if closing else []))

    def _write(self, lines: list[Line]) -> None:
        self._writer.write("".join(f"{plain(line)}\n" for line in lines))


class _LiveView(View):
    def __init__(self, writer: BackgroundWriter, fd: int, *, hints: bool) -> None:
        from lanes.report.terminal.screen import Screen

        super().__init__(writer, hints=hints)
        self._screen = Screen(fd)
        self._redraw = Throttle(_REDRAW_INTERVAL, self._draw)
        self._now = self._drawn_at = 0.0

    def handle(self, event: events.Event) -> None:
        super().handle(event)
        if not isinstance(event, events.AgentActed):  # the next tick of the clock shows that
            self._redraw.request()

    def flush(self, now: float) -> float | None:
        if not self.running or self.reader_left:
            return None
        self._now = now
        if not self._drawn_at <= now < self._drawn_at + _CLOCK_TICK:
            self._redraw.request()
        return self._redraw.flush(now) or self._drawn_at + _CLOCK_TICK

    def show_current_state(self, now: float) -> None:
        self.flush(now)

    def _line(self, event: events.Event) -> Line | None:
        return None if isinstance(event, events.AttemptStarted) else super()._line(event)

    def _draw(self) -> None:
        self._drawn_at = self._now
        if self._writer.idle:  # frames never pile up behind a slow terminal
            width, height = self._screen.size()
            rows = panel(self._tally.status(), moment(self._now), width, max(1, height - 1))
            self._writer.write(self._screen.redraw(self._take_lines(), [[], *rows]))

    def _write(self, lines: list[Line]) -> None:
        self._writer.write(self._screen.redraw(lines, []))


@contextmanager
def open_view(stream: TextIO, *, live: bool = True, hints: bool = True) -> Iterator[View]:
    """Without `hints` the summary says nothing of what to type next, for a throwaway board."""
    writer = BackgroundWriter(stream)
    live = live and stream.isatty() and os.environ.get("TERM") != "dumb"
    view = _LiveView(writer, stream.fileno(), hints=hints) if live else View(writer, hints=hints)
    try:
        yield view
    finally:
        view.leave()
        writer.close()
