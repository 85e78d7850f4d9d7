"""Ralph: a `prd.json` of user stories."""

import math

from lanes.board.formats import fields, jsonlist, jsontext, words
from lanes.board.formats.reading import Document, Reading

_NAMES = fields.only("id", "title", "body", "blocked_by", "tags", status=("passes", "status", "completed"))


def stories_name(top: object) -> str | None:
    pairs = top.items() if isinstance(top, dict) else ()
    return next(
        (name for name, value in pairs if words.fold(name) == "userstories" and isinstance(value, list)), None
    )


def read(document: Document) -> Reading:
    top = jsontext.whole(document)
    if (name := stories_name(top)) is None:
        raise document.error("", "a Ralph file has a list named userStories")
    document.limit_tasks(len(top[name]))
    reading = Reading(document)
    ranked, states_blockers = [], False
    for index, story in enumerate(top[name]):
        located = jsonlist.Located(f"story {index + 1}", 0, (name, index), story)
        record = fields.Record.of(reading, located.place, story, _NAMES)
        word = str(next(iter(record.take("priority")), ""))
        priority = words.priority(word)
        if entry := record.entry(priority=2 if priority is None else priority):
            if isinstance(story, dict):
                entry.ticks.append(jsonlist.tick(document, located, record.name_of("status") or "passes"))
            ranked.append((_rank(word, priority), index, reading.add(entry)))
            states_blockers |= record.name_of("blocked_by") is not None
    if not states_blockers:
        reading.order = (
            "It names no blockers, so the stories run one at a time, by priority and then file order."
        )
        for step, (_, _, entry) in enumerate(sorted(ranked, key=lambda each: each[:2])):
            entry.step = step
    return reading


def _rank(word: str, priority: int | None) -> float:
    """Ralph's priorities have no upper bound."""
    try:
        return float(word)
    except ValueError:
        return math.inf if priority is None else priority
