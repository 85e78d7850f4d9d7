"""Spec Kit: a `tasks.md` of numbered tasks in phases."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from lanes.board.formats import markdown
from lanes.board.formats.checklist.outline import Item
from lanes.board.formats.checklist.reader import finish, heading_priority
from lanes.board.formats.checklist.subbullets import Details, read_details
from lanes.board.formats.dependency_words import IN_SPEC_KIT
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.model.tasks import Kind, Task

_ID = r"T-?\d{1,9}(?:\.\d{1,9}|-?[a-z]\d?\b)?"
_TASK = re.compile(
    rf"[*_`\[]*({_ID})(?![^\W_])[*_`\]]*[:.]?\s*((?:[*`]*\[[\w ,/+-]{{1,24}}\](?!\()[*`]*\s*)*)(.*)"
)
_RANGE = r"\s?(?:[-\u2013\u2014]|\.\.|to|through)\s?"
_DEPENDS = re.compile(
    rf"\b(?:{IN_SPEC_KIT})[*:\s]*+"
    r"((?:[*`\[]*T-?\d|Phase \d).*?)(?:\.(?:\s|$)|[;\n]|$)",
    re.I,
)
_NAMED = re.compile(rf"\b({_ID})(?:{_RANGE}({_ID}))?")
_FILE = re.compile(
    r"(?<![\w./-])[\w.-]*(?:/[\w.-]+)+\.[A-Za-z]\w{0,5}\b|(?<![\w./-])[\w-]+\.(?:md|toml|json|ya?ml|py|[jt]sx?|go|rs)\b"
)
_MOST_DIRECT = 200_000  # blockers that a file's ranges name one by one


def recognises(document: Document) -> bool:
    outer = [box for box in markdown.scan(document)[0] if box.parent is None]
    numbered = sum(bool(_TASK.match(box.text)) for box in outer)
    return numbered * 2 > len(outer) or (numbered > 2 and "[P]" in document.text)


def read(document: Document) -> Reading:
    reading = Reading(document)
    reading.order = "Phases and their tasks run in file order, and neighbours marked [P] together."
    entries: dict[markdown.Box | None, Entry] = {}
    criteria: dict[str, list[str]] = defaultdict(list)
    items: dict[markdown.Box | None, Item] = {}
    # A task joins the step before it if both are marked [P] under one heading, and name different files.
    step, parallel_under, files = 0, None, set[str]()
    for box in markdown.boxes(reading):
        parent = entries.get(box.parent)
        if not (found := _TASK.match(box.text)):
            if parent:  # a criterion of the task above it
                criteria[parent.key].append(f"\n- {box.text}")
                entries[box] = parent
            else:
                reading.warn("These checkboxes have no task ID, and were left out", f"line {box.line}")
            continue
        labels = re.findall(r"\[(.+?)\]", found[2])
        own_files = set(_FILE.findall(found[3]))
        if "P" not in labels or parallel_under != box.headings or files & own_files:
            step, files = step + 1, set()
        parallel_under = box.headings if "P" in labels else None
        files |= own_files
        details = read_details(reading, box)
        tick = partial(box.tick, "X")
        entry = Entry(
            task=_task(box, found[1], found[3], labels, details),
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
    ranges = _Ranges(reading)
    for own, key in enumerate(ranges.keys):
        entry = reading.entries[key]
        task = replace(entry.task, body=entry.task.body + "".join(criteria.get(key, ())))
        entry.task = replace(task, blocked_by=tuple(_blockers(task, own, ranges)))
    # Spec Kit's own files number from T001, and their prose only repeats the order of their phases.
    is_by_hand = not any(re.match(r"T\d{3}", key) for key in ranges.keys)
    finish(reading, list(items.values()), beyond_items=is_by_hand)
    if ranges.containers:
        reading.read_blockers = None  # It would name every task of every range again.
        reading.warn("Its ranges are so wide that blockers are read only by ID, as in", "depends on T012")
    return reading


def _task(box: markdown.Box, task_id: str, title: str, labels: list[str], details: Details) -> Task:
    section = " > ".join(box.headings)
    tags = (*(label for label in labels if label != "P" and label.strip()), *details.fields.get("tags", ()))
    return Task(
        **{"priority": heading_priority(box.headings), **details.fields, "id": task_id, "tags": tags},
        title=title or task_id,
        body="\n\n".join(filter(None, (section and f"Section: {section}", details.text))),
        status=box.status,
    )


class _Ranges:
    """Names the tasks in ranges of IDs.

    If each of n tasks waits for a range of all the earlier ones, that makes n * n / 2 blockers. So once a
    file has named very many, whole blocks of 16, 256, 4096... neighbours are named through one container.
    """

    def __init__(self, reading: Reading) -> None:
        self.keys = sorted(reading.entries, key=_position)
        self._reading = reading
        self._named = 0
        self.containers: dict[tuple[int, int], str] = {}

    def index(self, task_id: str, *, after: bool = False) -> int:
        return (bisect_right if after else bisect_left)(self.keys, _position(task_id), key=_position)

    def names(self, start: int, end: int) -> Iterator[str]:
        self._named += max(end - start, 0)
        while start < end:
            size = 1
            while self._named > _MOST_DIRECT and start % (size * 16) == 0 and start + size * 16 <= end:
                size *= 16
            yield self._block(start, size)
            start += size

    def _block(self, start: int, size: int) -> str:
        if size == 1:
            return self.keys[start]
        if (start, size) not in self.containers:
            title = f"Everything from {self.keys[start]} to {self.keys[start + size - 1]}"
            task = Task(
                id="", title=title, kind=Kind.CONTAINER, blocked_by=tuple(self.keys[start : start + size])
            )
            self.containers[start, size] = self._reading.add(Entry(task=task, place="its ranges")).key
        return self.containers[start, size]


def _blockers(task: Task, own: int, ranges: _Ranges) -> Iterator[str]:
    """The IDs after words such as `Depends on`. A range leaves out the task itself, at index `own`."""
    for passage in _DEPENDS.findall(f"{task.title}\n{task.body}"):
        for first, last in _NAMED.findall(re.split(r"\b(?:blocks|before|parallel)\b", passage)[0]):
            start = ranges.index(first)
            end = ranges.index(last, after=True) if last else start
            if start < end:
                yield from ranges.names(start, min(own, end))
                yield from ranges.names(max(own + 1, start), end)
            elif first != task.id:
                yield first


def _position(task_id: str) -> tuple[int, str]:
    _, number, ending = re.split(r"(\d+)", task_id, maxsplit=1)
    return int(number), ending
