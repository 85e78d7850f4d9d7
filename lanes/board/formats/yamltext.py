"""YAML as plain text values, with the place of each, and within limits on depth and aliases."""

from typing import Any

import yaml

from lanes.board import limits
from lanes.board.formats.reading import Document, Patch

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Table(dict[str, Any]):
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
        gap = (
            ", " if self.flow else ("\r\n" if "\r\n" in document.text[:10_000] else "\n") + " " * first.column
        )
        return Patch(document, first.index, first.index, f"{name}: {text}{gap}")


class _Open:
    """A list or table that the parser is inside."""

    def __init__(self, value: list[Any] | Table, event: Any = None, size_before: int = 0) -> None:
        self.value, self.event, self.size_before = value, event, size_before
        self.key: str | None = None

    def put(self, value: Any, event: Any) -> None:
        if isinstance(self.value, list):
            self.value.append(value)
        elif self.key is None:
            self.key = value if isinstance(value, str) else ""
            self.value.keys_at.setdefault(self.key, event)
        elif self.key == "<<":
            for merged in value if isinstance(value, list) else [value]:
                self.value.update((merged if isinstance(merged, dict) else {}) | self.value)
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
        raise document.error(f"line {mark.line + 1}" if mark else "", f"not valid YAML ({problem})") from None


def _build(document: Document, text: str) -> Any:
    documents: list[Any] = []
    inside = [_Open(documents)]
    anchors: dict[str, tuple[Any, int]] = {}
    size = 0
    for event in yaml.parse(text, _LOADER):
        assert event.start_mark
        place, before = f"line {event.start_mark.line + 1}", size
        size += 1
        value: Any
        if isinstance(event, yaml.CollectionStartEvent):
            if len(inside) > limits.NESTING:
                raise document.error(place, f"nested deeper than the limit of {limits.NESTING} levels")
            inside.append(
                _Open(Table(event) if isinstance(event, yaml.MappingStartEvent) else [], event, before)
            )
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = inside.pop()
            value, event, before = closed.value, closed.event, closed.size_before
        elif isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in ("", "~", "null") else event.value
            size += len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise document.error(place, f"the alias *{event.anchor} has no anchor before it")
            value, expanded = anchors[event.anchor]
            if (size := size + expanded) > 3 * len(text) + limits.YAML_ALIAS_CHARACTERS:
                limit = f"{limits.YAML_ALIAS_CHARACTERS:,}"
                raise document.error(place, f"its aliases expand past the limit of {limit} characters")
        else:
            continue
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            anchors[event.anchor] = (value, size - before)
        inside[-1].put(value, event)
    documents = [each for each in documents if each is not None]
    if len(documents) > 1:
        raise document.error("", "it holds several YAML documents, and a board is one")
    return documents[0] if documents else None
