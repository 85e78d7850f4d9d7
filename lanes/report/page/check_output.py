"""A failed command's output for the page: split where its failure starts, and in its own colours."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from rich.ansi import AnsiDecoder
from rich.color import ColorSystem
from rich.style import Style
from rich.text import Text

from lanes.model.text import without_colours

Piece = tuple[str, str]  # text, and its classes in the style sheet

_COLOURS = ("grey", "red", "green", "yellow", "blue", "magenta", "cyan", "")
# Runners list each test as it ends, and explain the failures later. So the explanations come first here.
_SIGNS = (
    re.compile(
        r"^(=+ (FAILURES|ERRORS) =+|(FAIL|ERROR): \w+ \(|Traceback \(most|failures:$|Failures:$|not ok\b)"
        r"|^\s*(--- FAIL|● .|\d+ failing$|✖ failing tests|⎯+ Failed)"
    ),
    re.compile(r"\b(FAIL(ED|URE)?|ERROR|[A-Z]\w*Error|panic(ked)?)\b|\b[Ee]rror(:|\[| TS\d)|^\s*[✗✖×✕] "),  # noqa: RUF001
)
_LAST_LINES = 15
_LOG_BYTES = 1 << 20
_KEPT_OF_LOG = 120  # lines from the failure on
_LONGEST_LINE = 1000


class CheckOutput(Struct, frozen=True):
    before: list[Piece]
    failure: list[Piece]


def check_output(end: str, log: Path | None, clean: Callable[[str], str]) -> CheckOutput:
    """`end` is the end of the log. If no failure shows in it, the log is searched further back."""
    lines = _decoded(clean(end))
    start = _first_sign([line.plain for line in lines])
    if start is None and log:
        earlier = _earlier_failure(log)
        if earlier and end.strip() not in earlier:
            gap = Text("[…]", Style(dim=True))
            return CheckOutput([], _pieces([*_decoded(clean(earlier)), gap, *lines[-_LAST_LINES:]]))
    if start is None:
        red = (index for index, line in enumerate(lines) if any("red" in kind for _, kind in _pieces([line])))
        start = next(red, max(0, len(lines) - _LAST_LINES))
    return CheckOutput(_pieces(lines[:start]), _pieces(lines[start:]))


def _earlier_failure(log: Path) -> str:
    lines = []
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_BYTES))
        lines = [line[:_LONGEST_LINE] for line in file.read().decode(errors="replace").split("\n")]
    # Parsing a megabyte of colours would be slow, and only the place is needed.
    start = _first_sign([without_colours(line).rstrip() for line in lines])
    return "" if start is None else "\n".join(lines[start : start + _KEPT_OF_LOG])


def _first_sign(lines: list[str]) -> int | None:
    """The index of the line at which the failure starts. Each of `_SIGNS` is tried on all lines in turn."""
    return next((index for sign in _SIGNS for index, line in enumerate(lines) if sign.search(line)), None)


def _decoded(output: str) -> list[Text]:
    decoder = AnsiDecoder()
    return [decoder.decode_line(line.rstrip("\r")) for line in output.rstrip().split("\n")]


def _pieces(lines: list[Text]) -> list[Piece]:
    pieces: list[Piece] = []
    for line in lines:
        at = 0
        for start, end, style in line.spans:  # The decoder's spans are in order, and never overlap.
            pieces += [(line.plain[at:start], ""), (line.plain[start:end], _classes(style))]
            at = end
        pieces.append((line.plain[at:] + "\n", ""))
    return [piece for piece in pieces if piece[0]]


def _classes(style: Style | str) -> str:
    """Every colour becomes one of a few, which the page can keep readable on light and on dark."""
    if isinstance(style, str):
        return ""
    colour = style.bgcolor or style.color
    number = colour.downgrade(ColorSystem.STANDARD).number if colour else None
    names = (
        "" if number is None else _COLOURS[number % 8],
        "bold" if style.bold or style.bgcolor or style.reverse else "",
        "grey" if style.dim and number is None else "",
    )
    return " ".join(f"ansi-{name}" for name in names if name)
