"""The sub-bullets of a checkbox that set its task's fields, such as `- size: S`.

People also write `Scope: the parser only` and mean no more than a note. So a value that does not fit its
field sets nothing, stays in the task's text, and gets a warning.
"""

import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lanes.board.formats import markdown, words
from lanes.board.formats.dependency_words import SUB_BULLET_KEYS
from lanes.board.formats.reading import Reading
from lanes.board.formats.syntax import BULLET
from lanes.model.errors import LanesError
from lanes.model.globs import matcher
from lanes.model.tasks import Status
from lanes.model.text import one_line

_FIELDS = {
    "id": "id taskid",
    "blocked_by": SUB_BULLET_KEYS,
    "scope": "scope",
    "locks": "lock locks",
    "size": "size",
    "priority": "priority prio",
    "agent": "agent",
    "tags": "tags tag",
    "checks": "check checks",
}
_BY_KEY = {key: name for name, keys in _FIELDS.items() for key in keys.split()}
_MAPPABLE = (*_FIELDS, "model")
_SIZES = {"xs": "S", "s": "S", "small": "S", "m": "M", "medium": "M", "l": "L", "xl": "L", "large": "L"}

_BULLET = re.compile(rf"{BULLET}\s+")
# `size: S`, `**Size:** S`, `**Size**: S` and `_size: S_`.
_PAIR = re.compile(r"([*_`]{0,3})([^\W\d_][\w -]{0,30}?)([*_`]{0,3}) ?::?(.*)", re.S)
_NEXT_PAIR = re.compile(r"[|\u00b7;,] (?=[*_]{0,2}([^\W\d][\w -]{0,30})[*_]{0,2}:)")
_ASIDE = re.compile(r"\s\([^()]{0,200}\)")
_WORD = re.compile(r"[^\s,;]+")
_PATTERN = re.compile(r"`([^`]+)`|((?:\{[^{}\s]*\}|[^\s,;`])+)")
_NOTHING = re.compile(r"\W{0,5}(?:none|n/?a|any|anything|tbd)?\W{0,5}", re.I)
# `id: uuid` describes a column.
_TYPES = re.compile(
    r"[gu]uid\w*|[cu][ul]id|(?:big)?(?:int|serial)|integer|number|str|string|text|pk|objectid", re.I
)
_USUAL_AGENTS = re.compile(r"claude|codex|pi|gemini|human|manual", re.I)
# A path is told from words, such as `frontend/backend` and `Node.js`, by one of these or by being there.
_PATH = re.compile(
    r"\*|/$|^\.{0,2}/|^(?:src|lib|apps?|tests?|docs|pkg|cmd|packages|internal|scripts)/|^(?![A-Z]\w+\.js$).*\.[A-Za-z]\w*\}?$"
)


@dataclass
class Details:
    """What a checkbox says beyond its title."""

    title: str
    text: str = ""  # without the sub-bullets that only set a field
    fields: dict[str, Any] = field(default_factory=dict)
    lists: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # fields being collected
    blockers: list[str] = field(default_factory=list)  # each value of a `depends on:`, as it was written
    paragraphs: list[str] = field(default_factory=list)  # the rest, without code, each on one line


def read_details(reading: Reading, box: markdown.Box) -> Details:
    # A field with no bullet goes on from the title's own line.
    end = next((at for at, line in enumerate(box.first) if at and _pairs(reading, line)), len(box.first))
    details = Details(" ".join(" ".join(box.first[:end]).split()))
    kept: list[str] = []
    for lines in _blocks([*box.first[end:], *box.rest]):
        head, *below = paragraphs = list(_paragraphs(lines)) or [""]
        pairs = _pairs(reading, head)
        if len(pairs) == 1 and not pairs[0][1]:  # Its values are a list below it.
            pairs, below = [(pairs[0][0], value) for value in below], []
        # The list is built first, since each value is to be taken even after one that does not fit.
        taken = [_set_field(reading, box, details, name, value) for name, value in pairs]
        details.paragraphs += below if pairs else paragraphs
        if below or not taken or not all(taken):
            kept += lines
    details.fields |= {name: tuple(dict.fromkeys(values)) for name, values in details.lists.items()}
    details.text = textwrap.dedent("\n".join(kept)).strip()
    return details


def _blocks(lines: list[str]) -> Iterator[list[str]]:
    """Each outermost line, with those that are indented below it. A fence is not split."""
    block: list[str] = []
    depth, fenced = 0, False
    for line in lines:
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        is_bullet = _BULLET.match(line.lstrip())
        if line.strip() and not fenced and (not block or indent <= depth + 1 or (is_bullet and not depth)):
            if block:
                yield block
            block, depth = [], indent if is_bullet else 0
        block.append(line)
        fenced ^= line.lstrip().startswith(("```", "~~~"))
    if block:
        yield block


def _paragraphs(lines: list[str]) -> Iterator[str]:
    current: list[str] = []
    fenced = False
    for line in (*map(str.strip, lines), ""):
        is_fence, bullet = line.startswith(("```", "~~~")), _BULLET.match(line)
        if current and (is_fence or bullet or not line or _PAIR.match(line)):
            yield " ".join(current)
            current = []
        fenced ^= is_fence
        if line and not fenced and not is_fence:
            current.append(line[bullet.end() :] if bullet else line)


