"""Delimited text as spreadsheets save it: its rows, and where each cell is."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from lanes.board import limits
from lanes.board.formats.reading import Document, Patch

DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Row(Struct, frozen=True):
    line: int
    start: int
    cells: list[str]


def rows(document: Document, delimiter: str, *, head: bool = False) -> Iterator[Row]:
    """The rows that are not blank. With `head`, only the start is read, and bad quoting is allowed."""
    csv.field_size_limit(limits.FILE_BYTES)
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(document.text, 0, 100_000 if head else len(document.text)):
            end = line.end()
            yield line[0]

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=not head)
    before = start = 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and not (before == 0 and re.fullmatch(r"sep=.?", cells[0])):
                yield Row(before + 1, start, cells)
            before, start = reader.line_num, end
    except csv.Error as error:
        what = f"not valid CSV ({error}). Look for a quote that is not closed, or not doubled"
        raise document.error(f"line {before + 1}", what) from None


def likely_delimiter(document: Document) -> str:
    """For a table whose header is not known: the one that splits most of the first rows into most cells."""

    def score(delimiter: str) -> int:
        widths = [len(row.cells) for row in islice(rows(document, delimiter, head=True), 20)]
        widest = max(widths, default=1)
        if widest > 1 and widths.count(widest) > 1:
            return widths.count(widest)
        # A delimiter that splits a single row is probably part of its text, unless it is the usual comma.
        return 1 if widest == 1 or delimiter == "," else 0

    return max(DELIMITERS, key=score)


def set_cell(document: Document, delimiter: str, row: Row, column: int, text: str) -> Patch:
    cell = re.compile(rf' *(?:"((?:[^"]|"")*+)"|([^{re.escape(delimiter)}\r\n]*))')
    at = row.start
    for index in range(min(column + 1, len(row.cells))):
        found = cell.match(document.text, at + bool(index))
        assert found
        at = found.end()
        if index == column:
            return Patch(document, *found.span(1 if found[1] is not None else 2), text)
    return Patch(document, at, at, delimiter * (column + 1 - len(row.cells)) + text)
