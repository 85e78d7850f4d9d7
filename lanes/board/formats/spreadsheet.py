"""CSV with a header: anyone's own columns, or an export of Jira or Linear."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from msgspec import Struct

from lanes.board.formats import csvtext, words
from lanes.board.formats.fields import COMMON, Names, Record
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.model.text import csv_cell


class Header(Struct, frozen=True):
    delimiter: str
    row: csvtext.Row
    known: int  # how many of its names mean something

    def has(self, *names: str) -> bool:
        return set(map(words.fold, names)) <= set(map(words.fold, self.row.cells))


def find_header(document: Document, names: Names = COMMON) -> Header | None:
    """The row that names the most fields, a title or a body among them. Rows above it are a caption."""
    names = {**names, **{field: (name,) for field, name in document.mapping.items()}}
    known = {words.fold(name) for each in names.values() for name in each}
    needed = set(map(words.fold, (*names["title"], *names["body"])))
    headers = []
    for delimiter in csvtext.DELIMITERS:
        widest_above = 1
        for row in islice(csvtext.rows(document, delimiter, head=True), 20):
            cells = set(map(words.fold, filter(str.strip, row.cells)))
            # Under a row that is as full, one known name is only a value, such as the type `Task`.
            if cells & needed and (len(cells & known) > 1 or widest_above < max(len(cells), 2)):
                headers.append(Header(delimiter, row, len(cells & known)))
            widest_above = max(widest_above, len(cells))
    return max(headers, key=lambda each: (each.known, -each.row.line, len(each.row.cells)), default=None)


def read(document: Document) -> Reading:
    reading = Reading(document)
    for _, entry in entries(reading, COMMON):
        reading.add(entry)
    return reading


def entries(reading: Reading, names: Names, status_columns: int = 1) -> Iterator[tuple[Record, Entry]]:
    document = reading.document
    if not (header := find_header(document, names)):
        what = "no row names a title column. Add a header such as `id,title`, or give `--map title=COLUMN`"
        raise document.error("", what)
    columns = [name.strip() for name in header.row.cells]
    first_with = {name: column for column, name in reversed(list(enumerate(columns)))}
    # A short row is filled up with only these, since a header may have thousands of columns.
    wanted = {words.fold(name) for each in names.values() for name in each}
    wanted |= {words.fold(each) for name in document.mapping.values() for each in (name, name.split(".")[0])}
    spellings = {words.fold(name): name for name in reversed(columns)}
    blanks = [(spellings[name], "") for name in wanted & spellings.keys()]
    for count, row in enumerate(csvtext.rows(document, header.delimiter), 1):
        document.limit_tasks(count - header.row.line)
        place = f"line {row.line}"
        if row.line < header.row.line:
            reading.warn("These rows are above the header, and were left out", place)
        if row.line <= header.row.line or row.cells == header.row.cells:
            continue
        if any(map(str.strip, row.cells[len(columns) :])):
            what = f"more cells than the {len(columns)} columns. Quote a cell that holds {header.delimiter!r}"
            raise document.error(place, what)
        cells = [_unescaped(cell.strip()) for cell in row.cells]
        missing = blanks if len(cells) < len(columns) else []
        record = Record(reading, place, [*zip(columns, cells, strict=False), *missing], names)
        if entry := record.entry():
            for column in (first_with[name] for name in record.names_of("status")[:status_columns]):
                done = words.done_like(cells[column] if column < len(cells) else "", document.mapping)
                entry.ticks.append(partial(csvtext.set_cell, document, header.delimiter, row, column, done))
            yield record, entry


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and csv_cell(cell[1:]) == cell else cell
