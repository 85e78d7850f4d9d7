"""A terminal with lines that scroll away above a panel that is redrawn in place."""

import os
from contextlib import suppress
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.color import ColorSystem
from rich.style import Style

from lanes.report.terminal.lines import Line, Tone

_STYLES: dict[Tone, Style] = {
    "plain": Style(),
    "strong": Style(bold=True),
    "faint": Style(dim=True),
    "good": Style(color="green"),
    "bad": Style(color="red"),
    "warn": Style(color="yellow"),
    "busy": Style(color="cyan"),
}
_ERASE_RIGHT, _ERASE_DOWN = "\x1b[K", "\x1b[J"


class Screen:
    """Builds the text for each redraw. rich's Live lays everything out anew, too slowly for 128 lanes."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._colours = None if os.environ.get("NO_COLOR") else ColorSystem.STANDARD
        self._rows = 0

    def size(self) -> tuple[int, int]:
        """The panel's width and height. The last column would wrap, and the last row has the cursor."""
        columns, rows = 0, 0
        with suppress(OSError):
            columns, rows = os.get_terminal_size(self._fd)
        return (columns or 80) - 1, (rows or 24) - 1

    def redraw(self, scrolled: list[Line], panel: list[Line]) -> str:
        width = self.size()[0]
        start = f"\r\x1b[{self._rows}A" if self._rows else "\r"
        self._rows = len(panel)
        # A line that scrolls may wrap over several of the old panel's rows.
        parts = [start, _ERASE_DOWN if scrolled else "", self.text(scrolled)]
        parts += (f"{self._styled(_cropped(line, width))}{_ERASE_RIGHT}\n" for line in panel)
        return "".join(parts) + _ERASE_DOWN

    def text(self, lines: list[Line]) -> str:
        return "".join(self._styled(line) + "\n" for line in lines)

    def _styled(self, line: Line) -> str:
        runs = groupby(line, key=lambda part: part[1])
        return "".join(
            _STYLES[tone].render("".join(text for text, _ in parts), color_system=self._colours)
            for tone, parts in runs
        )


def _cropped(line: Line, width: int) -> Line:
    if cell_len("".join(text for text, _ in line)) <= width:
        return line
    kept: Line = []
    for text, tone in line:
        if cell_len(text) >= width:
            return [*kept, (set_cell_size(text, max(0, width - 1)) + "…", tone)]
        kept.append((text, tone))
        width -= cell_len(text)
    return kept
