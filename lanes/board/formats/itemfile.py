"""The items of a fan-out, from the rows, records or lines of a file."""

from itertools import islice
from pathlib import Path
from typing import Any

from lanes.board import limits
from lanes.board.formats import csvtext, jsonlist, jsontext
from lanes.board.formats.reading import Document, open_document
from lanes.model.errors import LanesError


def read_items(file: Path, format_name: str | None, *, header: bool) -> list[Any]:
    """A file of - is standard input."""
    name = format_name or file.suffix[1:].lower()
    if name == "xlsx":
        return _table(Document(str(file)), _workbook(file), header)
    document = open_document(None if file == Path("-") else file)
    if name in ("csv", "tsv"):
        delimiter = max(
            "\t" if name == "tsv" else csvtext.DELIMITERS, key=lambda each: _delimiter_score(document, each)
        )
        return _table(document, list(csvtext.rows(document, delimiter)), header)
    if name in ("jsonl", "ndjson"):
        return [jsontext.parse(document, line, number) for number, _, line in jsontext.lines(document.text)]
    if name == "json":
        return [record for *_, record in jsonlist.records(document)]
    return [line.strip() for _, _, line in jsontext.lines(document.text)]


def _delimiter_score(document: Document, delimiter: str) -> int:
    """Scores a delimiter by how many of the first rows it splits into the greatest number of cells."""
    widths = [len(row.cells) for row in islice(csvtext.rows(document, delimiter, head=True), 20)]
    widest = max(widths, default=1)
    if widest > 1 and widths.count(widest) > 1:
        return widths.count(widest)
    # A delimiter that splits a single row is probably part of its text, unless it is the usual comma.
    return 1 if widest == 1 or delimiter == "," else 0


def _table(document: Document, rows: list[csvtext.Row], header: bool) -> list[Any]:
    table = [[cell.replace("\r\n", "\n") for cell in row.cells] for row in rows]
    if not header or not table:
        return table
    filled = [sum(map(bool, cells)) for cells in table[:20]]
    first = next((index for index, count in enumerate(filled[:-1]) if count > 1), 0)  # after any caption
    names: list[str] = []
    for number, name in enumerate(map(str.strip, table[first]), 1):
        names.append(name if name and name not in names else f"{name or 'column'}_{number}")
    for row in rows[first + 1 :]:
        if any(row.cells[len(names) :]):
            raise document.error(f"line {row.line}", f"{len(row.cells)} cells, under {len(names)} columns")
    return [dict(zip(names, cells + [""] * len(names), strict=False)) for cells in table[first + 1 :]]


def _workbook(path: Path) -> list[csvtext.Row]:
    import zipfile

    try:
        import openpyxl
    except ImportError:
        raise LanesError(f"Reading {path} needs openpyxl: pip install openpyxl") from None
    try:
        with zipfile.ZipFile(path) as packed:
            if sum(member.file_size for member in packed.infolist()) > limits.FILE_BYTES:
                raise ValueError(f"unpacked, it is past the limit of {limits.FILE_BYTES >> 20} MB")
        with path.open("rb") as file:
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
            table = [
                ["" if cell is None else str(cell) for cell in row]
                for row in sheet.iter_rows(values_only=True)
            ]
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise LanesError(f"Cannot read {path} as a workbook: {error}.") from error
    return [csvtext.Row(number, 0, cells) for number, cells in enumerate(table, 1) if any(cells)]
