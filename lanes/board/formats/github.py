"""GitHub issues, as `gh issue list --json` or the REST API prints them."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from lanes.board.formats import fields, issue_links, jsonlist, words
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.model.tasks import Kind, Status

_NAMES = fields.only("title", "body", "tags", id=("number",), status=("state",))
_RELATIONS = ("blockedBy", "blocking", "parent", "subIssues")
_USUAL_LIMITS = (30, 1000)  # gh's own limit, and that of the documented command
ELSEWHERE = (
    "These wait for an issue in another repository. If only the text names it, lanes cannot see it close: "
    "`lanes review` then has the command that lets one go on"
)
_UNLISTED = "These have more blockers or sub-issues than the list names, and wait for those too"


def recognises(record: dict[str, Any]) -> bool:
    return "number" in record and "title" in record and "status" not in record


def read(document: Document) -> Reading:
    reading = Reading(document, tracker="GitHub")
    records = jsonlist.records(document)
    if len(records) in _USUAL_LIMITS:
        what = "The list may be cut short, so give gh a higher --limit. It holds exactly"
        reading.warn(what, f"{len(records)} issues")
    listing = _Listing(reading, [each.value for each in records if isinstance(each.value, dict)])
    entries = filter(None, [listing.entry(each.place, each.value) for each in records])
    # gh lists the newest first, and the board breaks ties by age.
    for entry in sorted(entries, key=lambda entry: (len(entry.task.id), entry.task.id)):
        entry.parent = entry.parent or listing.parents.get(entry.aliases[0])
        reading.add(entry)
    return reading


class _Listing:
    """Reads issues, and names their links: by number in the list's one repository, and in full elsewhere."""

    def __init__(self, reading: Reading, issues: list[dict[str, Any]]) -> None:
        self.reading = reading
        repositories = set(map(_repository, issues)) - {""} or _repository_by_titles(issues)
        self.home = repositories.pop() if len(repositories) == 1 else ""
        self.listed = {self._name(_repository(issue), issue.get("number")) for issue in issues}
        self.parents: dict[str, str] = {}

    def _name(self, repository: str, number: object) -> str:
        return str(number) if repository in ("", self.home) else f"{repository}#{number}"

    def entry(self, place: str, issue: Any) -> Entry | None:
        record = fields.Record.of(self.reading, place, issue, _NAMES)
        if record.take("pull_request"):
            self.reading.warn("These are pull requests, and were left out", record.text("id"))
            return None
        issue = issue if isinstance(issue, dict) else {}
        repository = _repository(issue)
        own = self._name(repository, record.text("id"))
        blockers, blocks, parent, children = (self._linked(record, name, repository) for name in _RELATIONS)
        reason = words.fold("".join(map(str, record.take("stateReason"))))
        if not (entry := record.entry(priority=priority_of(record.texts("tags")))):
            return None
        task = entry.task
        in_text = (
            self._name(each.repository or repository, each.number) for each in issue_links.in_prose(task.body)
        )
        waits_for = [name for name in (*blockers, *in_text) if name != own and blockers.get(name, True)]
        absent = [name for name, is_open in children.items() if is_open and name not in self.listed]
        if task.status is Status.TODO:
            if outside := [name for name in (*waits_for, *absent) if "#" in name and name not in self.listed]:
                self.reading.warn(ELSEWHERE, f"{task.id} (for {', '.join(dict.fromkeys(outside))})")
            # The REST API names no blockers, and only counts the open ones.
            counted = _count(issue, "issue_dependencies_summary", "blocked_by")
            if _count(issue, "blockedBy") > len(blockers) or counted > len(waits_for):
                waits_for.append(self._unlisted(task.id, "blockers"))
            if _count(issue, "subIssues") > len(children):
                absent.append(self._unlisted(task.id, "sub-issues"))
        is_dropped = task.status is Status.DONE and words.status(reason) is Status.CANCELLED
        entry.task = replace(
            task,
            status=Status.CANCELLED if is_dropped else task.status,
            blocked_by=tuple(waits_for),
            kind=Kind.CONTAINER if children or absent else task.kind,
            extra=task.extra | ({"reopened": True} if reason == "reopened" else {}),
        )
        above = issue_links.in_address(issue.get("parent_issue_url"))
        entry.parent = self._name(*above) if above else next(iter(parent), None)
        entry.aliases, entry.blocks, entry.absent_children = (own,), tuple(blocks), tuple(absent)
        self.parents |= dict.fromkeys(children, own)
        return entry

    def _linked(self, record: fields.Record, relation: str, repository: str) -> dict[str, bool]:
        """Whether each issue in a relation is open. gh gives one that the user may not see the number 0."""
        return {
            self._name(_repository(node) or repository, node["number"]): str(node.get("state")).upper()
            != "CLOSED"
            for node in record.take(f"{relation}.nodes") or record.take(relation)
            if isinstance(node, dict) and node.get("number")
        }

    def _unlisted(self, task_id: str, what: str) -> str:
        self.reading.warn(_UNLISTED, task_id)
        return f"unlisted-{what}"


def _repository(issue: dict[str, Any]) -> str:
    return issue_links.repository_of(issue.get("html_url") or issue.get("url"))


def _repository_by_titles(issues: list[dict[str, Any]]) -> set[str]:
    """Finds the repository of a list without `url`, from links that match a listed number and title."""
    titles = {str(issue.get("number")): issue.get("title") for issue in issues}
    related = (issue[name] for issue in issues for name in _RELATIONS if isinstance(issue.get(name), dict))
    nodes = (
        node
        for each in related
        for node in (each["nodes"] if isinstance(each.get("nodes"), list) else [each])
    )
    return {
        _repository(node)
        for node in nodes
        if isinstance(node, dict) and (title := titles.get(str(node.get("number"))))
        if node.get("title", title) == title
    } - {""}


def _count(issue: dict[str, Any], field: str, name: str = "totalCount") -> int:
    count = value.get(name) if isinstance(value := issue.get(field), dict) else 0
    return count if isinstance(count, int) else 0


def priority_of(labels: Iterable[str]) -> int:
    ranks = (words.priority(label) for label in labels if not label.isdigit())
    return min((rank for rank in ranks if rank is not None), default=2)
