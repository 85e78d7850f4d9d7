"""JSON and JSON Lines as text: parsed with the place of any fault, and patched without reformatting."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from lanes.board.formats import words
from lanes.board.formats.reading import Document, Patch

Path = tuple[str | int, ...]

_GAP = re.compile(r"[\s,:]*")
_LINE = re.compile(r"[^\r\n]+")
_NOT_JSON = {
    ("//", "/*", "#"): "it cannot hold comments",
    ("```",): "remove the Markdown fence around it",
    ("'", "\u201c", "\u201d"): 'text goes in plain double quotes, "so"',
    ("<<<<<<<", "=======", ">>>>>>>"): "a merge conflict is not resolved",
}
_raw_decode = json.JSONDecoder().raw_decode


def parse(document: Document, text: str, line: int = 1) -> Any:
    """`text` starts on that line of the document."""
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        raise document.too_deep(f"line {line}") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        found = re.search(r" \(byte (\d+)\)", str(error))
        before = (
            text.encode(errors="replace")[: int(found[1])]
            if found
            else text.rstrip().encode(errors="replace")
        )
        cause = str(error).removeprefix("JSON is malformed: ").replace(found[0] if found else "\0", "")
        line += before.count(b"\n")
        rest = text[len(before.decode(errors="ignore")) :][:30].strip().partition("\n")[0].strip()
        cause = next((what for start, what in _NOT_JSON.items() if rest.startswith(start)), cause)
        raise document.error(f"line {line}", f"not valid JSON ({cause}){rest and f', at: {rest}'}") from None


def is_lines(document: Document) -> bool:
    """Whether it is JSON Lines, and not one value that holds all of the tasks."""
    head = [line.strip() for _, _, line in islice(lines(document.text), 2)]
    if not head or head[0].startswith("["):
        return not head
    if document.suffix in (".jsonl", ".ndjson"):
        return True
    if len(head) > 1:
        return head[0].endswith("}") and head[1].startswith("{")
    only = whole(document)
    names = set(map(words.fold, only)) if isinstance(only, dict) else set()
    return bool(names & {"id", "title", "body"}) and not names & {"tasks", "userstories"}


@lru_cache(maxsize=1)
def whole(document: Document) -> Any:
    return parse(document, document.text)


@lru_cache(maxsize=1)
def objects(document: Document) -> list[tuple[str, int, dict[str, Any]]]:
    """Each line of JSON Lines: its place, its offset and its object."""
    found = []
    for number, start, line in lines(document.text):
        value = parse(document, line, number)
        if not isinstance(value, dict):
            raise document.error(f"line {number}", 'expected one JSON object, such as {"title": "..."}')
        found.append((f"line {number}", start, value))
    return found


def lines(text: str) -> Iterator[tuple[int, int, str]]:
    """The number, offset and text of each line that is not blank. Only CR and LF end a line."""
    number, end = 1, 0
    for found in _LINE.finditer(text):
        number += len(text[end : found.start()].replace("\r\n", "\n"))
        end = found.end()
        if not found[0].isspace():
            yield number, found.start(), found[0]


def set_member(document: Document, start: int, path: Path, name: str, value: object) -> Patch:
    """Sets a member, in any letter case, of the object at `path` under the value at offset `start`."""
    start = _skip(document.text, start)
    for step in path:
        start = _members(document, start)[step][0]
    members = _members(document, start)
    written = json.dumps(value)
    for key, span in members.items():
        if str(key).strip().casefold() == name.casefold():
            return Patch(document, *span, written)
    end = max(end for _, end in members.values())
    indent = document.text[start + 1 : _skip(document.text, start + 1)]
    return Patch(document, end, end, f",{indent or ' '}{json.dumps(name)}: {written}")


@lru_cache(maxsize=16)
def _members(document: Document, start: int) -> dict[str | int, tuple[int, int]]:
    """Where each value of the array or object at `start` begins and ends."""
    text = document.text
    spans: dict[str | int, tuple[int, int]] = {}
    at = _skip(text, start + 1)
    while text[at] not in "]}":
        key: str | int = len(spans)
        if text[start] == "{":
            key, at = _raw_decode(text, at)
            at = _skip(text, at)
        spans[key] = (at, _raw_decode(text, at)[1])
        at = _skip(text, spans[key][1])
    return spans


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at
