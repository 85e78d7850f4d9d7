"""Finds the remarks in a sentence that may state a dependency, such as `(needs #12)`."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

# The first nearly always mean a dependency, the second often, and the third seldom.
_PLAIN = (
    r"depend(?:s|ent)?[ _-]?(?:up)?on|blocked[ _-](?:by|on|until)|gated (?:by|on)"
    r"|@(?:depends|after)\(|\u26d4\ufe0f?"
    r"|(?:depends|dependenc(?:y|ies)|deps?|blockers?|blocked|prereq(?:uisite)?s?)(?=[*_]{0,2}:|\s#?[A-Z-]{0,9}\d)"
    r"|(?:not|can['\u2019]t|cannot|don['\u2019]t) (?:start|begin) (?:before|until)"
)
_COMMON = r"after|needs|requires|once|follows|builds on|wait(?:s|ing)? (?:for|on)"
_RARE = (
    r"not (?:before|until)|relies on|depending on|pending|need|following|when"
    r"|do(?= (?:task )?\S{1,20} first)"
)
_REVERSE = (
    r"(?:un)?blocks|blocking|before|(?:required|needed) (?:by|for|before)|prerequisite (?:for|of|to)|enables"
)
_LEAD = re.compile(
    rf"(?<![^\W_])(?:(?P<reverse>{_REVERSE})|(?P<plain>{_PLAIN})|{_COMMON}|(?P<rare>{_RARE}))"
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
_NOT_SAID = re.compile(r"`[^`]*`|~~[^~]+~~")
_LOOK_BEHIND = 60


class Certainty(Enum):
    STATED = auto()  # `depends on the schema`, or `after: the schema`
    SET_APART = auto()  # `(after the schema)`
    IN_PASSING = auto()  # `Redirect after login`


class Remark(NamedTuple):
    subject: str  # the words before it in its sentence
    lead: str
    names: str
    certainty: Certainty
    is_reverse: bool = False  # The names wait for the subject.


def remarks_in(text: str) -> Iterator[Remark]:
    # `--after 3` in code is no remark, nor is one that is struck out. The names come from the text itself.
    masked = _NOT_SAID.sub(lambda found: "x" * len(found[0]), text)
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
    """As a checkbox with the text `(Depends on #3)` is, which speaks of the item above it."""
    lead = _LEAD.search(title[:_LOOK_BEHIND])
    return bool(lead and lead["plain"] and not re.search(r"\w", title[: lead.start()]))


def without_remarks(title: str, *, keeps_times: bool = False) -> str:
    """A time, such as `(after signup)`, may say when the feature acts and not when to build it."""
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
