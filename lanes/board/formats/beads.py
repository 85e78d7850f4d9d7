"""Beads: `.beads/issues.jsonl`, an export of its database."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from lanes.board.formats import fields, jsonlist
from lanes.board.formats.reading import Document, Reading
from lanes.model.tasks import Status

_NAMES = fields.only("id", "title", "body", "status", "priority", "tags", "kind")
_BLOCKING = ("blocks", "blocked-by", "waits-for", "conditional-blocks")


def recognises(record: dict[str, Any]) -> bool:
    edges = record.get("dependencies")
    has_edges = isinstance(edges, list) and any(
        isinstance(edge, dict) and "depends_on_id" in edge for edge in edges
    )
    return has_edges or "_type" in record or ("issue_type" in record and "created_at" in record)


def read(document: Document) -> Reading:
    reading = Reading(document, tracker="Beads")
    issues = [(place, issue) for place, _, _, issue in jsonlist.records(document) if isinstance(issue, dict)]
    deleted = {str(issue.get("id")) for _, issue in issues if issue.get("status") == "tombstone"}
    for place, issue in issues:
        if (
            issue.get("_type", "issue") != "issue"
            or issue.get("is_template")
            or issue.get("status") == "tombstone"
        ):
            reading.remark(
                "These are deleted, templates or memories, and were left out", str(issue.get("id", place))
            )
            continue
        record = fields.Record.of(reading, place, issue, _NAMES)
        edges = [
            (str(edge.get("type") or edge.get("dependency_type") or "blocks"), str(target))
            for edge in record.take("dependencies")
            if isinstance(edge, dict) and (target := edge.get("depends_on_id") or edge.get("id"))
            if str(target) not in deleted
        ]
        if entry := record.entry(blocked_by=tuple(target for kind, target in edges if kind in _BLOCKING)):
            entry.parent = next((target for kind, target in edges if kind == "parent-child"), None)
            on_failure = any(kind == "conditional-blocks" for kind, _ in edges)
            if entry.task.status is Status.TODO and (on_failure or _is_future(issue.get("defer_until"))):
                entry.task = replace(entry.task, status=Status.BACKLOG)
                reading.remark(
                    "These are deferred, or only run after a failure, and went to the backlog", entry.task.id
                )
            reading.add(entry)
    return reading


def _is_future(moment: object) -> bool:
    try:
        return datetime.fromisoformat(str(moment)).timestamp() > datetime.now().timestamp()
    except (ValueError, OverflowError):
        return False
