"""Reads the line `OUTCOME: WORD` with which an agent may end its response."""

import re

from lanes.model.agents import AgentOutcome
from lanes.model.fences import ends_in_fence

# Models add emphasis and a short remark. Backticks, quotation marks, `>` and a deep indent only quote a line.
_LINE = re.compile(
    r" {0,3}(?:#+ )?[*_]*(?P<label>outcome)[*_]* ?:[*_ \t]*"
    r"(?P<mark>`?)(?P<word>question|already[_ -]done|split|gave[_ -]up)(?P=mark)[*_.! \t]*"
    r"(?P<remark>(?::|(?<= )[-\u2013\u2014(]|\u2014).*)?",
    re.IGNORECASE,
)


def outcome_named(word: object) -> AgentOutcome | None:
    name = re.sub("[ -]", "_", word.strip().lower()) if isinstance(word, str) else ""
    return AgentOutcome(name) if name in list(AgentOutcome) else None


def split_outcome(response: str) -> tuple[str, AgentOutcome | None]:
    """The response without that line, and the outcome."""
    before, _, last = response.rstrip().rpartition("\n")
    found = _LINE.fullmatch(last)
    # "Outcome: split (two modules)" may well be a line of an ordinary summary.
    if not found or (found["remark"] and not found["label"].isupper()) or ends_in_fence(before):
        return response, None
    remark = (found["remark"] or "").lstrip(":-\u2013\u2014 ")
    return f"{before.rstrip()}\n\n{remark}".strip(), outcome_named(found["word"])
