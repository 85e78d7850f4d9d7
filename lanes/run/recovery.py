"""Takes back a landing that was cut off, however the last run ended."""

from lanes.board.store import Board
from lanes.git.objects import Objects
from lanes.landing.advance import Advancer


def finish_landing(board: Board, objects: Objects) -> None:
    if landing := board.landing:
        Advancer(board.layout, objects, landing.target).recover(landing.old, landing.new)
        board.landing = None
