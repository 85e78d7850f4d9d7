"""Linear's CSV export."""

from msgspec.structs import replace

from lanes.board.formats import fields, spreadsheet
from lanes.board.formats.reading import Document, Reading
from lanes.model.tasks import Status

_NAMES = fields.only(
    "id", "title", "body", "priority", "tags", "blocked_by", status=("status",), parent=("parent issue",)
)


def recognises(header: spreadsheet.Header) -> bool:
    return header.has("id", "team", "title") and any(
        map(header.has, ("canceled", "cycle number", "parent issue"))
    )


def read(document: Document) -> Reading:
    reading = Reading(document)
    for record, entry in spreadsheet.entries(reading, _NAMES):
        # Teams rename their statuses, but these dates mean the same everywhere.
        status = entry.task.status
        if record.take("completed"):
            status = Status.DONE
        elif record.take("canceled"):
            status = Status.CANCELLED
        elif record.take("archived") and status is Status.TODO:
            status = Status.BACKLOG
            reading.warn("These are archived, and went to the backlog", entry.task.id)
        entry.task = replace(entry.task, status=status)
        reading.add(entry)
    return reading
