"""Remembers flaky tests and checks on the board, from run to run."""

from msgspec import Struct

from lanes.board.store import Board
from lanes.model.reports import name_of
from lanes.model.text import one_line

_NOTE = "flakes-1"  # The number is the format's version.
_MOST = 200


class Flake(Struct, frozen=True):
    command: str
    test: str | None  # None if the check named no test
    count: int

    @property
    def name(self) -> str:
        return one_line(name_of(self.test) if self.test else f"`{self.command}`", 80)


def remembered_flakes(board: Board) -> list[Flake]:
    """The most frequent first."""
    return sorted(board.note(_NOTE, list[Flake]) or [], key=lambda flake: -flake.count)


def remember_flakes(board: Board, command: str, tests: tuple[str, ...] = ()) -> None:
    """Counts these flakes. If there are too many, those not seen for longest are forgotten."""
    counts = {(flake.command, flake.test): flake.count for flake in board.note(_NOTE, list[Flake]) or []}
    for test in tests or (None,):
        counts[command, test] = counts.pop((command, test), 0) + 1
    board.set_note(_NOTE, [Flake(*key, count) for key, count in counts.items()][-_MOST:])
