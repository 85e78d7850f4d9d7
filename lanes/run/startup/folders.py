"""Checks that the folders a run writes to can be made and have room, without making them."""

import os
from pathlib import Path

from lanes.lane.site import lack_of_space, worktrees_folder
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.settings import Settings


def check_records_folder(layout: Layout, settings: Settings) -> None:
    _require_writable(layout.records, "the records", "Move that aside, or change its permissions.")
    _require_writable(_runs_folder(layout, settings), "the run's folder", "Give --output-dir another.")


def check_lanes_folder(layout: Layout, settings: Settings) -> None:
    if not settings.ray:
        _require_writable(worktrees_folder(layout), "lanes", "Set XDG_STATE_HOME to a folder of yours.")


def require_space(layout: Layout, settings: Settings) -> None:
    if lack := lack_of_space(folders_to_watch(layout, settings), settings.min_free_mb):
        raise LanesError(lack)


def folders_to_watch(layout: Layout, settings: Settings) -> tuple[str, ...]:
    """An existing folder on each disk that the run fills."""
    folders = [layout.git_dir, _runs_folder(layout, settings)]
    if not settings.ray:
        folders.append(worktrees_folder(layout))
    return tuple(str(nearest_existing(folder)) for folder in folders)


def nearest_existing(folder: Path) -> Path:
    return next(each for each in (folder, *folder.parents) if os.path.lexists(each))


def _runs_folder(layout: Layout, settings: Settings) -> Path:
    return layout.checkout / settings.output_dir if settings.output_dir else layout.records / "runs"


def _require_writable(folder: Path, what: str, fix: str) -> None:
    nearest = nearest_existing(folder)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):
        raise LanesError(f"Cannot make {what} in {folder}: {nearest} is not a writable folder. {fix}")
