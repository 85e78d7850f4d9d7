"""Reads one setting's value, as a person typed it, into the type that its field declares."""

import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import inspect

from lanes.model.agents import AgentSpec
from lanes.model.attempts import Check
from lanes.model.settings import Settings
from lanes.model.text import one_line

_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_UNITS = {
    **dict.fromkeys(("ms",), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_DURATION_PART = r"\s*(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)"
_STRAY_BYTES = r"\ud800-\udfff"  # how Python holds the bytes of an argument that are not UTF-8
_FILLED_BY_LANES: dict[type, str] = {AgentSpec: "name", Check: "task_id"}


class BadValue(Exception):
    """What is wrong with a value. The caller knows where it came from; `path` leads to it from there."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(problem)
        self.path = path


def plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def suggestion(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    spelt = {plain_key(name): name for name in known}
    if plain_key(word) in Settings.__struct_fields__:
        return f"`{plain_key(word)}` belongs under [run]."
    if close := get_close_matches(plain_key(word), spelt, n=1):
        return f"Did you mean `{spelt[close[0]]}`?"
    if len(spelt) < 15:
        return f"Use one of: {', '.join(spelt.values())}."
    return "See `lanes run --help`. Flags for one job, such as --items and --kanban, have no key."


def read_value(kind: inspect.Type, value: object) -> Any:
    match kind:
        case inspect.UnionType(types=options):
            return None if value is None else read_value(options[0], value)
        case inspect.Metadata(type=inner):  # only a duration carries a description
            return read_value(inner, read_seconds(value))
        case inspect.BoolType():
            return _truth(value)
        case inspect.IntType() | inspect.FloatType():
            return _number(kind, value)
        case inspect.LiteralType(values=choices):
            return _choice([str(choice) for choice in choices], value)
        case inspect.VarTupleType(item_type=item):
            return tuple(
                read_value(item, each) for each in (value if isinstance(value, list | tuple) else [value])
            )
        case inspect.DictType():
            return _mapping(kind, _table(value))
        case inspect.StructType():
            return _struct(kind, value)
        case _:
            return _text(value)


def read_words(value: object) -> tuple[str, ...]:
    """A list stays as it is. A string is split as a shell would split it, and nothing in it is expanded."""
    if isinstance(value, list | tuple):
        return tuple(_word(word) for word in value)
    try:
        return tuple(shlex.split(_word(value)))
    except ValueError as error:
        raise BadValue(f"cannot be split into words ({str(error).lower()}): {_shown(value)}.") from None


def read_variables(value: object) -> dict[str, str]:
    variables = {}
    for name, each in _table(value).items():
        if not re.fullmatch(rf"[^\s=\0{_STRAY_BYTES}]+", name):
            raise BadValue(f"has {_shown(name)}, which cannot name a variable.")
        try:
            variables[name] = _word(each)
        except BadValue:
            raise BadValue("must be UTF-8 text without a NUL character.", f".{name}") from None
    return variables


def inherited_variable(name: str) -> str:
    """The value of a variable that is only named, so that no file has to hold it."""
    if name not in os.environ:
        raise BadValue(
            f"names {_shown(name)}, and there is no such variable or file. Export it, or take it out."
        )
    return os.environ[name]


def _shown(value: object) -> str:
    if isinstance(value, str):
        return f'"{one_line(value, 60)}"'
    if isinstance(value, Mapping | list | tuple):
        return "a table" if isinstance(value, Mapping) else "a list"
    return str(value).lower()


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise BadValue(f"must be text in quotes, not {_shown(value)}.")
    if not value.strip():
        raise BadValue("is empty. Give it a value, or leave it out.")
    return _word(value)


def _word(value: object) -> str:
    if isinstance(value, int | float):
        return str(value).lower()
    if not isinstance(value, str):
        raise BadValue(f"must be text in quotes, not {_shown(value)}.")
    if "\0" in value:
        raise BadValue("holds a NUL character.")
    if re.search(f"[{_STRAY_BYTES}]", value):
        raise BadValue("is not valid UTF-8. Check the encoding of the terminal or script that gave it.")
    return value


def _truth(value: object) -> bool:
    truth = _TRUTH.get(str(value).strip().lower())
    if truth is None:
        raise BadValue(f"must be true or false, not {_shown(value)}.")
    return truth


def read_seconds(value: object) -> float:
    text = str(value).strip().lower()
    if re.fullmatch(f"(?:{_DURATION_PART})+", text):
        parts = re.findall(_DURATION_PART, text)
        if all(unit in _UNITS for _, unit in parts):
            text = str(sum(float(count) * _UNITS[unit] for count, unit in parts))
    seconds = _finite(text)
    if seconds is None or seconds <= 0:
        raise BadValue(f'must be a time above zero, such as 90, "90s", "5m" or "2h", not {_shown(value)}.')
    return seconds


def _finite(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _number(kind: inspect.IntType | inspect.FloatType, value: object) -> float:
    if isinstance(kind, inspect.FloatType):
        number = _finite(str(value).strip().removeprefix("$"))
        if number is None or number < 0 or (number == 0 and kind.ge is None):
            span = "above zero" if kind.ge is None else "of zero or more"
            raise BadValue(f"must be a number {span}, such as 2.50, not {_shown(value)}.")
        return number
    number = _finite(str(value))
    least, most = kind.ge or 0, kind.le or 2**53 - 1
    if number is None or not number.is_integer() or not least <= number <= most:
        span = f"from {least} to {most}" if kind.le else f"of {least} or more"
        raise BadValue(f"must be a whole number {span}, not {_shown(value)}.")
    return int(number)


def _choice(choices: list[str], value: object) -> str:
    for choice in choices:
        if plain_key(choice) == plain_key(str(value)):
            return choice
    raise BadValue(f"does not take {_shown(value)}. {suggestion(str(value), choices)}")


def _table(value: object) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise BadValue(f"must be a table, not {_shown(value)}.")
    return value


def _mapping(kind: inspect.DictType, table: Mapping[str, object]) -> dict[str, Any]:
    read = {}
    for spelt, value in table.items():
        key = read_value(kind.key_type, spelt)
        if key in read:
            raise BadValue(f"sets `{key}` twice.")
        try:
            read[key] = read_value(kind.value_type, value)
        except BadValue as error:
            raise BadValue(str(error), f".{spelt}{error.path}") from None
    return read


def _struct(kind: inspect.StructType, value: object) -> msgspec.Struct:
    if kind.cls is Check and not isinstance(value, Mapping):
        return Check(command=_text(value))
    fields = {field.name: field for field in kind.fields if field.name != _FILLED_BY_LANES.get(kind.cls)}
    read: dict[str, Any] = {}
    for spelt, each in _table(value).items():
        key = plain_key(spelt)
        if key not in fields:
            raise BadValue(f"has no key `{one_line(spelt)}`. {suggestion(spelt, fields)}")
        if key in read:
            raise BadValue(f"sets `{key}` twice.")
        special = _AGENT_READERS.get(key) if kind.cls is AgentSpec else None
        try:
            read[key] = special(each) if special else read_value(fields[key].type, each)
        except BadValue as error:
            raise BadValue(str(error), f".{spelt}{error.path}") from None
    if missing := [name for name, field in fields.items() if field.required and name not in read]:
        raise BadValue(f"needs a `{missing[0]}`.")
    if kind.cls is Check and re.search(
        r"^[/~]|^[./]*$|(^|/)\.\.(/|$)|[^/]\*\*|\*\*[^/]", read.get("junit") or "*"
    ):
        raise BadValue('must be a pattern inside the repository, such as "build/**/*.xml".', ".junit")
    return kind.cls(**read)


def read_command(value: object) -> tuple[str, ...]:
    words = read_words(value)
    if not words or not words[0]:
        raise BadValue("is empty. Name the program to run.")
    if isinstance(value, str):
        unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", value)
        if re.search(r"[|&;<>$`]|^\s*\w+=", unquoted):
            raise BadValue('uses shell syntax, but no shell reads it. Write it as ["sh", "-c", "..."].')
    return words


def _agent_variables(value: object) -> dict[str, str]:
    """A table, or a list of KEY=VALUE words and names of variables."""
    if not isinstance(value, list):
        return read_variables(value)
    parts = (_text(entry).partition("=") for entry in value)
    return read_variables(
        {name: text if equals else inherited_variable(name) for name, equals, text in parts}
    )


_AGENT_READERS = {"command": read_command, "args": read_words, "env": _agent_variables}
