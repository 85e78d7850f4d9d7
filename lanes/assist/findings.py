"""One result of `lanes doctor`: what it examined, how that went, and how to fix it."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    topic: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None = None


def refusal(topic: str, error: Exception | str) -> Finding:
    """An error's first sentence says what happened, and the rest says what to do."""
    detail, _, fix = str(error).partition(". ")
    return Finding(topic, "failed", detail, fix or None)
