"""Finds the remarks in a sentence that may state a dependency, such as `(needs #12)`."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

# These nearly always mean a dependency, and those of the next two kinds only sometimes.
_PLAIN = (
    r"depend(?:s|ent)?[ _-]?(?:up)?on|blocked[ _-](?:by|on|until)|gated (?:by|on)|\u26d4\ufe0f?"
    r"|(?:depends|dependenc(?:y|ies)|deps?|blockers?|blocked|prereq(?:uisite)?s?)(?=[*_]{0,2}:|\s#?[A-Z-]{0,9}\d)"
)
_COMMON = r"after|needs|requires|once|follows|builds on|wait(?:s|ing)? (?:for|on)"
_REVERSE = (
    r"(?:un)?blocks|blocking|before|(?:required|needed) (?:by|for|before)|prerequisite (?:for|of|to)|enables"
)
_LEAD = re.compile(
    rf"(?<![^\W_])(?:(?P<reverse>{_REVERSE})|(?P<plain>{_PLAIN})|{_COMMON})"
    r"(?![^\W_]|-\w)(?P<colon>[*_]{0,2} ?:+)?[*_]{0,2}\s*",
    re.I,
)
_NEGATION = re.compile(r"(?:\bno|\bnot|n['\u2019]t|\bno longer|\bnever|\bnothing|\bnon-)[*_ ]*$", re.I)
_BREAK = re.compile(
    r"(?:^|[(\[;,|.\u00b7\u2013\u2014]|\s--?)[\W_]*"
    r"(?:(?:it|this|is|and|but|also|only|must|should|be|do|done|run|runs|come|comes|start|land|hard) )*$",
    re.I,
)
_END = re.compile(r"[()\[\]|\u00b7]|\.(?:\s|$)")
_UNTIL_DONE = re.compile(r"[^,;.()]{1,80}? (?:lands|ships|(?:is|are) (?:merged|implemented|in place))\b")
_CODE = re.compile(r"`[^`]*`")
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
    # Code is blanked out, since `--after 3` is no remark. The names are taken from the text itself.
    masked = _CODE.sub(lambda found: "x" * len(found[0]), text)
    leads = list(_LEAD.finditer(masked))
    behind = [masked[max(0, lead.start() - _LOOK_BEHIND) : lead.start()] for lead in leads]
    certainties = [
        Certainty.STATED
        if lead["plain"] or (lead["colon"] and _is_set_apart(lead, before))
        else Certainty.SET_APART
        if _is_set_apart(lead, before)
        else Certainty.IN_PASSING
        for lead, before in zip(leads, behind, strict=True)
    ]
    # A title may have the word `after` in it, so such a word does not end the names before it.
    limits, limit = [], len(text)
    for at in reversed(range(len(leads))):
        limits.append(limit)
        if certainties[at] is not Certainty.IN_PASSING or leads[at]["reverse"]:
            limit = leads[at].start()
    taken = 0
    for lead, before, certainty, limit in zip(leads, behind, certainties, reversed(limits), strict=True):
        if lead.start() < taken or _NEGATION.search(before):
            continue
        if certainty is Certainty.IN_PASSING:
            limit = min(limit, lead.end() + 200)
            if not lead["reverse"] and (event := _UNTIL_DONE.match(masked, lead.end(), limit)):
                certainty, limit = Certainty.SET_APART, event.end()
        end = _end_of_names(masked, lead.end(), limit)
        if certainty is not Certainty.STATED and (semicolon := masked.find(";", lead.end(), end)) >= 0:
            end = semicolon
        taken = taken if certainty is Certainty.IN_PASSING else end
        subject = text[lead.start() - len(before) : lead.start()].rpartition(". ")[2]
        if names := text[lead.end() : end].strip():
            yield Remark(subject, lead[0], names, certainty, bool(lead["reverse"]))


def is_only_a_remark(title: str) -> bool:
    """As a checkbox with the text `(Depends on #3)` is, which speaks of the item above it."""
    lead = _LEAD.search(title[:_LOOK_BEHIND])
    return bool(lead and lead["plain"] and not re.search(r"\w", title[: lead.start()]))


def without_remarks(title: str) -> str:
    for remark in remarks_in(title):
        if remark.certainty is not Certainty.IN_PASSING and re.search(r"\w", remark.subject):
            title = title.replace(remark.lead + remark.names, "")
    return title


def _is_set_apart(lead: re.Match[str], before: str) -> bool:
    return bool(_BREAK.search(before if lead.start() <= _LOOK_BEHIND else f"x{before}"))


def _end_of_names(text: str, start: int, limit: int) -> int:
    """The end of the sentence, or of the brackets that the remark is in."""
    depth = 0
    for found in _END.finditer(text, start, limit):
        depth += (found[0] in "([") - (found[0] in ")]")
        if depth < 0 or (depth == 0 and found[0] not in ")]"):
            return found.start()
    return limit
