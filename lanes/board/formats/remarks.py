"""Finds the remarks in a sentence that may state a dependency, such as `(needs #12)`.

A remark has a lead, such as `needs`, and then names. How certain it is depends on the lead's words, and on
whether brackets or punctuation set it apart from the rest of the sentence.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from lanes.board.formats.dependency_words import COMMON, PLAIN, RARE, REVERSE

_LEAD = re.compile(
    rf"(?<![^\W_])(?:(?P<reverse>{REVERSE})|(?P<plain>{PLAIN})|{COMMON}|(?P<rare>{RARE}))"
    r"(?:(?<=\()|(?![^\W_]|-\w))(?P<colon>[*_]{0,2} ?:+)?[*_]{0,2}\s*",
    re.I,
)
_NEGATION = re.compile(r"(?:\bno|\bnot|n['\u2019]t|\bno longer|\bnever|\bnothing|\bnon-)[*_ ]*$", re.I)
_BREAK = re.compile(
    r"(?:^|[(\[;,|.\u00b7\u2013\u2014]|\s--?)[\W_]*"
    r"(?:(?:it|this|is|and|but|also|only|must|should|be|do|done|run|runs|come|comes|start|land|hard) )*$",
    re.I,
)
_CLAUSE = re.compile(r"[.;] |^,? ?(?:and|but|while)?\b|, (?:and|but|while) ")
_LAST_NAME = re.compile(r"(?:[,;]|(?<![,;]) and) ")
_END = re.compile(r"[()\[\]|;\u00b7]|\.(?:\s|$)")
_UNTIL_DONE = re.compile(r"[^,;.()]{1,80}? (?:lands|ships|(?:is|are) (?:merged|implemented|in place))\b")
_CODE_OR_STRUCK_OUT = re.compile(r"`[^`]*`|~~[^~]+~~")
_LOOK_BEHIND = 60


class Certainty(Enum):
    STATED = auto()  # `depends on the schema`, or `after: the schema`
    SET_APART = auto()  # `(after the schema)`
    IN_PASSING = auto()  # `Redirect after login`


class Remark(NamedTuple):
    subject: str  # the words before it in its sentence
    lead: str  # such as `depends on `
    names: str  # the text after the lead, not yet split into names
    certainty: Certainty
    is_reverse: bool = False  # The names wait for the subject.


def remarks_in(text: str) -> Iterator[Remark]:
    # `--after 3` in code is no remark, nor is one that is struck out. The names come from the text itself.
    masked = _CODE_OR_STRUCK_OUT.sub(lambda found: "x" * len(found[0]), text)
    leads = [(lead, _certainty(lead)) for lead in _LEAD.finditer(masked)]
    # A title may have the word `after` in it, so such a word does not end the names before it.
    limits, limit = [], len(text)
    for lead, certainty in reversed(leads):
        limits.append(limit)
        if certainty is not Certainty.IN_PASSING or lead["reverse"]:
            limit = lead.start()
    taken = 0
    for (lead, certainty), limit in zip(leads, reversed(limits), strict=True):
        if lead.start() < taken or _NEGATION.search(_before(lead)):
            continue
        end = _end_of_names(lead, certainty, limit)
        subject = _CLAUSE.split(text[max(taken, lead.start() - _LOOK_BEHIND) : lead.start()])[-1]
        if certainty is not Certainty.IN_PASSING:
            taken = end
        elif not lead["reverse"] and (event := _UNTIL_DONE.match(masked, lead.end(), end)):
            certainty, end = Certainty.SET_APART, event.end()
        if names := text[lead.end() : end].strip():
            yield Remark(subject, lead[0], names, certainty, bool(lead["reverse"]))


def is_only_a_remark(title: str) -> bool:
    """Whether a title is like `(Depends on #3)`. Such a checkbox is about the item above it."""
    lead = _LEAD.search(title[:_LOOK_BEHIND])
    return bool(lead and lead["plain"] and not re.search(r"\w", title[: lead.start()]))


def without_remarks(title: str, *, keeps_times: bool = False) -> str:
    """`keeps_times` spares a remark such as `(after signup)`, which may say when the feature acts."""
    for remark in remarks_in(title):
        is_a_time = re.fullmatch(r"(?:after|before|once)\D*", remark.lead + remark.names, re.I)
        if remark.certainty is not Certainty.IN_PASSING and not (keeps_times and is_a_time):
            title = title.replace(remark.lead + remark.names, "") or title
    return title


def _before(lead: re.Match[str]) -> str:
    return lead.string[max(0, lead.start() - _LOOK_BEHIND) : lead.start()]


def _is_set_apart(lead: re.Match[str]) -> bool:
    return bool(_BREAK.search(_before(lead) if lead.start() <= _LOOK_BEHIND else f"x{_before(lead)}"))


def _certainty(lead: re.Match[str]) -> Certainty:
    if lead["plain"]:
        return Certainty.STATED
    if lead["rare"] or not _is_set_apart(lead):
        return Certainty.IN_PASSING
    return Certainty.STATED if lead["colon"] else Certainty.SET_APART


def _end_of_names(lead: re.Match[str], certainty: Certainty, limit: int) -> int:
    """The end of the sentence, or of the brackets that the remark is in, or the start of the next remark."""
    text, start, depth = lead.string, lead.end(), 0
    reach = min(limit, start + 200) if certainty is Certainty.IN_PASSING else limit
    for found in _END.finditer(text, start, reach):
        depth += (found[0] in "([") - (found[0] in ")]")
        ends_here = found[0] not in ")]" and (found[0] != ";" or certainty is not Certainty.STATED)
        if depth < 0 or (depth == 0 and ends_here):
            return found.start()
    # The words before the next remark may be its subject: `2 depends on 1, and 3 depends on 2`.
    following = _LEAD.match(text, reach) if reach == limit else None
    if following and not _is_set_apart(following):
        return max((found.start() for found in _LAST_NAME.finditer(text, start, reach)), default=reach)
    return reach
