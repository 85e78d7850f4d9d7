"""Tells which items of a checklist are not for an agent now: those for a person, and those for later."""

import re

from lanes.board.formats.checklist.outline import Section, enclosing

_BY_HAND = (
    r"(?:(?:do )?manual(?:ly)?|(?:do )?by hand|(?:needs |requires )?(?:an? )?human|hitl)"
    r"(?:[ -](?:only|steps?|tasks?|test(?:s|ing)?|checks?|qa|verification|review|action|required))*"
)
_LATER = r"(?:some ?day(?:/maybe)?|later|deferred|postponed|icebox|backlog|on hold)"
_MARK = rf"(?:{_BY_HAND}|{_LATER})"
# A mark stands apart from the sentence, unlike the word in `Write the manual` or `Add a (manual) mode`.
_IN_TITLE = re.compile(
    rf"(?<![\w\]])\[\W{{0,3}}{_MARK}\W{{0,3}}\](?![(\[])"
    rf"|\(\W{{0,3}}{_MARK}[*_]{{0,2}}(?:[:;]|, \w+ \w|\s[-\u2013\u2014]\s|\)(?![*_]{{0,2}} (?-i:[a-z])))"
    rf"|^[\W\d_]{{0,12}}{_MARK}(?:[*_]{{0,2}}[:)]|\*\*|\s[-\u2013\u2014]\s)"
    rf"|\s\*\*{_MARK}\*\*$|(?:^|\s)[#@]{_MARK}(?![\w/-])"
    rf"|\s(?:--?|[\u2013\u2014])\s[*_]{{0,2}}{_MARK}\W{{0,3}}$",
    re.I,
)
_SUB_BULLET = re.compile(
    rf"(?:(?:\*\*|[(\[#@])\W{{0,3}}{_MARK}\W{{0,5}}$|[(\[]{_MARK}[)\]]|{_MARK}\W{{1,5}}(?:yes|true)\b"
    rf"|\W{{0,3}}(?:type|mode|owner|status)\W{{1,5}}{_MARK}\W{{0,5}}$)",
    re.I,
)
_QUOTED = re.compile(r'`[^`]*`|"[^"]*"')
_IS_MARK = re.compile(_MARK, re.I)
_HEADING = re.compile(
    r"(?:(?:for|maybe|possible|potential|other|more|product) )*"
    rf"(?:{_MARK}|maybe|future|ideas|wish ?list|nice to haves?|parking lot|parked|out of scope|not now"
    r"|not planned|won t do|stretch goals|non goals)"
    r"(?: (?:and|or|for|the|maybe|later|someday|future|ideas|work|plans|tasks|items|features|enhancements"
    r"|improvements|considerations))*"
)


def is_marked(title: str, sub_bullets: list[str]) -> bool:
    return bool(
        _IN_TITLE.search(_QUOTED.sub("x", title))
        or any(map(_SUB_BULLET.match, sub_bullets))
        # Among other bullets, the bare word may be one choice of several.
        or (len(sub_bullets) == 1 and re.fullmatch(_BY_HAND, sub_bullets[0], re.I))
    )


def is_mark(label: str) -> bool:
    """Whether a tag or an agent's name is a word such as `manual` or `later`."""
    return bool(_IS_MARK.fullmatch(label))


def deferred_sections(sections: list[Section]) -> set[Section]:
    """The sections under a heading such as `Someday`. The file's title, even `Backlog`, defers nothing."""
    top = [section for section in sections if section.level == 1]
    title = top[0] if len(top) == 1 and top[0] is sections[0] else None
    named = {section for section in sections if section is not title and _is_deferring(section.title)}
    return {section for section in sections if not named.isdisjoint(enclosing(section))}


def _is_deferring(heading: str) -> bool:
    """Whether the heading, or a part of it such as that after `Phase 4:`, is nothing but such words."""
    parts = re.split(r"[:()\[\],/&\u2013\u2014]|\s-\s", heading[:200].casefold())
    return any(_HEADING.fullmatch(" ".join(re.findall(r"[^\W\d_]+", part))) for part in parts)
