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
    errors: tuple[LanesError, ...] = ()  # of the runs that it should cover, and that cannot be read


def one_run(layout: Layout, run: str | None) -> Choice:
    folder = find_folder(layout, run)
    return Choice((folder,), others=_others(layout, [read_status(layout, folder)]))


def latest_work(layout: Layout) -> Choice:
    """The last `lanes run` that did something, and what a person has had landed since then."""
    newest = read_status(layout, find_folder(layout, None))
    found: list[tuple[Path, RunStatus]] = []
    for folder, status in _newest_first(layout):
        if status.state == "running" or _did_work(status):
            found.insert(0, (folder, status))
            if not status.on_request:
                break
    if not found:
        return one_run(layout, None)
    statuses = [status for _, status in found]
    return Choice(
        tuple(folder for folder, _ in found),
        since=statuses[0].started_at if statuses[1:] else None,
        others=_others(layout, statuses),
        passed_over=None if statuses[-1].run_id == newest.run_id or newest.on_request else newest,
    )


def _others(layout: Layout, covered: list[RunStatus]) -> tuple[RunStatus, ...]:
    """The runs to name beside `covered`: later ones, those of the day before, and at least one earlier."""
    start, others = covered[0].started_at, list[RunStatus]()
    for _, other in _newest_first(layout):
        if start - other.updated_at > _RECENT and any(each.started_at < start for each in others):
            break
        if all(other.run_id != each.run_id for each in covered):
            others.append(other)
    return tuple(reversed(others))


def runs_since(layout: Layout, since: datetime) -> Choice:
    found: list[tuple[Path, RunStatus]] = []
    errors = []
    for folder in run_folders(layout):
        try:
            found.append((folder, read_status(layout, folder)))
        except (LanesError, OSError) as error:
            if folder.stat().st_mtime >= since.timestamp():
                errors.append(LanesError(str(error)))
    if not found:
        raise LanesError(NO_RUN)
    folders = [folder for folder, status in found if status.state == "running" or status.updated_at >= since]
    if not folders:
        raise LanesError(
            f"There has been no run since {since:%Y-%m-%d %H:%M}. "
            f"The newest ended at {found[-1][1].updated_at.astimezone():%Y-%m-%d %H:%M}."
        )
    return Choice(tuple(folders), since, errors=tuple(errors))


def _did_work(status: RunStatus) -> bool:
    return bool(status.attempts or status.done or status.parked or status.tip != status.base)


def _newest_first(layout: Layout) -> Iterator[tuple[Path, RunStatus]]:
    for folder in reversed(run_folders(layout)):
        with suppress(LanesError, OSError):  # One damaged record must not hide the other runs.
            yield folder, read_status(layout, folder)
