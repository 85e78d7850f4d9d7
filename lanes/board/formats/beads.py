"""Beads: `.beads/issues.jsonl`, an export of its database.

An export holds more than work. A gate becomes a container that cannot finish here, and a note becomes a
cancelled task, so that no flag sends either to an agent. Only Beads can close them. So whatever they block
waits for `beads:ID`, which is on no board, until an export shows them closed.
"""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from lanes.board.formats import fields, jsonlist, words
from lanes.board.formats.reading import Document, Entry, Reading, open_document
from lanes.model.tasks import Kind, Status

_NAMES = fields.only("id", "title", "body", "status", "priority", "tags", "kind")
_BLOCKING = ("blocks", "blocked-by", "conditional-blocks")
_GROUP_TYPES = ("milestone", "molecule")
_RECORD_TYPES = ("merge-request", "message", "agent", "role", "rig", "event")
_CATEGORIES = {"active": Status.TODO, "wip": Status.TODO, "done": Status.DONE, "frozen": Status.BACKLOG}
# Beads takes a reason for closing that holds one of these for a failure.
_FAILURES = (
    *("failed", "rejected", "wontfix", "won't fix", "canceled", "cancelled"),
    *("abandoned", "blocked", "error", "timeout", "aborted"),
)
_NOT_WORK = "These are notes or records, not work, and count as cancelled"
_GATES = "These are gates, and what they block waits until an export shows them closed"
_ANY_CHILD = "These may start after any one child in Beads, and wait for all of them here"


class _Edge(NamedTuple):
    kind: str
    target: str
    options: dict[str, Any]


class _Bead(NamedTuple):
    entry: Entry
    issue: dict[str, Any]
    edges: list[_Edge]

    @property
    def is_gate(self) -> bool:
        return self.issue.get("issue_type") == "gate"

    @property
    def is_work(self) -> bool:
        return not (
            self.issue.get("issue_type") in ("gate", *_GROUP_TYPES, *_RECORD_TYPES)
            or self.issue.get("status") == "pinned"
            or any(map(self.issue.get, ("pinned", "ephemeral", "wisp")))
        )

    @property
    def is_closed(self) -> bool:
        return self.entry.task.status is Status.DONE

    @property
    def has_failed(self) -> bool:
        reason = str(self.issue.get("close_reason")).lower()
        return self.is_closed and any(word in reason for word in _FAILURES)

    def targets(self, *kinds: str) -> list[str]:
        return [edge.target for edge in self.edges if edge.kind in kinds]


def recognises(record: dict[str, Any]) -> bool:
    edges = record.get("dependencies")
    has_edges = isinstance(edges, list) and any(
        isinstance(edge, dict) and "depends_on_id" in edge for edge in edges
    )
    return has_edges or "_type" in record or ("issue_type" in record and "created_at" in record)


def read(document: Document) -> Reading:
    reading = Reading(document, tracker="Beads")
    beads = _beads(reading)
    graph, total = _Graph(reading, beads), 0
    for bead in beads:
        graph.link(bead)
        total += len(bead.entry.task.blocked_by)
        document.limit_blockers(total)
    graph.defer([bead for bead in beads if graph.is_deferred(bead)])
    return reading


def _beads(reading: Reading) -> list[_Bead]:
    document, beads = reading.document, []
    issues = [(each.place, each.value) for each in jsonlist.records(document) if isinstance(each.value, dict)]
    deleted = {str(issue.get("id")) for _, issue in issues if issue.get("status") == "tombstone"}
    custom = _custom_statuses(document)
    for place, issue in issues:
        if (
            issue.get("_type", "issue") != "issue"
            or issue.get("is_template")
            or issue.get("status") == "tombstone"
        ):
            reading.warn(
                "These are deleted, templates or memories, and were left out", str(issue.get("id", place))
            )
            continue
        record = fields.Record.of(reading, place, issue, _NAMES)
        edges = [
            _Edge(str(edge.get("type") or edge.get("dependency_type") or "blocks"), str(to), _options(edge))
            for edge in record.take("dependencies")
            if isinstance(edge, dict) and (to := edge.get("depends_on_id") or edge.get("id"))
            if str(to) not in deleted
        ]
        status = custom.get(record.text("status"))
        if entry := record.entry(**({"status": status} if status else {})):
            beads.append(_Bead(reading.add(entry), issue, edges))
    return beads


