"""Jira's CSV export."""

from msgspec.structs import replace

from lanes.board.formats import fields, spreadsheet, words
from lanes.board.formats.reading import Document, Reading
from lanes.model.tasks import Status

_NAMES = fields.only(
    "priority",
    "tags",
    id=("issue key",),
    title=("summary",),
    body=("description", "acceptance criteria", "custom field (acceptance criteria)"),
    status=("status category", "status"),
    kind=("issue type", "work type"),
    blocked_by=("inward issue link (blocks)",),
    blocks=("outward issue link (blocks)",),
    parent=("parent key", "parent", "parent id", "custom field (epic link)"),
)


def recognises(header: spreadsheet.Header) -> bool:
    return header.has("issue key", "summary")


def read(document: Document) -> Reading:
    reading = Reading(document)
    for record, entry in spreadsheet.entries(reading, _NAMES):
        entry.aliases = tuple(record.take("issue id"))  # parents are named by this number
        said = map(words.status, (*record.take("status"), *record.take("resolution")))
        if entry.task.status is Status.DONE and Status.CANCELLED in said:
            entry.task = replace(entry.task, status=Status.CANCELLED)
        reading.add(entry)
    return reading
