"""The checkboxes of a Markdown file, each with its text, its headings and the box that it is under."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote, reference

from lanes.board import limits
from lanes.board.formats import frontmatter
from lanes.board.formats.reading import Document, Patch, Reading
from lanes.board.formats.syntax import BULLET, MARK
from lanes.model.tasks import Status

BOX = re.compile(rf"([\s>]*?){BULLET}[^\S\n]*\[({MARK})\](?![(\[:])\s*(.*)")
_NEW_BLOCK = re.compile(rf"\s*(?:{BULLET}\s|[>|<#]|```|~~~|---|\*\*[^*]+(?::\*\*|\*\*:))")
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|$)")
_LONGEST_HEADING = 2000  # Each task under a heading repeats it.
_LOOK_AHEAD = 20  # lines


@dataclass(eq=False)
class Box:
    document: Document
    line: int
    indent: int
    mark: str
    mark_at: int
    headings: tuple[str, ...]  # below the document's title, the outermost first
    parent: "Box | None"
    first: list[str]  # the lines of its first paragraph
    rest: list[str] = field(default_factory=list)  # the other lines below it, without those of other boxes

    @property
    def text(self) -> str:
        return " ".join(" ".join(self.first).split())

    @property
    def status(self) -> Status:
        if self.mark in ("-", "~"):
            return Status.CANCELLED
        return Status.TODO if self.mark.strip() in ("", "/", ">", "!", "?") else Status.DONE

    def tick(self, mark: str = "x") -> Patch:
        return Patch(self.document, self.mark_at, self.mark_at + len(self.mark), mark)


class Structure(NamedTuple):
    """What the Markdown parser finds. Lines count from 0."""

    literal: set[int]  # the lines in fences and comments
    headings: dict[int, tuple[int, str]]  # the level and the text of each, by its line
    underlines: set[int]


def boxes(reading: Reading) -> list[Box]:
    found, quoted = scan(reading.document)
    for line in quoted:
        reading.warn("These checkboxes are in code or comments, and are not tasks", f"line {line}")
    for box in found:
        if box.status is Status.CANCELLED:
            reading.warn(f"These are marked [{box.mark}], which counts as cancelled", f"line {box.line}")
    return found


@lru_cache(maxsize=1)
def scan(document: Document) -> tuple[list[Box], list[int]]:
    """The boxes, nested by their indentation, and the lines of those that are only quoted.

    People indent lists more loosely than CommonMark allows, so the parser is asked only for headings and
    code, and the boxes are read line by line. `above` holds the boxes that the line may belong to, from the
    outermost in. A line closes each of them that is indented as far as itself.
    """
    literal, headings, _ = structure(document)
    found: list[Box] = []
    quoted: list[int] = []
    above: list[Box] = []
    sections: dict[int, str] = {}
    for index, whole in enumerate(_LINE.finditer(document.text)):
        line = whole[1].expandtabs(4)
        match = BOX.match(whole[1])
        indent = len(match[1].expandtabs(4)) if match else len(line) - len(line.lstrip())
        if match and index in literal:
            quoted.append(index + 1)
        if index in headings and not match and not (above and indent > above[-1].indent):
            level, title = headings[index]
            sections = {outer: text for outer, text in sections.items() if outer < level} | {level: title}
            above = []
        elif match and index not in literal:
            # An indent of one space is a typing mistake, and does not nest.
            above = [box for box in above if box.indent + 1 < indent]
            if len(above) >= limits.NESTING:
                raise document.too_deep(f"line {index + 1}")
            titles = tuple(text for level, text in sections.items() if level > 1)
            mark_at, parent = whole.start() + match.start(2), above[-1] if above else None
            found.append(Box(document, index + 1, indent, match[2], mark_at, titles, parent, [match[3]]))
            above.append(found[-1])
        elif above and above[-1] is found[-1] and _continues_title(above[-1], line):
            above[-1].first.append(line)
        else:
            above = [box for box in above if box.indent < indent] if line.strip() else above
            if above:
                above[-1].rest.append(line)
    return found, quoted


def _continues_title(box: Box, line: str) -> bool:
    return bool(line.strip()) and not box.rest and not _NEW_BLOCK.match(line)


def lines(document: Document) -> list[str]:
    return [whole[1].expandtabs(4) for whole in _LINE.finditer(document.text)]


def quoted_lines(document: Document) -> set[int]:
    """The lines, from 1, that are in a fence or a comment, or that underline a heading."""
    literal, _, underlines = structure(document)
    return {index + 1 for index in literal | underlines}


@lru_cache(maxsize=1)
def structure(document: Document) -> Structure:
    # Without the rule for indented code, a list that is indented too far is still a list.
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * limits.NESTING + 4}).disable(
        ["inline", "code", "text_join"]
    )
    parser.block.ruler.at("blockquote", _quote, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    parser.block.ruler.at("reference", _reference)
    tokens = parser.parse(document.text)
    literal: set[int] = set()
    headings, underlines = {}, set()
    front = frontmatter.find(document)  # whose closing line would underline it as a heading
    front_lines = front[0].count("\n") if front else 0
    for index, token in enumerate(tokens):
        comment = token.type == "html_block" and token.content.lstrip().startswith(("<!--", "<pre"))
        if token.map and (token.type == "fence" or comment):
            literal.update(range(*token.map))
        elif token.map and token.type == "heading_open" and token.map[0] >= front_lines:
            title = tokens[index + 1].content
            headings[token.map[0]] = (int(token.tag[1]), title[:_LONGEST_HEADING])
            if token.markup == "=" and not BOX.match(title):
                underlines.add(token.map[1] - 1)
    return Structure(literal, headings, underlines)


def _reference(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The parser's rule for a link's definition, over only a few lines.

    The rule copies all the lines that it may look at, which takes quadratic time in a long paragraph.
    """
    last, state.lineMax = state.lineMax, min(state.lineMax, start + _LOOK_AHEAD)
    found = reference(state, start, end, silent)
    state.lineMax = last
    return found


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The parser's rule for a quote, over only a few lazy lines: those that continue it without a `>`.

    The rule looks ahead to the next blank line, even if the quote ends at once. That takes quadratic time
    in a long text without one.
    """
    if not (is_quote := blockquote(state, start, end, True)) or silent:
        return is_quote
    lazy = (n for n in range(start, end) if not state.src.startswith(">", state.bMarks[n] + state.tShift[n]))
    return blockquote(state, start, next(islice(lazy, _LOOK_AHEAD, None), end), False)
