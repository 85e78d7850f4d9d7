"""Makes users' text safe to show, and to name a file or ref after."""

import hashlib
import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_PLAIN_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9_-]|\.(?=[A-Za-z0-9])){0,79}")


def printable(text: str) -> str:
    """Shows terminal escapes and direction overrides as text. Newlines and tabs stay."""
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], text.replace("\r\n", "\n"))


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text)


def one_line(text: str, limit: int = 100) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def safe_name(text: str) -> str:
    """A name that is valid as a file and as a ref component. Plain text stays as it is."""
    if _PLAIN_NAME.fullmatch(text) and not text.endswith(".lock"):
        return text
    slug = re.sub(r"[^A-Za-z0-9]+", "-", text)[:40].strip("-") or "task"
    return f"{slug}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:10]}"


def listed(names: "list[str] | tuple[str, ...]", limit: int = 5) -> str:
    shown = ", ".join(one_line(name) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def csv_cell(text: str) -> str:
    """Keeps a spreadsheet from reading the cell as a formula, by a leading apostrophe."""
    risky = text.lstrip("'")  # text that looks escaped is escaped again, so that it can be undone
    formula = risky.startswith(("\t", "\r", "\n")) or risky.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula else text
