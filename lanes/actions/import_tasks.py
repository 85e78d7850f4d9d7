"""Puts the tasks of a file or folder on the board."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lanes.board.access import board_to_change
from lanes.board.importing import Imported, import_file
from lanes.model.layout import Layout


def import_tasks(layout: Layout, file: Path | None, *, dry_run: bool = False, **how: Any) -> Imported:
    """No `file` is standard input. `how` holds the options of `import_file`."""
    with board_to_change(layout) as board, board.rolled_back() if dry_run else nullcontext():
        loss = board.loss()
        imported = import_file(board, file, **how)
    return replace(imported, warnings=[loss, *imported.warnings]) if loss else imported
