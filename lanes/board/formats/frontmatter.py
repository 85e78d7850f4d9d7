"""A Markdown file that starts with fields in YAML."""

import re
from typing import Any

from lanes.board.formats import yamltext
from lanes.board.formats.reading import Document
from lanes.model.errors import LanesError

_FRONT = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.S | re.M)
_FIELD = re.compile(r"^([\w-]+):(.*(?:\n(?![\w-]+:).*)*)", re.M)


def find(document: Document) -> re.Match[str] | None:
    """Matches the front matter. Group 1 holds the fields, and the body follows the match."""
    return _FRONT.match(document.text)


def fields(document: Document, text: str) -> dict[str, Any]:
    """One field that is not YAML, such as `assignee: @me`, is taken as text and spoils no other."""
    try:
        return _table(document, text)
    except LanesError:
        found: dict[str, Any] = {}
        for field in _FIELD.finditer(text):
            try:
                found |= _table(document, field[0])
            except LanesError:
                found[field[1]] = field[2].strip()
        return found


def _table(document: Document, text: str) -> dict[str, Any]:
    value = yamltext.parse(document, text)
    return value if isinstance(value, dict) else {}
