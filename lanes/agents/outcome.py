"""Reads the line `OUTCOME: WORD` with which an agent may end its response."""

import re

from lanes.model.agents import AgentOutcome
from lanes.model.fences import ends_in_fence

# Models add emphasis and a remark. Backticks, quotation marks, `>` and a deep indent only quote a line.
_ENDING = re.compile(
    r"(?:^ {0,3}(?:#+ )?|(?P<sentence>^ {0,3}[^\s>].*[.?!])(?<!e\.g\.)(?<!i\.e\.) +)"
    r"[*_]*(?P<label>(?i:outcome))[*_]* ?:[*_ \t]*"
    r"(?P<mark>`?)(?P<word>(?i:question|already[_ -]done|split|gave[_ -]up))(?P=mark)[*_]*"
    r"(?:[*_.! \t]*|(?P<remark>(?:[.,;:] | ?\u2014| [-\u2013] | \(| (?=[A-Z])).*))"
    r"(?P<indented>(?:\r?\n[ \t]+.*)*)\Z",
    re.MULTILINE,
)
_LONGEST_ENDING = 2000


def outcome_named(word: object) -> AgentOutcome | None:
    name = re.sub("[ -]", "_", word.strip().lower()) if isinstance(word, str) else ""
    return AgentOutcome(name) if name in list(AgentOutcome) else None


def split_outcome(response: str) -> tuple[str, AgentOutcome | None]:
    """The response without that line, and the outcome."""
    text = response.rstrip()
    found = _ENDING.search(text, max(0, len(text) - _LONGEST_ENDING))
    if not found or ends_in_fence(text[: found.start()]):
        return response, None
    # "Outcome: Split" and "Outcome: split (two modules)" may well be lines of an ordinary answer.
    is_plain = not (
        found["sentence"] or found["remark"] or found["indented"] or found["word"] in ("Split", "Question")
    )
    if not (is_plain or found["label"].isupper()):
        return response, None
    before = text[: found.start()] + (found["sentence"] or "")
    after = (found["remark"] or "").lstrip(".,;:-\u2013\u2014 ") + found["indented"]
    return f"{before.rstrip()}\n\n{after.strip()}".strip(), outcome_named(found["word"])
