"""A checklist's items, the sections that hold them, and the text between them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lanes.board.formats import markdown
from lanes.board.formats.checklist.subbullets import Details
from lanes.board.formats.reading import Document, Entry

# A short line such as `**Later**` or `Later:` is a heading to its writer, below all the real ones.
_CAPTION = re.compile(r"(?:\*\*[^*]{1,60}\*\*:?(?: \([^()]{1,80}\))?|\w[^:.]{0,40}:)")
_CAPTION_LEVEL = 7


@dataclass(eq=False)
class Section:
    title: str
    line: int
    level: int
    parent: "Section | None"
    items: list["Item"] = field(default_factory=list)  # the outermost ones, also those of its subsections


@dataclass(eq=False)
class Item:
    box: markdown.Box
    entry: Entry
    parent: "Item | None"
    details: Details
    section: Section | None = None

    @property
    def texts(self) -> list[str]:
        """Its title, and each paragraph or bullet below it."""
        return [self.details.title, *self.details.paragraphs]


class Prose(NamedTuple):
    """A line that belongs to no checkbox."""

    line: int
    text: str
    section: Section | None
    item: Item | None  # the one that it follows directly, or between which and the next it stands


class Outline(NamedTuple):
    sections: list[Section]
    prose: list[Prose]


def outline(document: Document, items: list[Item]) -> Outline:
    """It also sets each item's section."""
    literal, headings = markdown.structure(document)
    by_line = {item.box.line: item for item in items}
    found = Outline([], [])
    section: Section | None = None
    outermost: Item | None = None
    item_ends = placed = 0  # the last line of that item, and how much of the prose has its place
    lines = markdown.lines(document)
    for number, line in enumerate(lines, 1):
        text = line.strip()
        indent = len(line) - len(line.lstrip())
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
        elif heading := headings.get(number - 1) or _caption(text, lines[number : number + 2]):
            level, title = heading
            parent = next((each for each in enclosing(section) if each.level < level), None)
            section = Section(title, number, level, parent)
            found.sections.append(section)
            outermost, placed = None, len(found.prose)
        else:
            follows = outermost if number == item_ends + 1 else None
            found.prose.append(Prose(number, text, section, follows))
    return found


def enclosing(section: Section | None) -> list[Section]:
    """The section, and those around it."""
    return [section, *enclosing(section.parent)] if section else []


def _caption(text: str, following: list[str]) -> tuple[int, str] | None:
    is_caption = _CAPTION.fullmatch(text) and any(map(markdown.BOX.match, following))
    return (_CAPTION_LEVEL, text) if is_caption else None
