"""Removes lanes, old runs and the refs of landed work."""

from typing import NamedTuple

from lanes.assist.clean import Item, remove_items, survey
from lanes.board.access import board_to_change
from lanes.model.layout import Layout
from lanes.run.startup.lock import run_lock


class Cleaned(NamedTuple):
    removed: list[Item]
    kept: list[Item]  # These hold work that has not landed.


def clean(layout: Layout, *, keep_runs: int, unlanded: bool, dry_run: bool) -> Cleaned:
    with board_to_change(layout) as board, run_lock(layout):
        items = survey(board, keep_runs)
        going = [item for item in items if unlanded or not item.unlanded]
        if not dry_run:
            remove_items(board, going)
    return Cleaned(going, [item for item in items if item.unlanded and not unlanded])
