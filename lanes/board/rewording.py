"""Tells a line that was reworded from a line that took the place of another.

A wrong match is worse than none, since a new task would pass for a done one and never run. `Test login` and
`Test logout` are nearly the same text, so no measure of likeness can decide. A match is clear only if the
words are the same but for slips, or if words were only added or removed, and they change neither the kind of
work nor the thing that it is about. An unfinished task runs whatever it is matched with, so a few of its
words may also be replaced. Each side must have one best match.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from lanes.board import titles
from lanes.board.formats.remarks import without_remarks
from lanes.model.tasks import Status, Task

_OTHER_WORK = frozenset(
    titles.stems(
        "tests testing docs document documentation review benchmark fix refactor remove delete drop disable "
        "revert undo not don't no never without again more part"
    )
)
_DIRECTED = frozenset(titles.stems("to from into with before after than by over"))
_AFTERTHOUGHT = re.compile(r"[,:;.]\s|\s(?:[(\[]|--?\s|[\u2013\u2014])")
_PREPOSITION = re.compile(r" (?:for|to|of|in|on|from|into|with|using|via|by|and|so|that) ", re.I)
_TICKET = re.compile(r"\((?:\w+ )?#\d+\)")
_COMMON = 50  # A word that more titles have does not help to find one.
_COMPARED = 5


class Likeness(IntEnum):
    NONE = 0
    RELATED = 1  # It is other work on the same thing.
    MOSTLY = 2  # A few words were replaced.
    EXTENDED = 3  # Words were only added, or only removed.
    SAME = 4


class _Title(NamedTuple):
    words: list[str]
    head: list[str]  # those before an afterthought, such as a remark in brackets
    opening: list[str]  # those before the first preposition too, which end with what the task is about


def reworded(
    old: Sequence[Task], new: Sequence[Task], unfinished: Container[str]
) -> Iterator[tuple[int, int, bool]]:
    """The positions of each pair that is alike, and whether it is clearly one task."""
    before, after = list(map(_title, old)), list(map(_title, new))
    scores = {
        (was, now): likeness
        for was, now in _candidates(before, after)
        if (likeness := _likeness(before[was], after[now]))
    }
    best: dict[tuple[str, int], list[Likeness]] = defaultdict(list)
    for (was, now), likeness in scores.items():
        best["old", was].append(likeness)
        best["new", now].append(likeness)
    top = {side: sorted(found, reverse=True)[:2] for side, found in best.items()}
    for (was, now), likeness in scores.items():
        sides = top["old", was], top["new", now]
        if any(found[0] > likeness for found in sides):
            continue
        if old[was].id in unfinished:
            needed = Likeness.MOSTLY
        else:  # An open box in the place of a ticked one is more likely new work.
            reopened = old[was].status is Status.DONE and new[now].status is not Status.DONE
            needed = Likeness.SAME if reopened else Likeness.EXTENDED
        yield was, now, likeness >= needed and all(found[1:] != [likeness] for found in sides)


def _title(task: Task) -> _Title:
    text = titles.without_label(" ".join(task.label[: titles.LONGEST].split()))
    text = _TICKET.sub("", without_remarks(text, keeps_times=True))
    head = _AFTERTHOUGHT.split(text, maxsplit=1)[0]
    return _Title(*map(titles.stems, (text, head, _PREPOSITION.split(head, maxsplit=1)[0])))


def _candidates(before: list[_Title], after: list[_Title]) -> Iterator[tuple[int, int]]:
    """Pairs that share the most words. Comparing every pair would not do for a large file."""
    having = defaultdict(list)
    for at, title in enumerate(before):
        for word in set(title.words):
            having[word].append(at)
    for now, title in enumerate(after):
        found = (having.get(word, []) for word in dict.fromkeys(title.words))
        shared = Counter(was for each in found if len(each) <= _COMMON for was in each)
        if len(before) <= _COMPARED:
            yield from ((was, now) for was in range(len(before)))
        else:
            yield from ((was, now) for was, _ in shared.most_common(_COMPARED))


def _likeness(one: _Title, other: _Title) -> Likeness:
    short, long = sorted((one, other), key=lambda title: len(title.words))
    if not short.words:
        return Likeness.NONE
    is_directed = not _DIRECTED.isdisjoint(long.words)
    if not is_directed and sorted(short.words) == sorted(long.words):
        return Likeness.SAME
    rest = iter(long.words)  # Each search goes on from the last, so the words must come in the same order.
    if all(any(_is_same(word, each) for each in rest) for word in short.words):
        if len(short.words) == len(long.words):
            return Likeness.SAME
        extra = {word for word in long.words if not any(_is_same(word, each) for each in short.words)}
        is_enough = len(short.words) >= max(2, len(long.words) / 2) or short.words == long.head
        if is_enough and not _changes_the_work(extra):
            return Likeness.EXTENDED if _is_about_the_same(short, long) else Likeness.MOSTLY
        return Likeness.RELATED if len(short.words) > 1 else Likeness.NONE
    changed = set(short.words) ^ set(long.words)
    is_mostly = len(changed) <= 0.3 * (len(short.words) + len(long.words))
    return Likeness.MOSTLY if is_mostly and not _changes_the_work(changed) else Likeness.NONE


def _is_about_the_same(short: _Title, long: _Title) -> bool:
    """`Add search` is not `Add search filters`, nor `Add the page` `Add a button to the page`."""
    candidates = long.opening if len(short.words) > 2 else long.opening[-1:]
    return any(_is_same(thing, word) for thing in short.opening[-1:] for word in candidates)


def _changes_the_work(words: set[str]) -> bool:
    return any(word in _OTHER_WORK or re.fullmatch(r"v?[\d.]+", word) for word in words)


def _is_same(one: str, other: str) -> bool:
    """Whether two words differ by one slip at most: a swap, a missing letter or, if long, a wrong one."""
    if one == other or one[0] != other[0] or not (one + other).isalpha():
        return one == other
    short, long = sorted((one, other), key=len)
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if len(short) < len(long):
        return len(short) > 3 and at < len(short) and short[at:] == long[at + 1 :]
    swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return swapped or (len(short) > 6 and short[at + 1 :] == long[at + 1 :])
