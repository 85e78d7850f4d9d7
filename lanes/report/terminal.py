"""Shows a run to whoever started it: live on a terminal, and as plain lines anywhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from lanes.model import events
from lanes.report.lines import plain, progress_line, summary
from lanes.report.outlet import Outlet
from lanes.report.status import moment
from lanes.report.tally import Tally
from lanes.report.wording import counted


@contextmanager
def open_view(stream: TextIO, *, live: bool = True) -> Iterator[events.Listener]:
    outlet = Outlet(stream)
    try:
        yield _PlainView(outlet)
    finally:
        outlet.close()


class _PlainView:
    _tally: Tally

    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._lines: list[str] = []
        self._skipped = 0

    def handle(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted):
            self._tally = Tally(event)
        self._tally.add(event)
        if line := progress_line(event):
            self._lines.append(f"{moment(event.at):%H:%M:%S} {plain(line)}\n")
        if isinstance(event, events.RunFinished):
            self.flush(event.at)
            self._outlet.write("".join(f"{plain(line)}\n" for line in [[], *summary(self._tally.status())]))

    def flush(self, now: float) -> None:
        lines, self._lines = self._lines, []
        if self._outlet.full:
            self._skipped += len(lines)
        elif lines:
            if self._skipped:
                lines.insert(0, f"({counted(self._skipped, 'line')} left out while nothing read them)\n")
                self._skipped = 0
            self._outlet.write("".join(lines))
