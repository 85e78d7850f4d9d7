"""Makes a task of a record with named fields: a JSON object, a YAML table or a row of CSV."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lanes.board import validity
from lanes.board.formats import words
from lanes.board.formats.reading import Entry, Reading
from lanes.model.tasks import Kind, Size, Status, Task

# What records call each of a task's fields, the likeliest name first. Each name for `body` adds a section.
Names = Mapping[str, tuple[str, ...]]

COMMON: Names = {
    "id": ("id", "issue key", "key", "task id", "number", "ticket", "#", "no"),
    "title": ("title", "summary", "task", "name", "task name", "subject", "todo", "item", "text", "content"),
    "body": (
        "body",
        "description",
        "details",
        "prompt",
        "design",
        "acceptance criteria",
        "test strategy",
        "notes",
    ),
    "status": ("status", "state", "done", "completed", "complete", "passes"),
    "priority": ("priority", "prio"),
    "blocked_by": ("blocked by", "depends on", "dependencies", "deps", "blockers", "predecessors"),
    "blocks": ("blocks", "blocking"),
    "parent": ("parent", "parent id", "parent key"),
    "tags": ("tags", "labels", "tag", "label"),
    "kind": ("kind", "issue type", "type"),
    "size": ("size",),
    "scope": ("scope",),
    "locks": ("locks",),
    "agent": ("agent",),
    "model": ("model",),
    "checks": (),  # text never becomes a command unless the user maps it
}


def only(*fields: str, **more: tuple[str, ...]) -> Names:
    """The usual names for some fields, and a format's own for others."""
    return {field: COMMON[field] for field in fields} | more


_KINDS = {"epic": Kind.CONTAINER, "container": Kind.CONTAINER, "response": Kind.RESPONSE}
_SIZES: dict[str, Size] = {"s": "S", "small": "S", "m": "M", "medium": "M", "l": "L", "large": "L"}
_EMPTY: tuple[object, ...] = (None, "", [], {})


