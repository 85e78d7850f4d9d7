"""Chooses the runs that a report covers, and the others that it should name."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.report.records.runs import NO_RUN, find_folder, read_status, run_folders
from lanes.report.records.status import RunStatus

_RECENT = timedelta(days=1)


class Choice(NamedTuple):
    folders: tuple[Path, ...]  # oldest first
    since: datetime | None = None
    others: tuple[RunStatus, ...] = ()  # recent runs that it leaves out, oldest first
    passed_over: RunStatus | None = None  # the newest run, if that was left out for doing no work


def one_run(layout: Layout, run: str | None, *, with_work: bool) -> Choice:
    """With `with_work`, a newest run that did nothing gives way to the newest that did something."""
    folder = find_folder(layout, run)
    status, passed_over = read_status(layout, folder), None
    if run is None and with_work and status.state != "running" and not _did_work(status):
        busy = next((each for each in _newest_first(layout) if _did_work(each[1])), None)
        if busy:
            passed_over, (folder, status) = status, busy
    others: list[RunStatus] = []
    for _, other in _newest_first(layout):
        if status.started_at - other.updated_at > _RECENT and any(
            each.started_at < status.started_at for each in others
        ):
            break
        if other.run_id != status.run_id:
            others.append(other)
    return Choice((folder,), others=tuple(reversed(others)), passed_over=passed_over)


def runs_since(layout: Layout, since: datetime) -> Choice:
    found = list(_newest_first(layout))
    if not found:
        raise LanesError(NO_RUN)
    folders = [folder for folder, status in found if status.state == "running" or status.updated_at >= since]
    if not folders:
        raise LanesError(
            f"There has been no run since {since:%Y-%m-%d %H:%M}. "
            f"The newest ended at {found[0][1].updated_at.astimezone():%Y-%m-%d %H:%M}."
        )
    return Choice(tuple(reversed(folders)), since)


def _did_work(status: RunStatus) -> bool:
    return bool(status.attempts or status.done or status.parked or status.tip != status.base)


def _newest_first(layout: Layout) -> Iterator[tuple[Path, RunStatus]]:
    for folder in reversed(run_folders(layout)):
        with suppress(LanesError, OSError):  # One damaged record must not hide the other runs.
            yield folder, read_status(layout, folder)
