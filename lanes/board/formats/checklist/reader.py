"""A Markdown checklist: one task a checkbox, in file order."""

import re
from typing import Any

from msgspec.structs import replace

from lanes.board import naming
from lanes.board.formats import markdown, words
from lanes.board.formats.checklist import deferred
from lanes.board.formats.checklist.dependencies import Dependencies
from lanes.board.formats.checklist.outline import Item, Outline, Section, outline
from lanes.board.formats.checklist.subbullets import read_details
from lanes.board.formats.reading import Document, Entry, Reading, key_from_title
from lanes.board.formats.remarks import is_only_a_remark
from lanes.model.tasks import Kind, Status, Task

_PRIORITY = re.compile(r"\b(\w+)[ -]priority\b|\bpriority:? *(\w+)|\b(p[0-4])\b", re.I)
_INHERITED = ("scope", "priority", "agent", "model")


def read(document: Document) -> Reading:
    reading = Reading(document)
    reading.order = "The tasks of a checklist run one at a time, in file order."
    reading.has_lasting_ids = False
    items: dict[markdown.Box | None, Item] = {}
    for box in markdown.boxes(reading):
        if box.text:
            items[box] = _add(reading, box, items.get(box.parent))
        else:
            reading.warn("These checkboxes have no text, and were left out", f"line {box.line}")
    if not reading.entries:
        raise document.error(
            "", "it has no checkboxes, such as `- [ ] A task`. `--format lines` takes each line as a task"
        )
    finish(reading, list(items.values()))
    return reading


def finish(reading: Reading, items: list[Item], *, beyond_items: bool = True) -> None:
    """Defers the items for later, passes fields down to subtasks, and prepares the reading of blockers.

    With `beyond_items`, the headings and the text between the items count too.
    """
    around = outline(reading.document, items) if beyond_items else Outline([], [])
    _defer(reading, items, around.sections)
    _pass_down(reading, items)
    reading.read_blockers = lambda known: Dependencies(reading, items, around, known).link()


def _add(reading: Reading, box: markdown.Box, parent: Item | None) -> Item:
    details = read_details(reading, box)
    section = " > ".join(box.headings)
    fields: dict[str, Any] = {"id": "", "priority": heading_priority(box.headings)} | details.fields
    fields["tags"] = tuple(dict.fromkeys((*map(naming.slug, box.headings), *details.fields.get("tags", ()))))
    task = Task(
        **fields,
        title=details.title or box.text,
        body="\n\n".join(filter(None, (details.text, section and f"Section: {section}"))),
        status=box.status,
        kind=Kind.CONTAINER if parent and is_only_a_remark(details.title) else Kind.CHANGE,
    )
    parent_key = parent.entry.key if parent else None
    entry = Entry(
        task=task,
        place=f"line {box.line}",
        key=task.id or key_from_title(box.text),
        context=section + (parent_key or ""),
        parent=parent_key,
        step=box.line,
        ticks=[box.tick],
    )
    return Item(box, reading.add(entry), parent, details)


def _defer(reading: Reading, items: list[Item], sections: list[Section]) -> None:
    for_later = deferred.deferred_sections(sections)
    marked: set[Item] = set()
    for item in items:
        task, details = item.entry.task, item.details
        labels = (task.agent or "", *details.fields.get("tags", ()))
        is_marked = (
            item.parent in marked
            or deferred.is_marked(details.title, details.paragraphs)
            or any(map(deferred.is_mark, labels))
        )
        if is_marked:
            marked.add(item)
        if task.agent and deferred.is_mark(task.agent):
            del details.fields["agent"]
            item.entry.task = task = replace(task, agent=None)
        if task.status is Status.TODO and (is_marked or item.section in for_later):
            item.entry.task = replace(task, status=Status.BACKLOG)
            why = "are marked as manual or for later" if is_marked else "are under a heading for later"
            reading.warn(f"These {why}, and count as backlog", f"line {item.box.line}")


def _pass_down(reading: Reading, items: list[Item]) -> None:
    """No agent runs an item that has subtasks, so its fields are meant for those."""
    for item in items:
        if not (item.parent and (above := item.parent.details.fields)):
            continue
        own, task = item.details.fields, item.entry.task
        inherited = {name: above[name] for name in _INHERITED if name in above and name not in own}
        for name in above.keys() & {"locks", "tags"}:
            inherited[name] = tuple(dict.fromkeys((*getattr(task, name), *above[name])))
        own |= inherited
        item.entry.task = replace(task, **inherited)
        if "checks" in above:
            reading.warn("The checks of an item with subtasks do not run", f"line {item.parent.box.line}")


def heading_priority(headings: tuple[str, ...]) -> int:
    for heading in reversed(headings):
        for groups in _PRIORITY.findall(heading):
            if (rank := words.priority("".join(groups))) is not None:
                return rank
    return 2
