"""A checklist's items, the sections that hold them, and the text between them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lanes.board import limits
from lanes.board.formats import markdown
from lanes.board.formats.checklist.subbullets import Details
from lanes.board.formats.reading import Document, Entry
from lanes.board.formats.remarks import is_only_a_remark

# A short line such as `**Later**` or `Later:` is a heading to its writer, below all the real ones.
_CAPTION = re.compile(r"(?:\*\*[^*]{1,60}\*\*:?(?: \([^()]{1,80}\))?|\w[^:.]{0,40}:)")
_CAPTION_LEVEL = 7
_BULLET = re.compile(r"(?:[-*+]|\d{1,9}[.)])\s+")
_STANDS_ALONE = re.compile(rf"{_BULLET.pattern}|\||[*_]{{0,2}}\w[\w ]{{0,30}}[*_]{{0,2}}:")
_LONGEST_PROSE = 2000


@dataclass(eq=False)
class Section:
    title: str
    line: int
    level: int
    parent: "Section | None"
    indent: int = -1  # of a plain bullet that is the heading of the checkboxes below it
    items: list["Item"] = field(default_factory=list)  # the outermost ones, also those of its subsections


@dataclass(eq=False)
class Item:
    box: markdown.Box
    entry: Entry
    parent: "Item | None"
    details: Details
    section: Section | None = None


class Prose(NamedTuple):
    """A paragraph or a bullet that belongs to no checkbox."""

    line: int
    text: str
    section: Section | None
    item: Item | None  # the one that it follows directly, or between which and the next it stands


class Outline(NamedTuple):
    sections: list[Section]
    prose: list[Prose]


def outline(document: Document, items: list[Item]) -> Outline:
    """Reads the lines between the items as headings and prose, and sets each item's section.

    Prose is about an item if it starts on the line below that item, or stands between that item and the
    next one of its section. The second is known only when the next item comes, so the prose from index
    `placed` on is still waiting for its item. Any other prose is about its section.
    """
    literal, headings, _ = markdown.structure(document)
    by_line = {item.box.line: item for item in items}
    found = Outline([], [])
    section: Section | None = None
    outermost: Item | None = None  # the section's latest item that is no subtask
    item_ends = prose_ends = 0  # the last line of the latest item, and of the latest prose
    placed = 0
    lines = markdown.lines(document)
    for number, line in enumerate(lines, 1):
        text, indent = line.strip(), _indent(line)
        while text and section and indent <= section.indent:
            section, outermost, placed = section.parent, None, len(found.prose)
        if item := by_line.get(number):
            item.section = section
            item_ends = number + len(item.box.first) - 1
            if item.parent is None:
                found.prose[placed:] = [each._replace(item=outermost) for each in found.prose[placed:]]
                outermost, placed = item, len(found.prose)
                for each in enclosing(section):
                    each.items.append(item)
        elif not text or number - 1 in literal or number <= item_ends:
            continue
        elif outermost and placed == len(found.prose) and indent > outermost.box.indent:
            item_ends = number
        elif heading := headings.get(number - 1) or _caption(line, lines[number : number + 2]):
            level, title = heading
            parent = next((each for each in enclosing(section) if each.level < level), None)
            section = Section(title, number, level, parent, indent if level > _CAPTION_LEVEL else -1)
            found.sections.append(section)
            outermost, placed = None, len(found.prose)
        else:
            text = text.lstrip("> ")
            if found.prose and number == prose_ends + 1 and (joined := _joined(found.prose[-1].text, text)):
                found.prose[-1] = found.prose[-1]._replace(text=joined)
            else:
                found.prose.append(
                    Prose(number, text, section, outermost if number == item_ends + 1 else None)
                )
            prose_ends = number
    return found


def enclosing(section: Section | None) -> list[Section]:
    """The section, and those around it."""
    return [section, *enclosing(section.parent)] if section else []


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _caption(line: str, following: list[str]) -> tuple[int, str] | None:
    """The level and the title, if the line is no heading but serves as one for the checkbox below it."""
    box = next(filter(str.strip, following), "")
    if not markdown.BOX.match(box):
        return None
    text, indent = line.strip(), _indent(line)
    if (bullet := _BULLET.match(text)) and indent + 1 < _indent(box) and indent < 2 * limits.NESTING:
        return _CAPTION_LEVEL + 1 + indent, text[bullet.end() :]
    return (_CAPTION_LEVEL, text) if _CAPTION.fullmatch(text) else None


def _joined(above: str, line: str) -> str | None:
    """Joins a line to the prose above if it was wrapped, or is in a list of names after `Depends on:`."""
    if not line or len(above) > _LONGEST_PROSE:
        return None
    bullet = _BULLET.match(line)
    if bullet and is_only_a_remark(above) and above.rstrip("*_").endswith((":", ",")):
        return f"{above} {line[bullet.end() :]},"
    return None if _STANDS_ALONE.match(line) else f"{above} {line}"
