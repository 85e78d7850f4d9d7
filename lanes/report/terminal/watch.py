"""Shows a run from another process, by feeding its recorded events to the same view."""

import time
from functools import partial
from pathlib import Path
from typing import TextIO

from lanes.model.layout import Layout
from lanes.process.files import is_locked
from lanes.report.follow import POLL_INTERVAL, decode_events, follow
from lanes.report.records.folder import EVENTS_FILE
from lanes.report.records.overview import with_board_now
from lanes.report.records.runs import find_folder, is_alive, newest_folder, read_status, wait_for_run
from lanes.report.records.status import RunStatus
from lanes.report.terminal.view import open_view


def watch_newest(layout: Layout, stream: TextIO) -> RunStatus:
    """Returns when the run has ended or died. Raises BrokenPipeError if the stream's reader leaves."""
    while _starting(layout):
        time.sleep(POLL_INTERVAL)
    folder = find_folder(layout, None)
    _watch(layout, folder, stream)
    return read_status(layout, wait_for_run(layout) if is_alive(layout, folder) else folder)


def _starting(layout: Layout) -> bool:
    folder = newest_folder(layout)
    return not (folder and read_status(layout, folder).state == "running") and is_locked(layout.run_lock)


def _watch(layout: Layout, folder: Path, stream: TextIO) -> None:
    with open_view(stream) as view:
        view.with_board = partial(with_board_now, layout)
        bursts = follow(folder / EVENTS_FILE, lambda: is_alive(layout, folder))
        view.catch_up(decode_events(next(bursts)))
        view.show_current_state(time.time())
        while view.running:
            if view.reader_left:
                raise BrokenPipeError
            view.flush(time.time())
            if (lines := next(bursts, None)) is None:
                view.report_death()
                return
            for event in decode_events(lines):
                view.handle(event)
