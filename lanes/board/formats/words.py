"""The words that trackers use for a status or a priority."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from lanes.model.tasks import Status

_STATUS_WORDS = {
    Status.TODO: "todo open opened new pending ready notstarted unstarted planned reopened blocked next "
    "selectedfordevelopment [] ☐ false no 0 inprogress doing started active wip review inreview hooked",
    Status.BACKLOG: "backlog triage deferred draft later someday icebox onhold pinned",
    Status.DONE: "done closed complete completed finished resolved fixed shipped merged true yes "
    "x 1 ✓ ✔ ✅ ☑",
    Status.CANCELLED: "cancelled canceled wontdo wontfix notplanned duplicate skipped rejected dropped "
    "archive archived obsolete",
    Status.PARKED: "parked",
}
# What Jira calls its own statuses in Spanish, Portuguese, French and German.
_TRANSLATED = {
    Status.TODO: "porhacer tareasporhacer encurso itenspendentes tarefaspendentes afazer emandamento "
    "afaire encours zuerledigen offen inarbeit",
    Status.DONE: "listo finalizada itensconcluidos concluido termine terminee fertig erledigt",
}
_PRIORITY_WORDS = (
    "0 p0 highest urgent critical blocker",
    "1 p1 high major",
    "2 p2 medium normal none no",
    "3 p3 low minor",
    "4 p4 lowest trivial",
)
_STATUSES = {
    word: status for status, words in (*_STATUS_WORDS.items(), *_TRANSLATED.items()) for word in words.split()
}
_PRIORITIES = {word: rank for rank, words in enumerate(_PRIORITY_WORDS) for word in words.split()}


@lru_cache(maxsize=4096)
def fold(word: str) -> str:
    """Without case, accents, spaces or punctuation, so that `Blocked by:` is `blocked_by`."""
    plain = unicodedata.normalize("NFKD", word).casefold()
    return re.sub(r"[\s_'\u2019()\u0300-\u036f\ufe0f]|(?<=\w)-", "", plain).rstrip(".:") or plain.strip()


def status(word: str) -> Status | None:
    """Work that is in progress elsewhere is still to do here."""
    plain = fold(word)
    # Boards decorate their columns: `✅ Done`, `[x]`.
    return _STATUSES.get(plain) or _STATUSES.get(re.sub(r"^\W+", "", plain).rstrip("]"))


def mapped_status(word: str, mapping: Mapping[str, str]) -> Status | None:
    """What `--map` says that the word means."""
    meant = (each for each in Status if word and fold(word) in fold(mapping.get(each, "")).split(","))
    return next(meant, None)


def priority(word: str) -> int | None:
    """From 0 to 4, or None for an unknown word. A larger number counts as 4."""
    plain = re.sub(r"^[^\w-]*(prio(rity)?[:/]*)?|priority$|[.,]0+$", "", fold(word))
    return _PRIORITIES.get(plain, 4 if re.fullmatch(r"p?[1-9]\d*", plain) else None)


def done_like(word: str, mapping: Mapping[str, str]) -> str:
    """The word for done: the user's, or one in the vocabulary and letter case of a word for open."""
    if mapped := mapping.get(Status.DONE):
        return mapped.partition(",")[0].strip()
    pairs = {"false": "true", "no": "yes", "0": "1", "open": "closed", "[]": "[x]", "☐": "☑"}
    done = pairs.get(fold(word), "done")
    if word.isupper():
        return done.upper()
    return done.capitalize() if word.strip()[:1].isupper() else done
