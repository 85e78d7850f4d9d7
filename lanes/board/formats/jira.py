"""Jira's CSV export, whose headers are in the language of whoever made it."""

from msgspec.structs import replace

from lanes.board.formats import spreadsheet, words
from lanes.board.formats.reading import Document, Reading
from lanes.model.tasks import Status

# English, then Spanish, Portuguese, French and German.
_NAMES = {
    "id": (
        "issue key",
        "work item key",
        "clave de incidencia",
        "chave da item",
        "clé de ticket",
        "vorgangsschlüssel",
    ),
    "title": ("summary", "resumen", "resumo", "résumé", "zusammenfassung"),
    "body": (
        *("description", "descripción", "descrição", "beschreibung"),
        *("acceptance criteria", "custom field (acceptance criteria)"),
    ),
    "status": (
        *(
            "status category",
            "categoría de estado",
            "categoria do status",
            "catégorie d'état",
            "statuskategorie",
        ),
        *("status", "estado", "état"),
    ),
    "priority": ("priority", "prioridad", "prioridade", "priorité", "priorität"),
    "tags": ("labels", "etiquetas", "étiquettes", "stichwörter"),
    "kind": (
        "issue type",
        "work type",
        "tipo de incidencia",
        "tipo de item",
        "type de ticket",
        "vorgangstyp",
    ),
    "blocked_by": ("inward issue link (blocks)", "lien du ticket entrant (blocks)"),
    "blocks": ("outward issue link (blocks)", "lien de ticket sortant (blocks)"),
    "parent": (
        "parent key",
        "clave principal",
        "parent",
        "parent id",
        "principal",
        "custom field (epic link)",
    ),
}
_NUMBER = ("issue id", "work item id", "id de la incidencia", "id da item", "id de ticket", "vorgangs-id")


def recognises(document: Document) -> bool:
    header = spreadsheet.find_header(document, _NAMES)
    return header is not None and all(any(map(header.has, _NAMES[field])) for field in ("id", "title"))


def read(document: Document) -> Reading:
    reading = Reading(document)
    for record, entry in spreadsheet.entries(reading, _NAMES, status_columns=2):  # and its category
        if not any(map(record.text, ("id", "status", "kind"))):
            reading.warn("These rows are not issues, and were left out", entry.place)
            continue
        entry.aliases = tuple(number for name in _NUMBER for number in record.take(name))  # as parents
        statuses = map(words.status, (*record.take("status"), *record.take("resolution")))
        if entry.task.status is Status.DONE and Status.CANCELLED in statuses:
            entry.task = replace(entry.task, status=Status.CANCELLED)
        reading.add(entry)
    return reading
