"""The items of a fan-out, from the rows, records or lines of a file."""

from functools import partial
from pathlib import Path
from typing import IO, Any

from lanes.board import limits
from lanes.board.formats import csvtext, jsonlist, jsontext
from lanes.board.formats.reading import PIECE, Document, LimitError, open_document
from lanes.model.errors import LanesError

_FIRST_SHEET = "xl/worksheets/sheet1.xml"


def read_items(file: Path, format_name: str | None, *, header: bool, most: int) -> tuple[Document, list[Any]]:
    """A file of - is standard input. One with more than `most` items is refused."""
    name = format_name or file.suffix[1:].lower()
    if name == "xlsx":
        document = Document(str(file))
        return document, _table(document, _workbook(document, file, most + header), header)
    is_table = name in ("csv", "tsv")
    read_as = name if is_table or name == "json" else "lines"
    if is_table and not header:
        most -= 1  # `open_document` allows a table one more row, for its header.
    document = open_document(None if file == Path("-") else file, None, read_as, most_tasks=most)
    if is_table:
        delimiter = "\t" if name == "tsv" else csvtext.likely_delimiter(document)
        return document, _table(document, list(csvtext.rows(document, delimiter)), header)
    if name == "json":
        return document, [each.value for each in jsonlist.records(document)]
    lines = jsontext.lines(document.text)
    if name in ("jsonl", "ndjson"):
        return document, [jsontext.parse(document, line, number) for number, _, line in lines]
    return document, [line.strip() for _, _, line in lines]


def _table(document: Document, rows: list[csvtext.Row], header: bool) -> list[Any]:
    """Each row as a list of cells, or with `header` as a dict by the columns' names."""
    table = [[cell.replace("\r\n", "\n") for cell in row.cells] for row in rows]
    if not header or not table:
        return table
    filled = [sum(map(bool, cells)) for cells in table[:20]]
    first = next((index for index, count in enumerate(filled[:-1]) if count > 1), 0)  # after any caption
    names: dict[str, str] = {}  # with the value of a missing cell
    for number, name in enumerate(map(str.strip, table[first]), 1):
        names[name if name and name not in names else f"{name or 'column'}_{number}"] = ""
    for row in rows[first + 1 :]:
        if any(row.cells[len(names) :]):
            raise document.error(f"line {row.line}", f"{len(row.cells)} cells, under {len(names)} columns")
    return [names | dict(zip(names, cells, strict=False)) for cells in table[first + 1 :]]


def _workbook(document: Document, path: Path, most: int) -> list[csvtext.Row]:
    import zipfile

    try:
        import openpyxl
    except ImportError:
        raise LanesError(f"Reading {path} needs openpyxl: pip install openpyxl") from None
    try:
        with zipfile.ZipFile(path) as packed:
            if sum(member.file_size for member in packed.infolist()) > limits.FILE_BYTES:
                raise ValueError(f"unpacked, it is past the limit of {limits.FILE_BYTES >> 20} MB")
            if _FIRST_SHEET in packed.namelist():
                with packed.open(_FIRST_SHEET) as xml:
                    _limit_rows(document, xml, most)
        with path.open("rb") as file:
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
            table = [
                ["" if cell is None else str(cell) for cell in row]
                for row in sheet.iter_rows(values_only=True)
            ]
    except LimitError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise LanesError(f"Cannot read {path} as a workbook: {error}.") from error
    return [csvtext.Row(number, 0, cells) for number, cells in enumerate(table, 1) if any(cells)]


def _limit_rows(document: Document, xml: IO[bytes], most: int) -> None:
    """Counts the rows that hold a value in the sheet's XML, far sooner than openpyxl would."""
    count, rest = 0, b""
    for piece in iter(partial(xml.read, PIECE), b""):
        *rows, rest = (rest[-PIECE:] + piece).split(b"</row>")
        if (count := count + sum(b"</v>" in row or b"</is>" in row for row in rows)) > most:
            raise document.too_many()
