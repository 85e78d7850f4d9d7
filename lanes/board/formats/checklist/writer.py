"""Adds sub-bullets under a checklist's items, and changes no byte that is there."""

import re
from collections.abc import Mapping, Sequence

from lanes.board.formats import markdown
from lanes.board.formats.reading import Document, Patch

_LINE_END = re.compile(r"\r\n|\r|\n")
_BELOW = re.compile(r"(?:[ \t]*[\r\n])*([ \t]+)(?=\S)(?:([-*+]) )?")


def add_sub_bullets(document: Document, by_place: Mapping[str, Sequence[str]]) -> list[Patch]:
    """`by_place` has the texts for each item, by the place of its entry."""
    text = document.text
    ends = list(_LINE_END.finditer(text))
    starts = [0, *(end.end() for end in ends), len(text)]
    patches = []
    for box in markdown.scan(document)[0]:
        if not (texts := by_place.get(f"line {box.line}")):
            continue
        last = box.line + len(box.first) - 2  # Lines count from 0 here.
        at = ends[last].start() if last < len(ends) else len(text)
        newline = ends[min(last, len(ends) - 1)][0] if ends else "\n"
        lead = text[starts[box.line - 1] : box.mark_at - 1]
        if ">" in lead:
            raise document.error(
                f"line {box.line}", "a quoted item cannot have sub-bullets. Nothing was written"
            )
        # The new ones line up with what is below the item, or else with its checkbox.
        below = _BELOW.match(text, starts[last + 1])
        if below and len(below[1].expandtabs(4)) > box.indent + 1:
            indent, bullet = below[1], below[2] or "-"
        else:
            indent, bullet = re.sub(r"\S", " ", lead if lead[-1].isspace() else f"{lead} "), "-"
        patches.append(
            Patch(document, at, at, "".join(f"{newline}{indent}{bullet} {each}" for each in texts))
        )
    return patches
