"""Reads the tasks that `lanes task create` asked for in a lane, where it writes a file and not the board."""

from pathlib import Path

from lanes.model.layout import Layout
from lanes.process.files import is_plain_file
from lanes.process.log import Mask

FOLLOW_UPS = "follow-ups.jsonl"  # The agent's file, in the lane's temporary folder.
_LONGEST = 1 << 20


def read_follow_ups(file: Path, mask: Mask) -> str:
    if not is_plain_file(file, file.parent):
        return ""
    with file.open("rb") as opened:
        return mask.data(opened.read(_LONGEST)).decode(errors="replace")


def file_asked_tasks(file: Path, layout: Layout, parent_id: str, mask: Mask) -> None:
    """Files those of a confined check, hook or set-up command. An agent's go to the run with its result."""
    if not (text := read_follow_ups(file, mask)):
        return
    from lanes.board.follow_ups import file_follow_ups  # A worker rarely needs the board.
    from lanes.board.store import Board

    file.unlink()
    with Board(layout, by="agent") as board:
        file_follow_ups(board, text, parent_id)
