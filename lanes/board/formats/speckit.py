"""Spec Kit: a `tasks.md` of numbered tasks in phases."""

import re
from bisect import bisect_left, bisect_right
from functools import partial

from msgspec.structs import replace

from lanes.board.formats import markdown
from lanes.board.formats.checklist.outline import Item
from lanes.board.formats.checklist.reader import finish, heading_priority
from lanes.board.formats.checklist.subbullets import read_details
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.model.tasks import Task

_ID = r"T-?\d{1,9}(?:\.\d{1,9}|-?[a-z]\d?\b)?"
_TASK = re.compile(
    rf"[*_`\[]*({_ID})(?![^\W_])[*_`\]]*[:.]?\s*((?:[*`]*\[[\w ,/+-]{{1,24}}\](?!\()[*`]*\s*)*)(.*)"
)
_RANGE = r"\s?(?:[-\u2013\u2014]|\.\.|to|through)\s?"
_DEPENDS = re.compile(
    r"\b(?:depends?(?: on)?|dependencies|deps|blocked by|requires|after)[*:\s]*"
    r"((?:[*`\[]*T-?\d|Phase \d).*?)(?:\.(?:\s|$)|[;\n]|$)",
    re.I,
)
_NAMED = re.compile(rf"\b({_ID})(?:{_RANGE}({_ID}))?")
_FILE = re.compile(
    r"(?<![\w./-])[\w.-]*(?:/[\w.-]+)+\.[A-Za-z]\w{0,5}\b|(?<![\w./-])[\w-]+\.(?:md|toml|json|ya?ml|py|[jt]sx?|go|rs)\b"
)


def recognises(document: Document) -> bool:
    outer = [box for box in markdown.scan(document)[0] if box.parent is None]
    numbered = sum(bool(_TASK.match(box.text)) for box in outer)
    return numbered * 2 > len(outer) or (numbered > 2 and "[P]" in document.text)


def read(document: Document) -> Reading:
    reading = Reading(document)
    reading.order = "Phases and their tasks run in file order, and neighbours marked [P] together."
    entries: dict[markdown.Box | None, Entry] = {}
    items: dict[markdown.Box | None, Item] = {}
    step, together, files = 0, None, set[str]()
    for box in markdown.boxes(reading):
        parent = entries.get(box.parent)
        if not (found := _TASK.match(box.text)):
            if parent:  # a criterion of the task above it
                parent.task = replace(parent.task, body=f"{parent.task.body}\n- {box.text}")
                entries[box] = parent
            else:
                reading.remark("These checkboxes have no task ID, and were left out", f"line {box.line}")
            continue
        labels = re.findall(r"\[(.+?)\]", found[2])
        own_files = set(_FILE.findall(found[3]))
        if "P" not in labels or together != box.headings or files & own_files:
            step, files = step + 1, set()
        together = box.headings if "P" in labels else None
        files |= own_files
        section = " > ".join(box.headings)
        details = read_details(reading, box)
        tags = (
            *(label for label in labels if label != "P" and label.strip()),
            *details.fields.get("tags", ()),
        )
        task = Task(
            **{"priority": heading_priority(box.headings), **details.fields, "id": found[1], "tags": tags},
            title=found[3] or found[1],
            body="\n\n".join(filter(None, (section and f"Section: {section}", details.text))),
            status=box.status,
        )
        tick = partial(box.tick, "X")
        entry = Entry(
            task=task,
            place=f"line {box.line}",
            parent=parent.key if parent else None,
            step=step,
            ticks=[tick],
        )
        entries[box] = reading.add(entry)
        items[box] = Item(box, entry, items.get(box.parent), details)
    if not reading.entries:
        raise document.error(
            "", "it has no tasks such as `- [ ] T001 Create the project`. Try `--format checklist`"
        )
    ordered = sorted(reading.entries, key=_position)
    for item in items.values():
        task = item.entry.task
        stated = "".join(f"\ndepends on {value}" for value in item.details.blockers)
        item.entry.task = replace(task, blocked_by=_blockers(replace(task, body=task.body + stated), ordered))
    finish(reading, list(items.values()), beyond_items=False)
    return reading


def _blockers(task: Task, ordered: list[str]) -> tuple[str, ...]:
    """The IDs after words such as `Depends on`. A range stands for every task of the file inside it."""
    names: list[str] = []
    for passage in _DEPENDS.findall(f"{task.title}\n{task.body}"):
        for first, last in _NAMED.findall(re.split(r"\b(?:blocks|before|parallel)\b", passage)[0]):
            start = bisect_left(ordered, _position(first), key=_position)
            end = bisect_right(ordered, _position(last), key=_position) if last else start
            names += ordered[start:end] or [first]
    return tuple(name for name in names if name != task.id)


def _position(task_id: str) -> tuple[int, str]:
    _, number, ending = re.split(r"(\d+)", task_id, maxsplit=1)
    return int(number), ending