class _Graph:
    """Turns edges into blockers, by the rules of `bd ready`."""

    def __init__(self, reading: Reading, beads: list[_Bead]) -> None:
        self.reading = reading
        self.beads = {bead.entry.key: bead for bead in beads}
        self.children: dict[str, list[_Bead]] = defaultdict(list)
        for bead in beads:
            for parent in bead.targets("parent-child"):
                self.children[parent].append(bead)
        # Groups have work below them, or are milestones that finish with their blockers.
        self.groups = {
            bead.entry.key
            for bead in beads
            if bead.issue.get("issue_type") == "milestone" and bead.targets(*_BLOCKING, "waits-for")
        }
        self.groups.update(
            parent
            for bead in beads
            if bead.is_work or bead.entry.key in self.children
            for parent in bead.targets("parent-child")
        )
        self.not_work = {
            bead.entry.key
            for bead in beads
            if not (bead.is_work or bead.is_closed) and (bead.is_gate or bead.entry.key not in self.groups)
        }

    def _parents(self, bead: _Bead) -> list[str]:
        """A note, an event or a gate below a task must not turn that task into a container."""
        parents = bead.targets("parent-child")
        if bead.is_work or bead.entry.key in self.groups:
            return parents
        known = (self.beads[name].entry for name in parents if bead.is_gate and name in self.beads)
        return [each.key for each in known if each.key in self.groups or each.task.kind is Kind.CONTAINER]

    def link(self, bead: _Bead) -> None:
        entry, task, parents = bead.entry, bead.entry.task, self._parents(bead)
        entry.parent = next(iter(parents), None)
        blockers = self._blockers(bead)
        for parent in (self.beads[name] for name in parents[1:] if name in self.beads):
            self.reading.warn("These have several parents, and only the first waits for them", entry.key)
            blockers += [] if parent.is_closed else self._blockers(parent)
        if entry.key in self.not_work and bead.is_gate:
            self.reading.warn(_GATES, entry.key)
            task = replace(task, kind=Kind.CONTAINER, status=Status.TODO)
            # Its children would inherit the wait, and in Beads they do not.
            entry.absent_children = (f"beads:{entry.key}",)
        elif entry.key in self.not_work:
            self.reading.warn(_NOT_WORK, entry.key)
            task = replace(task, status=Status.CANCELLED)
        elif not bead.is_work:
            task = replace(task, kind=Kind.CONTAINER)
        entry.task = replace(task, blocked_by=task.blocked_by or tuple(dict.fromkeys(blockers)))

    def _blockers(self, bead: _Bead) -> list[str]:
        names = []
        for edge in bead.edges:
            if edge.kind in _BLOCKING:
                names.append(edge.target)
            elif edge.kind == "waits-for":
                names += self._awaited(bead, edge)
        return [
            f"beads:{name}" if name in self.not_work else name
            for name in names
            # The status `pinned` blocks nothing, although the flag of that name does.
            if name not in self.beads or self.beads[name].issue.get("status") != "pinned"
        ]

    def _awaited(self, bead: _Bead, edge: _Edge) -> list[str]:
        """`waits-for` is about the target's children. A target that is not in the file may have open ones."""
        children = [child for child in self.children.get(edge.target, ()) if child is not bead]
        if edge.options.get("gate") == "any-children":
            if any(child.is_closed for child in children):
                children = []
            elif len(children) > 1 and not bead.is_closed:
                self.reading.warn(_ANY_CHILD, bead.entry.key)
        itself = edge.options.get("also_blocks") or edge.target not in self.beads
        return [*([edge.target] if itself else []), *(child.entry.key for child in children)]

    def is_deferred(self, bead: _Bead) -> bool:
        conditions = map(self.beads.get, bead.targets("conditional-blocks"))
        return not bead.is_closed and (
            _is_future(bead.issue.get("defer_until"))
            or not all(each and each.has_failed for each in conditions)
        )

    def defer(self, beads: list[_Bead]) -> None:
        """Sends these to the backlog, with all that is below them."""
        seen = {bead.entry.key for bead in beads}
        for bead in beads:
            entry = bead.entry
            if entry.task.status is Status.TODO:
                entry.task = replace(entry.task, status=Status.BACKLOG)
                self.reading.warn(
                    "These are deferred, or only run after a failure, and went to the backlog", entry.key
                )
            below = [child for child in self.children.get(entry.key, ()) if child.entry.key not in seen]
            seen.update(child.entry.key for child in below)
            beads += below  # The loop reaches these too.


def _options(edge: dict[str, Any]) -> dict[str, Any]:
    """An edge's metadata is JSON inside a string. Beads ignores any that it cannot read."""
    value = edge.get("metadata")
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _custom_statuses(document: Document) -> dict[str, Status]:
    """`status.custom: qa:wip,on_ice:frozen`, where it is in config.yaml and not only in the database."""
    if not document.path or not (path := document.path.with_name("config.yaml")).is_file():
        return {}
    from lanes.board.formats import frontmatter

    file = open_document(path)
    config = frontmatter.fields(file, file.text)
    nested = config.get("status")
    listed = nested.get("custom") if isinstance(nested, dict) else config.get("status.custom")
    pairs = (
        str(each).partition(":") for each in (listed if isinstance(listed, list) else str(listed).split(","))
    )
    return {
        name.strip(): _CATEGORIES[category.strip()]
        for name, _, category in pairs
        if category.strip() in _CATEGORIES and not words.mapped_status(name, document.mapping)
    }


def _is_future(moment: object) -> bool:
    try:
        return datetime.fromisoformat(str(moment)).timestamp() > datetime.now().timestamp()
    except (ValueError, OverflowError):
        return False
