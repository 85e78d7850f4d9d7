"""The board as CSV, for a spreadsheet."""

import csv
import io
from collections.abc import Iterable

from lanes.board import typed_fields
from lanes.model.tasks import Task
from lanes.model.text import csv_cell

_COLUMNS = [name for name in Task.__struct_fields__ if name != "extra" and name not in typed_fields.NAMES]


def as_csv(tasks: Iterable[Task]) -> str:
    """The values of a list go on separate lines of one cell."""
    out = io.StringIO()
    # Unquoted, a semicolon would start a cell in some locales.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(_COLUMNS)
    for task in tasks:
        writer.writerow(csv_cell(_text(getattr(task, name))) for name in _COLUMNS)
    return out.getvalue()


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return "\n".join(value)
    return "" if value is None else str(value)
