"""Opens the board for a command or a script. From inside a lane it is read-only."""

import os

from lanes.board.store import Board
from lanes.git.discover import find_layout
from lanes.model.errors import LanesError
from lanes.model.layout import Layout


def in_lane(layout: Layout) -> bool:
    return os.environ.get("LANES_LANE_BOARD") == str(layout.state)


def board_to_read() -> Board:
    return Board(find_layout())


def board_to_change(layout: Layout | None = None) -> Board:
    layout = layout or find_layout()
    refuse_in_lane(layout)
    return Board(layout)


def refuse_in_lane(layout: Layout) -> None:
    if in_lane(layout):
        raise LanesError(
            "The board is read-only inside a lane: a task is done when its checks pass and it lands. "
            "To file a follow-up: lanes task create TITLE"
        )
