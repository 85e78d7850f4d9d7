"""A Markdown checklist: one task a checkbox, in file order."""

import re

from lanes.board import naming
from lanes.board.formats import markdown, words
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.model.tasks import Task

_PRIORITY = re.compile(r"\b(\w+)[ -]priority\b|\bpriority:? *(\w+)|\b(p[0-4])\b", re.I)


def read(document: Document) -> Reading:
    reading = Reading(document)
    reading.order = "A checklist names no blockers, so its tasks run one at a time, in file order."
    keys: dict[markdown.Box | None, str] = {}
    for box in markdown.boxes(reading):
        if not box.text:
            reading.remark("These checkboxes have no text, and were left out", f"line {box.line}")
            continue
        section = " > ".join(box.headings)
        task = Task(
            id="",
            title=box.text,
            body="\n\n".join(filter(None, (box.details, section and f"Section: {section}"))),
            status=box.status,
            priority=heading_priority(box.headings),
            tags=tuple(dict.fromkeys(map(naming.slug, box.headings))),
        )
        parent = keys.get(box.parent)
        entry = Entry(
            task=task,
            place=f"line {box.line}",
            context=section + (parent or ""),
            parent=parent,
            step=box.line,
            ticks=[box.tick],
        )
        keys[box] = reading.add(entry).key
    if not reading.entries:
        raise document.error(
            "", "it has no checkboxes, such as `- [ ] A task`. `--format lines` takes each line as a task"
        )
    return reading


def heading_priority(headings: tuple[str, ...]) -> int:
    for heading in reversed(headings):
        for groups in _PRIORITY.findall(heading):
            if (rank := words.priority("".join(groups))) is not None:
                return rank
    return 2
