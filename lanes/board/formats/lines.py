"""A plain list: one task a line."""

import re

from lanes.board.formats import jsontext
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.model.tasks import Status, Task

_LINE = re.compile(r"\s*(?:(?:[-*+\u2022]|\d+[.)])\s+)?(?:\[([ xX]?)\]\s+)?(.*)", re.S)


def read(document: Document) -> Reading:
    reading = Reading(document)
    reading.order = "A list names no blockers, so its tasks run one at a time, in file order."
    for number, _, line in jsontext.lines(document.text):
        found = _LINE.match(line.rstrip())
        if not found or re.match(r"\s*(#+\s|[-=*_#]+\s*$)", line):
            reading.warn("These are headings or comments, and were left out", f"line {number}")
            continue
        task = Task(
            id="",
            title=" ".join(found[2].split()),
            status=Status.DONE if found[1] in ("x", "X") else Status.TODO,
        )
        reading.add(Entry(task=task, place=f"line {number}", step=number))
    return reading
