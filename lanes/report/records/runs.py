"""Finds a run's records from another process, and tells whether that run still lives."""

import os
from pathlib import Path

import msgspec

from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.text import listed, one_line
from lanes.process.files import is_locked, shared_lock
from lanes.report.records.folder import SCHEMA_VERSION, STATUS_FILE, board_latest, run_links
from lanes.report.records.status import RunStatus, died

NO_RUN = "There has been no run here yet. `lanes run` starts one."


class _Versioned(msgspec.Struct):
    schema_version: int


def newest_folder(layout: Layout) -> Path | None:
    folder = board_latest(layout).resolve()
    if (folder / STATUS_FILE).exists():
        return folder
    if is_locked(layout.run_lock):  # a run is starting
        return None
    # A run that died before its first status must not hide earlier runs.
    return next(reversed(run_folders(layout)), None)


def run_folders(layout: Layout) -> list[Path]:
    """Of every run that still has a status record, from any worktree or `output_dir`. Oldest first."""
    # The runs of release 0.1 have no link, and are found only beside the others.
    places = (board_latest(layout).resolve().parent, run_links(layout), layout.records / "runs")
    found = (status.parent for place in places for status in place.glob(f"[0-9]*-*/{STATUS_FILE}"))
    by_id = {folder.name: folder for folder in found}
    return [by_id[run_id].resolve() for run_id in sorted(by_id)]  # IDs sort by time.


def find_folder(layout: Layout, run: str | None) -> Path:
    """`run` is a run's ID, the start of one, or its folder; None is the newest."""
    if run is None:
        if folder := newest_folder(layout):
            return folder
        raise LanesError(NO_RUN)
    for place in (layout.records / "runs", run_links(layout), board_latest(layout).resolve().parent, Path()):
        if os.path.exists(place / run / STATUS_FILE):
            return (place / run).resolve()
    matches = [folder for folder in reversed(run_folders(layout)) if run and folder.name.startswith(run)]
    if matches[1:]:
        raise LanesError(
            f"{one_line(run)} could be {listed([each.name for each in matches])}. Type more of it."
        )
    if not matches:
        raise LanesError(f"There is no run {one_line(run)}. Give a folder, or an ID from `lanes runs`.")
    return matches[0]


def find_log(layout: Layout, run_id: str, recorded: Path) -> Path:
    """The repository may have been moved since its path was recorded."""
    _, _, inside = str(recorded).rpartition(f"/{run_id}/")
    moved = layout.records / "runs" / run_id / inside
    return moved if moved.exists() else recorded


def is_alive(layout: Layout, folder: Path) -> bool:
    return is_locked(layout.run_lock) and board_latest(layout).resolve() == folder


def read_status(layout: Layout, folder: Path) -> RunStatus:
    status = _decode(folder / STATUS_FILE)
    if status.state == "running" and not is_alive(layout, folder):
        status = _decode(folder / STATUS_FILE)  # it may have finished between the two looks
        return died(status) if status.state == "running" else status
    return status


def _decode(path: Path) -> RunStatus:
    data = path.read_bytes()
    try:
        if msgspec.json.decode(data, type=_Versioned).schema_version > SCHEMA_VERSION:
            raise LanesError(f"{path} was written by a newer lanes. Upgrade lanes.")
        return msgspec.json.decode(data, type=RunStatus)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise LanesError(f"{path} is damaged ({error}). `lanes task list` still shows the board.") from error


def wait_for_run(layout: Layout) -> Path:
    """Returns the folder of the newest run, once it has ended."""
    folder = newest_folder(layout)
    running = folder if folder and read_status(layout, folder).state == "running" else None
    if layout.run_lock.exists():
        with shared_lock(layout.run_lock):
            pass
    return running or find_folder(layout, None)
