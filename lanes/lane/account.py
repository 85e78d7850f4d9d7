"""Makes an agent's account fit for a commit: short, wrapped, and nothing that git or a forge acts on."""

import re
import textwrap

from lanes.model.text import without_colours
from lanes.process.log import Mask

_LONGEST = 2000
_MOST_LINES = 40
_WIDTH = 72  # gitlint allows 80, which leaves room for what is added after wrapping.
_MARKUP = r"^ *(#+ |(```|~~~)[\w+-]*$|[-=_* ]{3,}$)"  # a heading's marks, a fence or a rule
# Wrapping can move any word to the start of a line, so these are changed wherever they are.
_ANYWHERE = (
    (r"(?<![A-Za-z0-9])@(?=\w)", "(at)"),
    (r"(?i)([#!]|/(?:issues|pulls?|merge_requests)/)(?=\d)", r"\1 "),
    (r"(?i)\b(GH)-(?=\d)", r"\1 "),
    (r"(?i)\[((?:skip|no)[ _-][^]\n]*|[^][\n]*[ _-]skip)\]", r"(\1)"),
    (r"\*\*\*NO_CI\*\*\*", "NO_CI"),
    (r"(?i)(Lanes-\w+|-by|-checks) ?:", r"\1 -"),
    (r"(?i)\b(breaking[ -]changes?) ?:", r"\1 -"),
    (r"BREAKING[ -]CHANGE", "Incompatible change"),
    (r"(?i)(this) reverts (commit)", r"\1 undoes \2"),
    (r">8(?=[ -]*--)|(?<=--) ?(?:>8|8<)|8<(?=[ -]*--)", " cut"),
)
_AT_THE_START = (
    (r"(?m)^( *[A-Za-z][\w-]*(?:\(.*?\))?!?) ?:(?![/:]) *(?=\S)", r"\1 - "),  # a trailer or a footer
    (r"(?im)^([ *|]*breaking)[ -](change)", r"\1, \2"),
    (r"(?m)^(?=#|--|diff -)", " "),  # git would drop the line, or take the rest for a patch.
)


def add_account(earlier: tuple[str, ...], response: str, mask: Mask, lane: str) -> tuple[str, ...]:
    """Keeps the first account, which describes the task, and the last two, which describe repairs."""
    # Taking out a control character may put a secret together again.
    text = mask.text(_printable(response[: 10 * _LONGEST])).replace(f"{lane}/", "")
    if len(text) > _LONGEST:
        text = text[:_LONGEST].rsplit(None, 1)[0] + " [...]"
    account = _wrapped(text)
    return (*earlier[:1], *earlier[1:][-1:], account) if account and account not in earlier else earlier


def _printable(text: str) -> str:
    lines = without_colours(text).expandtabs(4).splitlines()
    spaced = (re.sub(r"\s", " ", line) for line in lines)
    return "\n".join("".join(filter(str.isprintable, line)) for line in spaced).strip()


def _wrapped(text: str) -> str:
    lines = []
    for line in text.split("\n"):
        line = re.sub(_MARKUP, "", line.rstrip())
        indent, words = " " * min(len(line) - len(line.lstrip()), 12), " ".join(line.split())
        hanging = indent + " " * len(bullet[0] if (bullet := re.match(r"([-*+]|\d{1,2}\.) ", words)) else "")
        wrapper = textwrap.TextWrapper(_WIDTH, indent, hanging, break_on_hyphens=False)
        lines += wrapper.wrap(_replaced(words, _ANYWHERE)) or [""]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = ["[...]"]
    # A long word that was broken may now begin with a mention.
    return re.sub(r"\n{3,}", "\n\n", _replaced("\n".join(lines), (*_ANYWHERE, *_AT_THE_START))).strip("\n")


def _replaced(text: str, rules: tuple[tuple[str, str], ...]) -> str:
    for pattern, harmless in rules:
        text = re.sub(pattern, harmless, text)
    return text