def _field_named(reading: Reading, key: str) -> str | None:
    mapping = reading.document.mapping
    for name in _MAPPABLE:
        if name in mapping and words.fold(mapping[name]) == words.fold(key):
            return name
    usual = _BY_KEY.get(words.fold(key))
    return None if usual in mapping else usual


def _pairs(reading: Reading, text: str) -> list[tuple[str, str]]:
    """The field and value of each `key: value` in the line. There are none if it does not start with one."""
    first = _PAIR.match(text := text.strip())
    if not first or not (name := _field_named(reading, first[2])):
        return []
    pieces, start = [], 0
    for found in () if name == "checks" else _NEXT_PAIR.finditer(text):
        if _field_named(reading, found[1]) not in (None, "checks"):
            pieces.append(text[start : found.start()])
            start = found.end()
    pairs = []
    for pair in filter(None, map(_PAIR.match, (*pieces, text[start:]))):
        opening, key, closing, value = pair.groups()
        if opening and not closing:  # The emphasis ends after the colon, or after the value.
            value = value[len(opening) :] if value.startswith(opening) else value.removesuffix(opening)
        pairs.append((_field_named(reading, key) or name, value.strip()))
    return pairs


def _set_field(reading: Reading, box: markdown.Box, details: Details, name: str, value: str) -> bool:
    """Sets a field from a value. Returns whether the field holds all of it, so that its line can go."""
    if name in reading.document.mapping:
        reading.mapped.add(name)
    if name == "blocked_by":
        details.blockers.append(value)
        return False  # It may turn out to name no item, as in `Requires: a flag to turn it off`.
    if name == "checks" and name not in reading.mapped:
        reading.warn("A `check:` becomes a command only with `--map checks=check`", f"line {box.line}")
        return False
    if name == "checks":
        command = value[1:-1] if re.fullmatch(r"`[^`]+`", value) else value
        details.lists["checks"] += filter(str.strip, [command])
        return True
    plain = _ASIDE.sub("", value)
    if name != "scope" and _NOTHING.fullmatch(plain):
        return True
    reader, expected = _READERS[name]
    parsed = reader(reading, plain)
    if parsed is None:
        if box.status is Status.TODO:
            what = f"These give no {expected}, and only count as text"
            reading.warn(what, f"line {box.line} ({one_line(value, 40)})")
    elif isinstance(parsed, tuple):
        details.lists[name] += parsed
        return plain == value and not any(" " in each for each in parsed)
    else:
        details.fields.setdefault(name, parsed)
    return parsed is not None and plain == value


def _name(_: Reading, value: str) -> str | None:
    name = value.strip("`*\"'")
    return name if _WORD.fullmatch(name) else None


def _id(reading: Reading, value: str) -> str | None:
    return None if _TYPES.fullmatch(value.strip("`")) else _name(reading, value)


def _agent(reading: Reading, value: str) -> str | None:
    """Agents' names are in lower case, unlike that in `Agent: Mozilla`."""
    name = _name(reading, value) or ""
    return name.lower() if name.islower() or _USUAL_AGENTS.fullmatch(name) else None


def _names(_: Reading, value: str) -> tuple[str, ...] | None:
    names = [name.strip("`*\"'#[] ") for name in re.split(r"[,;]|\s(?=[#`])", value)]
    return None if any(len(name.split()) > 3 for name in names) else tuple(filter(None, names))


def _size(_: Reading, value: str) -> str | None:
    return _SIZES.get(value.strip("`*.").lower())


def _priority(_: Reading, value: str) -> int | None:
    return words.priority(value.strip("`*."))


def _scope(reading: Reading, value: str) -> tuple[str, ...] | None:
    patterns = [quoted or bare.strip("\"'") for quoted, bare in _PATTERN.findall(value) if bare != "and"]
    folder = reading.document.path.absolute().parent if reading.document.path else None
    for pattern in patterns:
        start = pattern if " " in pattern else pattern.partition("/")[0]
        is_path = " " not in pattern and (_PATH.search(pattern) or ("/" in pattern and value.startswith("`")))
        if not is_path and not any(os.path.exists(each / start) for each in _base_folders(folder)):
            return None
    try:
        matcher(tuple(patterns))
    except LanesError:
        return None
    return tuple(patterns) or None


def _base_folders(folder: Path | None) -> list[Path]:
    """The folders from which a path in the file may start: its own, up to the top of the repository."""
    folders = [folder, *folder.parents] if folder else []
    top = next((at for at, each in enumerate(folders) if (each / ".git").exists()), 0)
    return [*folders[: top + 1], Path()]


_READERS: dict[str, tuple[Callable[[Reading, str], object], str]] = {
    "id": (_id, "ID of one word"),
    "agent": (_agent, "agent's name in lower case"),
    "model": (_name, "model's name"),
    "locks": (_names, "names of locks"),
    "tags": (_names, "list of tags"),
    "size": (_size, "size of S, M or L"),
    "priority": (_priority, "priority, such as high or 1"),
    "scope": (_scope, "scope of paths, such as `src/api/` or `*.md`"),
}
