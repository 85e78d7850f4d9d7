"""A Markdown file that starts with fields in YAML."""

import re
from typing import Any

from lanes.board.formats import yamltext
from lanes.board.formats.reading import Document, LimitError
from lanes.model.errors import LanesError

_FRONT = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.S | re.M)
_FIELD = re.compile(r"^([\w-]+):(.*(?:\n(?![\w-]+:).*)*)", re.M)


def find(document: Document) -> re.Match[str] | None:
    """Matches the front matter. Group 1 holds the fields, and the body follows the match."""
    return _FRONT.match(document.text)


def fields(document: Document, text: str) -> dict[str, Any]:
    """One field that is not YAML, such as `assignee: @me`, is taken as text and spoils no other."""
    if (found := _table(document, text)) is not None:
        return found
    found = {}
    for field in _FIELD.finditer(text):
        table = _table(document, field[0])
        found |= {field[1]: field[2].strip()} if table is None else table
    return found


def _table(document: Document, text: str) -> dict[str, Any] | None:
    try:
        value = yamltext.parse(document, text)
    except LimitError:
        raise
    except LanesError:
        return None
    return value if isinstance(value, dict) else {}