class Record:
    """Finds a task's fields under whatever names a record has for them.

    It tracks which names have been read, and the task keeps the others under `extra["fields"]`.
    """

    def __init__(self, reading: Reading, place: str, pairs: Iterable[tuple[str, Any]], names: Names) -> None:
        """A name may repeat, as the columns of Jira do."""
        self._reading, self._place, self._names = reading, place, names
        self._values: dict[str, list[Any]] = {}
        self._spelling: dict[str, str] = {}
        self._used: set[str] = set()
        for name, value in pairs:
            if isinstance(value, dict | list) and validity.too_deep(value):
                raise reading.document.too_deep(place)
            self._spelling.setdefault(words.fold(name), name)
            self._values.setdefault(words.fold(name), []).extend([] if value in _EMPTY else [value])

    @classmethod
    def of(cls, reading: Reading, place: str, value: object, names: Names) -> "Record":
        """Plain text is a task with only a title."""
        if not isinstance(value, dict | str):
            raise reading.document.error(place, "expected a task with named fields, such as a title")
        return cls(reading, place, value.items() if isinstance(value, dict) else [("title", value)], names)

    def take(self, name: str) -> list[Any]:
        """The values under a name, as a flat list. A name such as `criteria.command` looks inside them."""
        first, *path = [name] if words.fold(name) in self._values else name.split(".")
        self._used.add(words.fold(first))
        values = _flat(self._values.get(words.fold(first), []))
        for step in path:
            values = _flat([each.get(step) for each in values if isinstance(each, dict)])
        return values

    def name_of(self, field: str) -> str | None:
        return next(iter(self.names_of(field)), None)

    def names_of(self, field: str) -> list[str]:
        """What this record calls a task's field: the names that have a value, or else one that is there."""
        present = [words.fold(name) for name in self._candidates(field) if words.fold(name) in self._values]
        filled = [name for name in present if self._values[name]]
        return [self._spelling[name] for name in dict.fromkeys(filled or present[:1])]

    def text(self, field: str) -> str:
        for name in self._candidates(field):
            if values := self.take(name):
                return _text(values[0])
        return ""

    def texts(self, field: str, separators: str = r"[,;\n]") -> tuple[str, ...]:
        """A list's values, or the parts of one text."""
        found: list[str] = []
        for name in self._candidates(field):
            values = self.take(name)
            is_list = self._holds_a_list(name) or "." in name
            for text in map(_text, values):
                found += [text] if is_list else re.split(separators, text)
        return tuple(dict.fromkeys(filter(None, map(str.strip, found))))

    def entry(self, **given: Any) -> Entry | None:
        """The task, with `given` in place of what would be read for those fields, unless they are mapped."""
        readers: dict[str, Callable[[], object]] = {
            "id": lambda: self.text("id"),
            "title": lambda: " ".join(self.text("title").split()),
            "body": self._body,
            "status": self._status,
            "priority": self._priority,
            "blocked_by": lambda: tuple(
                name for name in self.texts("blocked_by") if name not in ("-", "none", "None")
            ),
            "checks": lambda: self.texts("checks", "\n"),
            "scope": lambda: self.texts("scope", r"[;\n]|,(?![^{]{0,200}})"),
            "locks": lambda: self.texts("locks"),
            "tags": lambda: self.texts("tags"),
            "size": lambda: _SIZES.get(self.text("size").lower()),
            "agent": lambda: self.text("agent") or None,
            "model": lambda: self.text("model") or None,
            "kind": lambda: _KINDS.get(self.text("kind").lower(), Kind.CHANGE),
        }
        mapping = self._reading.document.mapping
        read = [name for name in readers if name in mapping or (name in self._names and name not in given)]
        fields: dict[str, Any] = {"id": ""} | given | {name: readers[name]() for name in read}
        parent, blocks = self.text("parent") or None, self.texts("blocks")
        if fields.get("kind") is Kind.CHANGE:  # such as "bug", which is worth keeping
            self._used -= set(map(words.fold, self._candidates("kind")))
        task = Task(**fields, extra=self._extra())
        if not task.label:
            self._reading.warn("These have no title or text, and were left out", self._place)
            return None
        # A spreadsheet may save the ID 1 as 1.0, and leave it as 1 in a list of blockers.
        aliases = (task.id.removesuffix(".0"),) if task.id.endswith(".0") else ()
        return Entry(
            task=task, place=self._place, context=task.body, parent=parent, blocks=blocks, aliases=aliases
        )

    def _candidates(self, field: str) -> tuple[str, ...]:
        """The names to try for a field: the one that `--map` gives, or else the format's own."""
        mapping = self._reading.document.mapping
        if (name := mapping.get(field)) is None:
            usual = self._names.get(field, ())
            if field == "id" and (title := mapping.get("title")):  # such as `Ticket`
                return tuple(each for each in usual if words.fold(each) != words.fold(title))
            return usual
        if {words.fold(name), words.fold(name.partition(".")[0])} & self._values.keys():
            self._reading.mapped.add(field)
        return (name,)

    def _holds_a_list(self, name: str) -> bool:
        return any(isinstance(each, list) for each in self._values.get(words.fold(name), ()))

    def _body(self) -> str:
        sections: list[str] = []
        for name in self._candidates("body"):
            if not (texts := [text for text in map(_text, self.take(name)) if text]):
                continue
            bullet = "- " if self._holds_a_list(name) else ""
            heading = f"## {name.capitalize()}\n\n" if sections or "criteria" in name else ""
            sections.append(heading + "\n".join(bullet + text for text in texts))
        return "\n\n".join(sections)

    def _status(self) -> Status:
        word = self.text("status")
        if mapped := words.mapped_status(word, self._reading.document.mapping):
            return mapped
        if (known := words.status(word or "todo")) is None:
            what = "These statuses are unknown, and count as backlog until `--map todo=WORD` or `done=WORD`"
            self._reading.warn(what, word)
        return known or Status.BACKLOG

    def _priority(self) -> int:
        word = self.text("priority")
        if (rank := words.priority(word or "none")) is None:
            self._reading.warn("These priorities are unknown, and count as 2", word)
        return 2 if rank is None else rank

    def _extra(self) -> dict[str, Any]:
        unused = {name: values for name, values in self._values.items() if values and name not in self._used}
        for name in unused.keys() & {"check", "checks"}:
            self._reading.warn(
                "Commands are only taken from a field with `--map checks=NAME`", self._spelling[name]
            )
        rest = {
            self._spelling[name]: values[0] if len(values) == 1 else values for name, values in unused.items()
        }
        return {"fields": rest} if rest else {}


def _flat(values: list[Any]) -> list[Any]:
    return [
        each
        for value in values
        for each in (value if isinstance(value, list) else [value])
        if each not in _EMPTY
    ]


def _text(value: object) -> str:
    if isinstance(value, dict):
        names = ("text", "criterion", "name", "key", "number", "id", "description", "title")
        if "description" in value and "name" not in value and "text" not in value:
            return _text(value["description"])
        for name in names:
            if value.get(name) not in _EMPTY:
                return _text(value[name])
        return "; ".join(f"{key}: {_text(each)}" for key, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\r", "\n").strip()
    return "" if value is None else str(value).lower().removesuffix(".0")
