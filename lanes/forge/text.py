"""Makes an agent's or a task's text inert on a forge.

Escapes and code fences are not enough: a title is not Markdown, and a squash copies the body into a commit's
message. So an invisible word joiner splits each thing that a forge or a bot would act on, in code too.
"""

import re

from lanes.model.text import one_line, printable

_JOINER = "\u2060"
_SPLIT_AFTER = re.compile(
    r"""
    @(?=\S) | \#(?=[^\s\#]) | !(?=[\d\[]) | GH(?=\\?-\d)            # mentions, references and images
    | :(?=\\?/) | www(?=\\?\.) | /(?:issues|pulls?)(?=\\?/\d)       # addresses
    | <(?=[a-z/!?]) | &(?=\#|\w+;)                                  # HTML, and entities that spell the rest
    | \](?=[(:]) | \[(?=\[)                                         # links, their definitions and wiki links
    | \[(?=(?:skip|ci|no|actions)[ -]\w+\]) | skip(?=-checks:)      # what turns CI off
    | lanes(?=:|-\w+:)                                              # the markers and trailers of lanes
    | (?:```|~~~)[ \t]*(?=mermaid|geojson|topojson|stl)             # blocks that are drawn
    | ^[ \t>]*(?=/)                                                 # commands to bots
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_MEANS_MORE_AT_THE_START = re.compile(r"[^\w\u2060]|_|\d+[.)]|(wip|draft)\b", re.IGNORECASE)


def as_text(text: str, limit: int) -> str:
    """A quotation of at most `limit` characters, in which plain Markdown works. A blank line must follow."""
    lines = _inert(printable(text.strip()[: limit + 1])).split("\n")
    return _cut("\n".join(f"> {line}".rstrip() for line in lines), limit) if text.strip() else ""


def as_line(text: str, limit: int) -> str:
    """At most `limit` characters. A bar would end a table's cell, and a title would show its escape."""
    line = _inert(one_line(text, limit + 1)).replace("|", "\N{DIVIDES}")
    return _cut(_JOINER + line if _MEANS_MORE_AT_THE_START.match(line) else line, limit)


def _inert(text: str) -> str:
    return _SPLIT_AFTER.sub(rf"\g<0>{_JOINER}", text.encode(errors="replace").decode())


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"
