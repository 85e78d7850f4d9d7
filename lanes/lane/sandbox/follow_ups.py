"""Files the tasks that a confined check, hook or set-up command asked for: it cannot write the board."""

from pathlib import Path

from lanes.model.layout import Layout
from lanes.process.files import is_plain_file
from lanes.process.log import Mask

_LONGEST = 1 << 20


def file_asked_tasks(file: Path, layout: Layout, parent_id: str, mask: Mask) -> None:
    if not is_plain_file(file, file.parent):
        return
    from lanes.board.follow_ups import file_follow_ups  # A worker rarely needs the board.
    from lanes.board.store import Board

    with file.open("rb") as opened:
        text = mask.data(opened.read(_LONGEST)).decode(errors="replace")
    file.unlink()
    with Board(layout, by="agent") as board:
        file_follow_ups(board, text, parent_id)
