"""Finds the fenced code blocks in an agent's answer."""

import re

# Any indent is allowed, because answers put blocks inside lists.
_FENCE = re.compile(r"([ \t]*)(`{3,}(?=[^`]*$)|~{3,})(.*)")


def last_fence(text: str, language: str | None) -> str | None:
    """The content of the last closed block in that language (None: in any), or None if there is none."""
    return _scan(text, language)[0]


def ends_in_fence(text: str) -> bool:
    return _scan(text, None)[1]


def _scan(text: str, language: str | None) -> tuple[str | None, bool]:
    if "```" not in text and "~~~" not in text:  # A long answer has many lines to match.
        return None, False
    found = None
    opening: re.Match[str] | None = None
    content: list[str] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        fence = _FENCE.match(line)
        if opening is None:
            opening, content = fence, []
        elif fence and fence[2].startswith(opening[2]) and not fence[3].strip():
            if language is None or opening[3].lower().split()[:1] == [language.lower()]:
                found = "\n".join(content)
            opening = None
        else:
            content.append(line.removeprefix(opening[1]))
    return found, opening is not None


def answer_in(text: str, language: str) -> str:
    """The block that was asked for, or else any block, or else the whole text."""
    return last_fence(text, language) or last_fence(text, None) or text
