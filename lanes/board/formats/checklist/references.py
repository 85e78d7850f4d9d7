"""Reads a list of names, such as `Tasks 2-4 and the schema`, as the items and sections that it means."""

import re
from dataclasses import dataclass, field

from lanes.board.formats.checklist.names import ITEM_NOUNS, NUMBER, SECTION_NOUNS, Names, Target
from lanes.board.formats.checklist.outline import Item, Section

_NOUN = rf"(?i:(?P<noun>{ITEM_NOUNS}|{SECTION_NOUNS})s?[ -])?"
_NUMBERED = re.compile(rf"[\s*_`\[\"']*{_NOUN}[*_`\[]*(?P<number>{NUMBER})[*_`\]\"']*")
_RANGE = re.compile(
    r"(.{1,40}?\d[a-z]?)[*`]* ?(?:[-\u2013\u2014~]|\.\.+|\u2026|through|thru|to) ?(.{0,20}\d.*)"
)
_SEPARATOR = re.compile(r"([,;&+]|(?<=\d)/|\s(?:and|or|then|plus|/)\s)")
_ASIDE = re.compile(r"\([^()]*\)")
_REASON = re.compile(r"\s(?:--?|[\u2013\u2014]|because|since|which|so that)\s", re.I)
PADDING = re.compile(
    r"^\W*(?:(?:and|both|completion of|completing|finishing|all of|all) )+"
    r"|(?: (?:is|are|has|have|been|being|to|be|gets|done|completed?|completion|finish(?:ed|es)?|merged|merges"
    r"|land(?:ed|s)?|ships|shipped|ready|first|exists?|implemented|in place|only|checked off|ticked))+\W*$",
    re.I,
)
_NOTHING = re.compile(r"[\W_]*(?:none|nothing|n/?a|nil|no)(?![^\W_]|-)", re.I)
_PARTS_OF_A_TITLE = 6
_LONGEST_PART = 600


@dataclass
class References:
    found: list[tuple[Target, Target]] = field(default_factory=list)  # the first and last of each range
    unknown: list[str] = field(default_factory=list)


def is_numbered(name: str) -> bool:
    """Whether it starts with something that only an ID could be, such as `#12` or `task 3`, but not `3`."""
    found = _NUMBERED.match(name)
    return bool(found and (found["noun"] or re.match(r"#|[A-Z]+-\d|[Tt]\d", found["number"])))


def read_references(text: str, names: Names, near: Section | None) -> References:
    read = References()
    if whole := names.find(text, near):
        read.found.append((whole, whole))
    else:
        _Reader(names, near, read).read(_REASON.split(_ASIDE.sub("", text), maxsplit=1)[0])
    return read


@dataclass
class _Reader:
    names: Names
    near: Section | None
    into: References
    noun: str = ""  # In `Phases 1 and 2`, the second number is a phase too.

    def read(self, text: str) -> None:
        pieces = _SEPARATOR.split(text)  # parts, with their separators between them
        at = 0
        while at < len(pieces):
            # A title may have separators in it, so the longest run of parts that is a name wins.
            ends = range(min(len(pieces), at + 2 * _PARTS_OF_A_TITLE - 1), at + 1, -2)
            runs = ((end, self._named("".join(pieces[at:end]))) for end in ends)
            end, target = next((run for run in runs if run[1]), (at + 1, None))
            if target:
                self.into.found.append((target, target))
            else:
                self._read_part(pieces[at].strip()[:_LONGEST_PART])
            if not self.into.found and self.into.unknown and _NOTHING.match(self.into.unknown[0]):
                self.into.unknown.clear()  # What follows `none` is a comment.
                return
            at = end + 1

    def _named(self, name: str) -> Target | None:
        name = name[:_LONGEST_PART]
        return self.names.find(name, self.near) or self.names.find(PADDING.sub("", name), self.near)

    def _read_part(self, part: str) -> None:
        """Tries it as one name, a range, several names with spaces between, and an ID with a description."""
        bare = PADDING.sub("", part)
        numbered = _NUMBERED.match(bare)
        if numbered and numbered["noun"]:
            self.noun = numbered["noun"]
        is_a_number = numbered and numbered.end() == len(bare)
        if target := (numbered and is_a_number and self._numbered(numbered)) or self._named(part):
            self.into.found.append((target, target))
        elif span := self._range(bare):
            self.into.found.append(span)
        elif len(words := bare.split()) > 1 and all(isinstance(self._named(word), Item) for word in words):
            self.into.found += ((each, each) for each in filter(None, map(self._named, words)))
        elif numbered and _is_id_with_description(numbered) and (target := self._numbered(numbered)):
            self.into.found.append((target, target))
        elif re.search(r"[^\W_]", bare):
            self.into.unknown.append(bare)

    def _numbered(self, found: re.Match[str]) -> Target | None:
        return self.names.find(f"{found['noun'] or self.noun} {found['number']}", self.near)

    def _range(self, text: str) -> tuple[Target, Target] | None:
        halves = _RANGE.fullmatch(text)
        if not halves or not (start := _NUMBERED.match(halves[1])) or not (end := _NUMBERED.match(halves[2])):
            return None
        first, last = self._numbered(start), self._numbered(end)
        if end["number"].isdigit():  # `T1-3` and `2.1-4` end at T3 and 2.4.
            shortened = re.sub(r"\d+[a-z]?$", end["number"], start["number"])
            last = self.names.find(f"{self.noun} {shortened}", self.near) or last
        return (first, last) if first and last else None


def _is_id_with_description(found: re.Match[str]) -> bool:
    """`T3 schema` is T3, but `3 retries` and `S3 credentials` name no item."""
    rest = found.string[found.end() :]
    is_distinct = is_numbered(found.string) or re.search(r"\.|[A-Za-z]\d\d", found["number"])
    return bool(is_distinct) or rest.startswith((".", ":", ")"))
