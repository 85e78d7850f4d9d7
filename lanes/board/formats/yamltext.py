"""YAML as plain text values, with the place of each, and within limits on depth and aliases."""

from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import yaml

from lanes.board import limits
from lanes.board.formats import words
from lanes.board.formats.reading import Document, Patch, Pieces

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_COMPLETE = (yaml.ScalarEvent, yaml.CollectionEndEvent)  # the events that end a value
_NOT_YAML = {
    "\n\t": "indent with spaces, not tabs",
    ":\u00a0": "a colon is followed by a no-break space",
    "```y": "remove the Markdown fence around it",
}


class Table(dict[str, Any]):
    """A YAML mapping that knows where its keys and values are, so that one can be patched."""

    def __init__(self, event: Any) -> None:
        self.line: int = event.start_mark.line + 1
        self.flow: bool = event.flow_style
        self.keys_at: dict[str, Any] = {}  # the parser's events
        self.values_at: dict[str, Any] = {}

    def set_value(self, document: Document, name: str, text: str) -> Patch:
        if name in self.values_at:
            event = self.values_at[name]
            start, end = event.start_mark.index, event.end_mark.index
            anchor = f"&{event.anchor} " if isinstance(event, yaml.ScalarEvent) and event.anchor else ""
            if anchor or not isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
                raise document.error(f"line {self.line}", f"`{name}` is not a plain value of this task alone")
            return Patch(document, start, end, text if start < end else f" {text}")
        first = next(iter(self.keys_at.values())).start_mark
        newline = "\r\n" if "\r\n" in document.text[:10_000] else "\n"
        gap = ", " if self.flow else newline + " " * first.column
        return Patch(document, first.index, first.index, f"{name}: {text}{gap}")


class _Open:
    """A list or table that the parser is inside."""

    def __init__(self, value: list[Any] | Table, event: Any = None) -> None:
        self.value, self.event = value, event
        self.key: str | None = None

    def put(self, value: Any, event: Any) -> None:
        if isinstance(self.value, list):
            self.value.append(value)
        elif self.key is None:
            self.key = value if isinstance(value, str) else ""
            self.value.keys_at.setdefault(self.key, event)
        elif self.key == "<<":
            for merged in value if isinstance(value, list) else [value]:
                for name, each in merged.items() if isinstance(merged, dict) else ():
                    self.value.setdefault(name, each)
            self.key = None
        else:
            self.value[self.key], self.value.values_at[self.key] = value, event
            self.key = None


def parse(document: Document, text: str) -> Any:
    """No scalar is converted, so that `1.10` and `no` stay as they were typed."""
    try:
        return _build(document, text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        near = text[max(mark.index - 80, 0) : mark.index + 80] if mark else ""
        problem += "".join(f"; {what}" for sign, what in _NOT_YAML.items() if sign in near)
        raise document.error(f"line {mark.line + 1}" if mark else "", f"not valid YAML ({problem})") from None


def check_limits(document: Document, pieces: Pieces) -> None:
    """Reads the text in pieces, and keeps none of it. Any other fault is left for `parse`."""
    characters = sum(map(len, pieces()))
    text = pieces()
    with suppress(yaml.YAMLError):
        for _ in _events(document, SimpleNamespace(read=lambda _: next(text, "")), characters):
            pass


def quoted_lines(document: Document) -> set[int]:
    """The lines, from 1, that continue a text in quotes."""
    lines: set[int] = set()
    with suppress(yaml.YAMLError):
        for event in _events(document, document.text, len(document.text)):
            if isinstance(event, yaml.ScalarEvent) and event.style in ("'", '"'):
                assert event.start_mark and event.end_mark
                lines.update(range(event.start_mark.line + 2, event.end_mark.line + 2))
    return lines


def _events(document: Document, text: Any, characters: int) -> Iterator[Any]:
    """The parser's events, until they pass the limit of depth, of aliases or of tasks.

    A few nested aliases can expand to gigabytes. So `size` adds up how large the text would be if each alias
    were written out, and nothing is expanded to find that.
    """
    inside: list[tuple[Any, int]] = []  # the event that opened each list or table, and the size before it
    sizes: dict[str, int] = {}  # what each anchor expands to
    size = tasks = 0
    task_depth = None  # while the parser is inside the list of tasks
    previous = None
    for event in _parsed(document, text):
        opening: Any = event
        before = size
        size += 1
        if isinstance(event, yaml.CollectionEndEvent):
            task_depth = None if task_depth == len(inside) else task_depth
            opening, before = inside.pop()
        elif len(inside) == task_depth:
            document.limit_tasks(tasks := tasks + 1)
        if isinstance(event, yaml.ScalarEvent):
            size += len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(inside) == limits.NESTING:
                raise document.too_deep(_place(event))
            named = len(inside) == 1 and words.fold(getattr(previous, "value", "")) == "tasks"
            if isinstance(event, yaml.SequenceStartEvent) and (named or not inside):
                task_depth = len(inside) + 1
            inside.append((event, before))
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor or "", 0)
            if size > 3 * characters + limits.YAML_ALIAS_CHARACTERS:
                what = f"its aliases expand past the limit of {limits.YAML_ALIAS_CHARACTERS:,} characters"
                raise document.past_limit(_place(event), what)
        if isinstance(event, _COMPLETE) and opening.anchor:
            sizes[opening.anchor] = size - before
        previous = event
        yield event


def _parsed(document: Document, text: Any) -> Iterator[Any]:
    try:
        yield from yaml.parse(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        # The parser looks ahead along a line, and may meet its own limit before it gives an event.
        if "nesting depth" in str(error.problem) and error.problem_mark:
            raise document.too_deep(f"line {error.problem_mark.line + 1}") from None
        raise


def _place(event: Any) -> str:
    return f"line {event.start_mark.line + 1}"


def _build(document: Document, text: str) -> Any:
    documents: list[Any] = []
    inside = [_Open(documents)]
    anchors: dict[str, Any] = {}
    for event in _events(document, text, len(text)):
        value: Any
        if isinstance(event, yaml.CollectionStartEvent):
            inside.append(_Open(Table(event) if isinstance(event, yaml.MappingStartEvent) else [], event))
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = inside.pop()
            value, event = closed.value, closed.event
        elif isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in ("", "~", "null") else event.value
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise document.error(_place(event), f"the alias *{event.anchor} has no anchor before it")
            value = anchors[event.anchor]
        else:
            continue
        if event.anchor:
            anchors[event.anchor] = value
        inside[-1].put(value, event)
    documents = [each for each in documents if each is not None]
    if len(documents) > 1:
        raise document.error("", "it holds several YAML documents, and a board is one")
    return documents[0] if documents else None
