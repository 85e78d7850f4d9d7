"""GitHub issues, as `gh issue list --json` or the REST API prints them."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from lanes.board.formats import fields, jsonlist, words
from lanes.board.formats.reading import Document, Reading
from lanes.model.tasks import Status

_NAMES = fields.only("title", "body", "tags", id=("number",), status=("state",))
_LEAD = r"(?:depends\s+(?:up)?on|blocked\s+by|dependencies|prerequisites)"
_RANGE = r"[-\u2013\u2014]|through|thru|to|\.\."
_INLINE = re.compile(
    rf"(?<!not )(?<!no longer )\b{_LEAD}[*_: \t]*((?:issues? )?#\d[^\n]*?)(?:\.\s|\.?$)", re.I | re.M
)
_SECTION = re.compile(rf"^[#*_ ]*{_LEAD}[*_: \t]*\n+((?:[ \t]*(?:[-*+] |\d+\. |#\d).*\n?)+)", re.I | re.M)
_NUMBERS = re.compile(rf"(?<![\w/])#(\d{{1,9}})(?: ?(?:{_RANGE}) ?#(\d{{1,9}}))?")
_OTHER_RELATION = re.compile(r"\b(?:blocks|related|relates|see also|unblocks|required by|enables)\b.*", re.I)
_LONGEST_RANGE = 1000


def recognises(record: dict[str, Any]) -> bool:
    return "number" in record and "title" in record and "status" not in record


def read(document: Document) -> Reading:
    reading = Reading(document, tracker="GitHub")
    entries = []
    parents: dict[str, str] = {}
    for place, _, _, issue in jsonlist.records(document):
        record = fields.Record.of(reading, place, issue, _NAMES)
        if record.take("pull_request"):
            reading.remark("These are pull requests, and were left out", record.text("id"))
            continue
        blockers = _linked(record, "blockedBy")
        closed = {number for number, state in blockers.items() if state == "CLOSED"}
        blocks, parent = _linked(record, "blocking"), _linked(record, "parent")
        parents |= dict.fromkeys(_linked(record, "subIssues"), record.text("id"))
        not_planned = any(words.status(str(why)) is Status.CANCELLED for why in record.take("stateReason"))
        if entry := record.entry(priority=priority_of(record.texts("tags"))):
            task = entry.task
            named = (*blockers, *(number for number in in_prose(task.body) if number != task.id))
            status = Status.CANCELLED if not_planned and task.status is Status.DONE else task.status
            entry.task = replace(
                task, status=status, blocked_by=tuple(each for each in named if each not in closed)
            )
            entry.blocks, entry.parent = tuple(blocks), next(iter(parent), None)
            entries.append(entry)
    # gh lists the newest first, and the board breaks ties by age.
    for entry in sorted(entries, key=lambda entry: (len(entry.task.id), entry.task.id)):
        entry.parent = entry.parent or parents.get(entry.task.id)
        reading.add(entry)
    return reading


def _linked(record: fields.Record, name: str) -> dict[str, str]:
    """The state of each issue in a relation, by its number."""
    nodes = [node for node in record.take(f"{name}.nodes") or record.take(name) if isinstance(node, dict)]
    return {str(node["number"]): str(node.get("state")).upper() for node in nodes if "number" in node}


def priority_of(labels: Iterable[str]) -> int:
    ranks = (words.priority(label) for label in labels if not label.isdigit())
    return min((rank for rank in ranks if rank is not None), default=2)


def in_prose(body: str) -> list[str]:
    """`Depends on #3`, or a list under `Dependencies`. Any other mention of an issue blocks nothing."""
    numbers: list[int] = []
    for passage in (*_INLINE.findall(body), *_SECTION.findall(body)):
        for first, last in _NUMBERS.findall(_OTHER_RELATION.sub("", passage)):
            span = range(int(first), int(last or first) + 1)
            numbers += span if 0 < len(span) <= _LONGEST_RANGE else (int(first), int(last))
    return list(map(str, numbers))
