"""Reads how a run stands. It reads only the run's records, so it answers even if the board is lost."""

from contextlib import suppress

from lanes.model.errors import LanesError
from lanes.model.events import StopReason
from lanes.model.hints import UNKNOWN_RUN, Hint
from lanes.model.layout import Layout
from lanes.process.files import is_locked
from lanes.report.records import runs
from lanes.report.records.status import RunStatus


def read_status(layout: Layout, run: str | None = None) -> RunStatus | None:
    """`run` is a run's ID or folder. The default is the newest, and None says that there is none yet."""
    folder = runs.newest_folder(layout) if run is None else runs.find_folder(layout, run)
    return runs.read_status(layout, folder) if folder else None


def live_run(layout: Layout) -> RunStatus | None:
    newest = read_status(layout) if is_running(layout) else None
    return newest if newest and newest.state == "running" else None


def pause_remark(layout: Layout) -> str:
    """For the end of a line that hands an agent's work to the live run."""
    return " It is paused, until `lanes resume`." if (live := live_run(layout)) and live.paused else ""


def wait_for_end(layout: Layout) -> RunStatus:
    return runs.read_status(layout, runs.wait_for_run(layout))


def is_running(layout: Layout) -> bool:
    return is_locked(layout.run_lock)


def rerun_hint_of(layout: Layout, run_id: str) -> Hint:
    """The command that carries that run on, or a placeholder if its records are gone."""
    with suppress(LanesError):
        if (found := read_status(layout, run_id)) and found.rerun:
            return found.rerun
    return UNKNOWN_RUN


def how_to_start(layout: Layout) -> str:
    """What to type when no run is going on."""
    try:
        newest = read_status(layout)
    except LanesError as error:
        return str(error)
    if newest is None:
        return "`lanes run` starts one."
    lead = "To repeat the last one:" if newest.stop_reason is StopReason.DRAINED else "To carry on:"
    return (newest.rerun or UNKNOWN_RUN).after(lead)
