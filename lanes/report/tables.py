"""Rows and columns, as plain text or as Markdown."""

import re
from collections.abc import Iterable, Sequence

from lanes.model.text import one_line


def table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """The first `left` columns are text, and the others numbers."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (header, *rows)
    )


def markdown_text(text: str, limit: int = 200) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|~&!$]", r"\\\g<0>", one_line(text, limit))
    # A word joiner keeps a forge from notifying @someone, or closing the issue in "fixes #1".
    return re.sub(r"(@|#|:(?=//))", "\\1\u2060", escaped)


def markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def markdown_header(names: Sequence[str]) -> str:
    return f"{markdown_row(names)}\n|{'---|' * len(names)}"
