"""Gives a checklist's tasks the blockers that its writer states, and warns of a remark that stays unclear.

A remark in an item is about that item, and one in or under a heading is about the whole section. A sentence
such as `Task 3 depends on Task 1` names its own subject. A common word such as `after` counts in the middle
of a sentence only if an ID or a whole title follows it.

Each remark is read in three steps. Its subjects are found, which are the items that wait. Its names are
resolved: by position, as in `the previous task`, then exactly, and last by a part of a title. Then the
pair is recorded. Only when all are read do the pairs become the tasks' blockers.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from msgspec.structs import replace

from lanes.board import titles
from lanes.board.formats.checklist.names import NUMBER, Names, Target, names_in
from lanes.board.formats.checklist.outline import Item, Outline, Prose, Section, enclosing
from lanes.board.formats.checklist.references import PADDING, is_numbered, read_references
from lanes.board.formats.reading import Reading
from lanes.board.formats.remarks import Certainty, Remark, is_only_a_remark, remarks_in
from lanes.model.tasks import FINISHED
from lanes.model.text import one_line

_UNCLEAR = "These look like dependencies, but are not understood; `- depends on: ID or title` would be"
_PREVIOUS = re.compile(
    r"(?:the )?(?:(?:previous|preceding|prior)(?: \w*[^\Ws])?|(?:item|task|one) above)", re.I
)
_ALL_ABOVE = re.compile(
    r"(?:the |everything )?(?:\w+s )?(?:above|else|(?:above|previous|prior|other) \w+s)|everything", re.I
)
_NO_SUBJECT = re.compile(r"[\W\d_]*(?:this(?: \w+)?|it)?[\W_]*", re.I)
_VERB = re.compile(
    r"(?:(?:^| )(?:is|are|must|should|can|only|be|come|comes|run|runs|start|done|both|all))*\W*$", re.I
)
_ON_ORDER = re.compile(r"(?<![^\W_])(?:dependenc|prerequisites|critical path)", re.I)
# A chain of arrows, the header of a table of dependencies, or a rule in prose.
_UNREAD_FORM = re.compile(
    rf"(?:\d|(?<!\w){NUMBER})[*`)\]]* ?(?:\u2192|\u2190|--?>|<-) ?[*`(\[]*(?:\w+ )?{NUMBER}"
    r"|^\|(?:[^|]*\|){0,20}? *\**(?:depends(?: on)?|dependenc\w+|deps|blocked by|blocks|prereq\w*)\** *\|"
    r"|\bmust (?:be )?(?:complete|done|finish|land|come|merge).{0,80}\b(?:before|first)\b|\bcomes? first\b"
    rf"|\bdo {NUMBER}.{{0,40}}\bfirst\b|(?:\bnot|n't) (?:begin|start)\b.{{0,40}}\buntil\b",
    re.I,
)


class Dependencies:
    def __init__(
        self, reading: Reading, items: list[Item], outline: Outline, known: Mapping[str, str | None]
    ) -> None:
        """`known` has the key for each name that the board has had for a task. None is one that is gone."""
        self._reading, self._items, self._outline, self._known = reading, items, outline, known
        self._position = {item: at for at, item in enumerate(items)}
        self._stated: list[tuple[list[Item], list[Item]]] = []  # those that wait, and for what
        self._outermost = sum(item.parent is None for item in items)
        self._count = 0

    def link(self) -> None:
        for item in self._items:
            self._read_item(item)
        for section in self._outline.sections:
            if section.items:
                for remark in remarks_in(section.title):
                    self._read(remark, section.items, section.line, section.parent)
        self._read_all_prose()
        self._set_blockers()

    def _read_item(self, item: Item) -> None:
        details = item.details
        for value in details.blockers:
            self._read_in_item(Remark("", "depends on ", value, Certainty.STATED), item, [])
        for remark in remarks_in(details.title):
            subjects = [item.parent] if item.parent and is_only_a_remark(details.title) else []
            self._read_in_item(remark, item, subjects)
        for paragraph in details.paragraphs:
            for remark in remarks_in(paragraph):
                self._read_in_item(remark, item, self._subjects(remark, item.section))

    def _read_all_prose(self) -> None:
        """Reads the text between the items. A section such as `Dependencies` with no remark is warned of."""
        unread = {each for each in self._outline.sections if not each.items and _ON_ORDER.search(each.title)}
        for prose in self._outline.prose:
            if self._read_prose(prose):
                unread.difference_update(enclosing(prose.section))
        for section in self._outline.sections:
            if section in unread and self._any_is_open:
                self._warn(section.line, section.title)

    def _set_blockers(self) -> None:
        keys: dict[Item, list[str]] = defaultdict(list)
        for waiting, blockers in self._stated:
            # A section that names itself, or a range that includes its own item, does not wait for itself.
            own = set(waiting)
            others = [each for each in blockers if own.isdisjoint(_with_ancestors(each))]
            for item in waiting:
                family = _with_ancestors(item)
                keys[item] += (each.entry.key for each in others if each not in family)
        for item, found in keys.items():
            task = item.entry.task
            item.entry.task = replace(task, blocked_by=tuple(dict.fromkeys((*task.blocked_by, *found))))

    @cached_property
    def _names(self) -> Names:
        by_key = {item.entry.key: item for item in self._items}
        former = {name: by_key[key] for name, key in self._known.items() if key in by_key}
        return Names(self._items, self._outline.sections, former)

    @cached_property
    def _finished_and_gone(self) -> set[str]:
        gone = (name for name, key in self._known.items() if key is None)
        return {titles.plain(each) for name in gone for _, each in names_in(name)}

    @cached_property
    def _any_is_open(self) -> bool:
        return any(map(_is_open, self._items))

    def _read_in_item(self, remark: Remark, item: Item, others: list[Item]) -> None:
        """`others` are the remark's subjects, if it is not about the item that it stands in."""
        if others and re.fullmatch(r"this(?: \w+)?|it", remark.names):  # `T5 depends on this`
            self._add(*([item], others) if remark.is_reverse else (others, [item]))
        else:
            self._read(remark, others or [item], item.box.line, item.section)

    def _read_prose(self, prose: Prose) -> bool:
        """Returns whether it has a remark, which has then been read or warned of."""
        line, text, section, item = prose
        if has_remark := bool(self._any_is_open and _UNREAD_FORM.search(text[:1000])):
            self._warn(line, text)
        for remark in remarks_in(text):
            subjects = self._subjects(remark, section)
            if not subjects and _NO_SUBJECT.fullmatch(_VERB.sub("", remark.subject)):
                subjects = [item] if item else self._items_of_section(section)
            if subjects:
                self._read(remark, subjects, line, section)
            elif self._any_is_open and self._is_about_items(remark, section):
                self._warn(line, f"{remark.subject}{remark.lead}{remark.names}")
            else:
                continue
            has_remark = True
        return has_remark

    def _items_of_section(self, section: Section | None) -> list[Item]:
        """The items that a section's prose is about. Under the file's title, it is about the project."""
        is_title = section and section.level == 1 and len(section.items) == self._outermost
        return section.items if section and not is_title else []

    def _is_about_items(self, remark: Remark, near: Section | None) -> bool:
        """Whether a remark with no known subject still looks like a dependency, and is worth a warning."""
        if is_numbered(remark.names) or (remark.lead.strip("*_ ").endswith(":") and _is_stated(remark)):
            read = read_references(remark.names, self._names, near)
            return bool(read.found or read.unknown)
        return _is_stated(remark) and bool(read_references(remark.names, self._names, near).found)

    def _subjects(self, remark: Remark, near: Section | None) -> list[Item]:
        """The items that the words before the remark name, if they name nothing else."""
        words = _VERB.sub("", remark.subject.lstrip("-*+> "))
        read = read_references(words, self._names, near)
        return [] if read.unknown else [item for span in read.found for item in self._expand(*span)]

    def _read(self, remark: Remark, subjects: list[Item], line: int, near: Section | None) -> None:
        named = self._by_position(remark, subjects[0])
        if named is None:
            if remark.certainty is Certainty.IN_PASSING and not self._names_an_item(remark.names, near):
                return
            read = read_references(remark.names, self._names, near)
            named = [item for span in read.found for item in self._expand(*span)]
            if self._may_be_coincidence(remark, named, subjects[0]):
                named, read.unknown = [], [remark.names]
            named += self._guess(remark, read.unknown, subjects, line)
        self._add(*(named, subjects) if remark.is_reverse else (subjects, named))

    def _may_be_coincidence(self, remark: Remark, named: list[Item], item: Item) -> bool:
        """Words that happen to be a later item's title, as in `needs tests`, must not reorder a file."""
        if _is_stated(remark) or remark.is_reverse or re.search(r"[\d\"`\u201c]", remark.names):
            return False
        is_vague = remark.certainty is Certainty.IN_PASSING or re.fullmatch(r"[a-z]+\.?", remark.names)
        later = (each for each in named if self._position[each] > self._position[item])
        return bool(is_vague) and any(each.entry.task.id != remark.names for each in later)

    def _by_position(self, remark: Remark, item: Item) -> list[Item] | None:
        """What `the previous task` or `all of the above` means, if the remark says such a thing."""
        if remark.is_reverse or remark.certainty is Certainty.IN_PASSING:
            return None
        name = PADDING.sub("", remark.names[:100].partition(",")[0].strip("*_. "))
        if _ALL_ABOVE.fullmatch(name):
            return self._items[: self._position[item]]
        return self._previous[item] if _PREVIOUS.fullmatch(name) else None

    def _guess(self, remark: Remark, unknown: list[str], subjects: list[Item], line: int) -> list[Item]:
        """Takes each name for a part of a title where that is safe, and warns of the others."""
        guesses, unclear = {}, []
        # In `After a click, the list is redrawn`, the later parts are no names.
        may_guess = not remark.is_reverse and (_is_stated(remark) or len(unknown) == 1)
        for name in unknown:
            if titles.plain(name) in self._finished_and_gone:
                continue
            if is_numbered(name):
                unclear.append(name)
            elif _is_stated(remark) or (remark.certainty is Certainty.SET_APART and not remark.is_reverse):
                guess = self._names.guess(name) if may_guess else None
                # A guess never overrules the file's order.
                if guess and self._position[guess] < self._position[subjects[0]]:
                    guesses[name] = guess
                else:
                    unclear.append(name)
        if unknown and any(map(_is_open, subjects)):
            for name, guess in guesses.items():
                meant = f'"{one_line(name, 30)}" on line {line} is line {guess.box.line}'
                self._reading.warn("These dependencies were matched by a part of a title", meant)
            if unclear:
                self._warn(line, remark.lead + ", ".join(unclear))
        return list(guesses.values())

    def _names_an_item(self, text: str, near: Section | None) -> bool:
        if is_numbered(text):
            return True
        # One plain word or number is too little: `after login` or `after 3` may be about anything.
        is_distinct = len(titles.stems(text)) > 1 or re.match(
            r"\W*(?:[A-Za-z]+-?\d|\d+\.\d|[\"`\u201c])", text
        )
        return bool(is_distinct and read_references(text, self._names, near).found)

    @cached_property
    def _previous(self) -> dict[Item, list[Item]]:
        """The item above each, among those with the same parent."""
        last: dict[Item | None, list[Item]] = {}
        before = {}
        for item in self._items:
            before[item], last[item.parent] = last.get(item.parent, []), [item]
        return before

    def _expand(self, first: Target, last: Target) -> list[Item]:
        """The items of a range, without those that are nested deeper than its ends."""
        if first is last:
            return [first] if isinstance(first, Item) else first.items
        start = self._position[first if isinstance(first, Item) else first.items[0]]
        end = self._position[last if isinstance(last, Item) else last.items[-1]]
        self._limit(abs(end - start))
        between = self._items[min(start, end) : max(start, end) + 1]
        depth = max(each.box.indent for each in (between[0], between[-1]))
        return [item for item in between if item.box.indent <= depth]

    def _add(self, waiting: list[Item], blockers: list[Item]) -> None:
        self._limit(len(waiting) * len(blockers))
        self._stated.append((waiting, blockers))

    def _limit(self, more: int) -> None:
        self._count += more
        self._reading.document.limit_blockers(self._count)

    def _warn(self, line: int, text: str) -> None:
        self._reading.warn(_UNCLEAR, f"line {line} ({one_line(text.replace('*', ''), 60)})")


def _is_open(item: Item) -> bool:
    return item.entry.task.status not in FINISHED


def _is_stated(remark: Remark) -> bool:
    return remark.certainty is Certainty.STATED


def _with_ancestors(item: Item | None) -> list[Item]:
    return [item, *_with_ancestors(item.parent)] if item else []
