"""Compares titles and names by their words."""

import re

LONGEST = 600  # Words beyond this many characters are not compared.
# `1.2 `, `3) `, `**#7** `, `T4 ` or `Task 5: `, which changes when a list is reordered.
_LABEL = re.compile(
    r"^\**(?:#\d+|\d+(?:\.\d+)+|\d+[.):]|T-?\d+(?:\.\d+)*|(?:Task|Step) \d+(?:\.\d+)*(?=\**[.:]))"
    r"\**[.:]?\** (?=\S)"
)
_LINK = re.compile(r"\]\([^()\s]*\)")
_PIECE = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)*")
_WORD = re.compile(r"[^\W_](?:[^\s,;:()\[\]`*\"]*[^\W_])?[+#]*|(?<!\S)[<>=!%^|]+(?!\S)")
_PLURAL = re.compile(r"(?=.*[aeiou]).{3,}s")  # `https` is none.
_FILLERS = {"a", "an", "the", "for", "of", "in", "on", "at", "and", "its", "our", "their", "some"}
_SAME_VERBS = {
    verb: verbs[0]
    for verbs in map(str.split, ("add create implement build write introduce", "fix mend repair correct"))
    for verb in verbs
}


def without_label(title: str) -> str:
    return _LABEL.sub("", title)


def plain(name: str) -> str:
    """Without case, markup or punctuation, so that `**T-01**` is `t1`, and a title is its own slug."""
    pieces = _PIECE.findall(_LINK.sub(" ", name[:LONGEST]).casefold())
    return " ".join(piece.lstrip("0") or "0" for piece in pieces)


def stems(title: str) -> list[str]:
    """The words that say what is to be done, in one form each. The `A` of `plan A` is one of them."""
    words = _WORD.findall(_LINK.sub(" ", title[:LONGEST]))
    kept = (
        word.casefold()
        for at, word in enumerate(words)
        if word.lower() not in _FILLERS or (at and word == "A")
    )
    return [_SAME_VERBS.get(word) or (word[:-1] if _PLURAL.fullmatch(word) else word) for word in kept]
