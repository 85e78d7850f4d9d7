"""Finds the items that a person means by a name: an ID, a number, a title, or the heading of a section."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from lanes.board import naming, titles
from lanes.board.formats.checklist.outline import Item, Section
from lanes.board.formats.remarks import without_remarks

Target = Item | Section

ITEM_NOUNS = r"(?:sub-?)?task|step|item|story|issue|ticket|todo"
SECTION_NOUNS = r"phase|milestone|stage|section|sprint|wave|part|group|epic|track"
# `#12`, `1.2`, `T3`, `API-12` or `P0-3`.
NUMBER = (
    r"#?(?:[A-Za-z]{1,8}(?:-[A-Z]{1,8}){0,2}[-_.]?)?\d{1,9}(?:[.-]?[A-Za-z]?\d{1,9}){0,4}[a-z]?(?![^\W_])"
)
_LABEL = re.compile(
    rf"(?:\[P\d?\]|[^\w#]|_){{0,8}}(?:(?P<noun>(?i:{ITEM_NOUNS}|{SECTION_NOUNS})) )?"
    rf"(?P<number>{NUMBER}|[A-Z]\b(?=[.):*\]]| [-\u2013\u2014]))(?P<end>[*_`\]).:]*)"
)
_LABEL_ELSEWHERE = re.compile(
    r"\{#([\w.-]+)\}|(?:\U0001f194|[(\[]id::?)\s*([\w.-]+)|\((#\d+)\)\W{0,3}$|^\W{0,3}\[([\w.-]+)\](?![(\[])",
    re.I,
)
_LIST_NUMBER = re.compile(r"(\d+)[.)]\s*\[$")
_END_OF_HEAD = re.compile(r"\s(?:--?|[\u2013\u2014])\s|\s?[(\[]|[:,;.]\s|(?<=\w)\*\*")
_MOST_CANDIDATES = 50
# How sure a kind of name is. The surest kind that has the name decides.
_ID, _LABELLED, _TITLE, _LISTED, _FORMER, _HEADING, _HEAD = range(7)


class Names:
    """An index of every name that a checklist's items and sections go by."""

    def __init__(self, items: list[Item], sections: list[Section], former: Mapping[str, Item]) -> None:
        """`former` holds the names by which the board has known the items."""
        self._items = items
        self._by_id = {item.entry.task.id: item for item in reversed(items) if item.entry.task.id}
        self._named: dict[str, dict[int, list[Target]]] = defaultdict(dict)
        for item in items:
            task = item.entry.task
            self._add(_ID, task.id, item)
            for kind, name in names_in(item.details.title):
                self._add(kind, name, item)
            self._add(_FORMER, naming.slug(task.title), item)
            start = item.box.mark_at
            if listed := _LIST_NUMBER.search(item.box.document.text[max(0, start - 16) : start]):
                self._add(_LISTED, listed[1], item)
        for name, item in former.items():
            for _, each in names_in(name):
                self._add(_FORMER, each, item)
        for section in sections:
            if section.items:
                for _, name in names_in(section.title):
                    self._add(_HEADING, name, section)

    def _add(self, kind: int, name: str, target: Target) -> None:
        if plain := titles.plain(name):
            same = self._named[plain].setdefault(kind, [])
            if target not in same[-1:]:
                same.append(target)

    def find(self, name: str, near: Section | None) -> Target | None:
        """If several have the name, it means the only one of them in the section `near`, or else none."""
        if item := self._by_id.get(name.strip()):
            return item
        for plain, only in _spellings(titles.plain(name)):
            kinds = self._named.get(plain, {})
            if found := next((kinds[kind] for kind in sorted(kinds) if only in (None, kind)), None):
                if 1 < len(found) <= _MOST_CANDIDATES:
                    found = [each for each in found if _section_around(each) is near]
                return found[0] if len(found) == 1 else None
        return None

    def guess(self, name: str) -> Item | None:
        """The only item whose title has all of these words, as `Add the schema` has those of `the schema`."""
        wanted = set(titles.stems(name))
        fewest = min((self._by_word.get(word, []) for word in wanted), key=len, default=[])
        if len(fewest) > _MOST_CANDIDATES:
            return None
        found = [item for item in fewest if wanted <= self._words[item]]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _words(self) -> dict[Item, set[str]]:
        return {
            item: set(titles.stems(without_remarks(item.details.title[: titles.LONGEST])))
            for item in self._items
        }

    @cached_property
    def _by_word(self) -> dict[str, list[Item]]:
        found = defaultdict(list)
        for item, stems in self._words.items():
            for word in stems:
                found[word].append(item)
        return found


def _section_around(target: Target) -> Section | None:
    return target.section if isinstance(target, Item) else target.parent


def _spellings(plain: str) -> Iterator[tuple[str, int | None]]:
    """Each name to look for, with the only kind that it may be. `Task 3` may be the item labelled `3`."""
    noun, _, rest = plain.partition(" ")
    if re.fullmatch(SECTION_NOUNS, noun):
        yield from ((plain, _HEADING), (plain, None), (rest, _HEADING))
    else:
        yield plain, None
    if re.fullmatch(rf"the|{ITEM_NOUNS}", noun):
        yield rest, None
    rest, _, noun = plain.removeprefix("the ").rpartition(" ")
    if re.fullmatch(rf"(?:{ITEM_NOUNS}|{SECTION_NOUNS})s?", noun):
        yield rest, None


def names_in(title: str) -> Iterator[tuple[int, str]]:
    """Each name that a title gives, with its kind: the title, its label, and its words before any aside."""
    title = title[: titles.LONGEST]
    yield _TITLE, title
    yield _TITLE, (title := without_remarks(title))
    for groups in _LABEL_ELSEWHERE.findall(title):
        yield _LABELLED, "".join(groups)
    label = _LABEL.match(title)
    # The number in `5 verbs are missing` is no label.
    if label and (label["noun"] or label["end"] or not label["number"].isdigit()):
        yield _LABELLED, label["number"]
        yield _LABELLED, f"{label['noun'] or ''} {label['number']}"
        yield _TITLE, (title := title[label.end() :].lstrip(" -\u2013\u2014:*"))
    yield _HEAD, _END_OF_HEAD.split(title.lstrip("[("), maxsplit=1)[0]
