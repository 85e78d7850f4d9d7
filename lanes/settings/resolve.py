"""Resolves the settings: flags win over LANES_* variables, which win over lanes.toml."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from lanes.model.errors import LanesError, UsageError
from lanes.model.layout import Layout
from lanes.model.settings import SETTINGS_FILE, Settings
from lanes.model.text import one_line
from lanes.model.workers import MOST_LANES
from lanes.settings.files import read_env_file, read_toml
from lanes.settings.selection import BOARD_FORMATS, read_mapping
from lanes.settings.values import (
    BadValue,
    inherited_variable,
    plain_key,
    read_command,
    read_value,
    read_variables,
    read_words,
    suggestion,
)

FILE_VERSION = 1
DEFAULT_LANES = 4
TABLES = ("agents", "forge", "hooks", "regenerate")
# A run describes itself to its agents, checks and hooks in variables with these keys' names.
SET_BY_A_RUN = frozenset({"model", "max_turns", "max_attempt_cost", "target"})
_OTHER_NAMES = {
    "parallel": "lanes",
    "continue": "continue_sessions",
    "no_stale_check": "stale_threshold",
    "task": "id",
}
_PATHS = ("prompt", "file", "output_dir", "held_out_dir")


class _Given(NamedTuple):
    key: str
    value: object
    origin: str


def load_settings(layout: Layout, flags: Mapping[str, object], env: Mapping[str, str]) -> Settings:
    """`flags` maps a setting's key to its value, typed or as text."""
    typed = (_Given(key, value, "--" + key.replace("_", "-")) for key, value in flags.items())
    from_flags = _read_layer(typed, Path(), UsageError)
    from_file = _read_layer(_file_entries(layout.checkout / SETTINGS_FILE), layout.checkout, LanesError)
    from_variables = _read_layer(_variable_entries(env), layout.checkout, LanesError)
    values: dict[str, Any] = {}
    for layer in (from_file, from_variables, from_flags):
        for key, value in layer.items():
            values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
    return Settings(**values)


def parse_mix(text: str) -> dict[str, int | None]:
    """Each agent of "claude:4,codex:2,pi" with its cap, in the order given."""
    try:
        return _mix(text)
    except BadValue as error:
        raise LanesError(f'"{one_line(text)}" {error}') from None


def escalation_of(settings: Settings) -> dict[str, int | None]:
    """The agents of `escalate` with their caps, in order. `live` shows one agent's interface, so has none."""
    return parse_mix(",".join(settings.escalate)) if settings.escalate and not settings.live else {}


def lane_count(settings: Settings) -> int:
    """The `lanes` setting, or else a number that follows from the caps in `service`.

    If every agent has a cap, it is their sum. Otherwise an agent without a cap counts as one, and there are
    at least `DEFAULT_LANES`.
    """
    if settings.lanes:
        return settings.lanes
    caps = parse_mix(settings.service).values()
    if not any(caps):
        return DEFAULT_LANES
    total = sum(cap or 1 for cap in caps)
    return min(total if all(caps) else max(total, DEFAULT_LANES), MOST_LANES)


def is_duration(key: str) -> bool:
    kind = _types().get(key)
    kind = kind.types[0] if isinstance(kind, inspect.UnionType) else kind
    return isinstance(kind, inspect.Metadata)  # Only a duration carries a description.


def _mix(text: str) -> dict[str, int | None]:
    mix: dict[str, int | None] = {}
    for part in filter(str.strip, text.split(",")):
        name, colon, cap = (word.strip() for word in part.partition(":"))
        if not name:
            raise BadValue("has a cap with no agent. Write a mix as claude:4,codex:2,pi.")
        if name in mix:
            raise BadValue(f"names {one_line(name)} twice.")
        if colon and not (cap.isdecimal() and len(cap) < 10 and int(cap)):
            raise BadValue(
                f'caps {one_line(name)} at "{one_line(cap)}", which is not a whole number of 1 or more. '
                "Write a mix as claude:4,codex:2,pi, and choose a model with --model."
            )
        mix[name] = int(cap) if colon else None
    if not mix:
        raise BadValue("names no agent. Write one, or a mix such as claude:4,codex:2,pi.")
    return mix


@cache
def _types() -> dict[str, inspect.Type]:
    described = inspect.type_info(Settings)
    assert isinstance(described, inspect.StructType)
    return {field.name: field.type for field in described.fields}


def _run_keys() -> list[str]:
    return [key for key in (*Settings.__struct_fields__, *_OTHER_NAMES) if key not in TABLES]


def _file_entries(path: Path) -> Iterator[_Given]:
    document = read_toml(path)
    # First, since a newer file is likely to have keys that are unknown here.
    for spelt in [key for key in document if plain_key(key) == "version"]:
        _check_version(document.pop(spelt))
    for spelt, value in document.items():
        key = plain_key(spelt)
        if key == "run":
            if not isinstance(value, dict):
                raise LanesError(f"{SETTINGS_FILE}: `run` must be a table, which begins with the line [run].")
            yield from (_Given(name, each, f"{SETTINGS_FILE}: run.{name}") for name, each in value.items())
        elif key in TABLES or key in _run_keys():
            yield _Given(key, value, f"{SETTINGS_FILE}: {spelt}")
        elif isinstance(value, dict):
            advice = suggestion(spelt, ("run", *TABLES))
            raise LanesError(f"{SETTINGS_FILE}: there is no table [{one_line(spelt)}]. {advice}")
        else:
            advice = suggestion(spelt, ("version", *_run_keys()))
            raise LanesError(f"{SETTINGS_FILE}: {one_line(spelt)} is not a setting. {advice}")


def _check_version(version: object) -> None:
    if isinstance(version, int) and version > FILE_VERSION:
        raise LanesError(
            f"{SETTINGS_FILE} has version {version}, and this lanes reads version {FILE_VERSION}. "
            "Upgrade lanes."
        )
    if str(version) not in (f"{FILE_VERSION}", f"{FILE_VERSION}.0"):
        raise LanesError(f"{SETTINGS_FILE}: version must be {FILE_VERSION}, or be left out.")


def _variable_entries(env: Mapping[str, str]) -> Iterator[_Given]:
    in_a_run = bool(env.get("LANES_RUN_ID"))
    for key in _run_keys():
        name = f"LANES_{key.upper()}"
        is_set = name in env if key == "commit_body" else env.get(name, "").strip()
        if is_set and not (in_a_run and key in SET_BY_A_RUN):
            value: object = env[name]
            if env[name].startswith("["):
                # A shell command may start with a bracket too.
                with suppress(msgspec.DecodeError, UnicodeError):
                    value = msgspec.json.decode(env[name], type=list[Any])
            yield _Given(key, value, f"The variable {name}")


def _read_layer(entries: Iterator[_Given], base: Path, failure: type[LanesError]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for given in entries:
        spelt = plain_key(given.key)
        key = _OTHER_NAMES.get(spelt, spelt)
        if key not in _types():
            raise failure(f"{one_line(given.origin)} is not a setting. {suggestion(spelt, _run_keys())}")
        try:
            if spelt != "no_stale_check":
                value = _read_setting(key, given.value, base)
            elif read_value(inspect.BoolType(), given.value):
                value = 0
            else:
                continue
        except BadValue as error:
            raise failure(f"{one_line(given.origin + error.path)} {error}") from None
        if values.setdefault(key, value) != value:
            raise failure(f"{origins[key]} and {given.origin} are one setting, with two values. Keep one.")
        origins[key] = given.origin
    return values


def _read_setting(key: str, given: object, base: Path) -> object:
    if key == "env":
        return _read_env(given, base)
    if key == "commit_body" and isinstance(given, str) and not given.strip():
        return ""
    if key == "subagent_args":
        return read_words(given)
    if key == "sandbox_command":
        return read_command(given) if given not in ([], ()) else ()
    if key == "format":
        return read_value(inspect.LiteralType(BOARD_FORMATS), given)
    if key == "map":
        return read_mapping(_pairs(given))
    if key in ("service", "judge") and isinstance(given, list | tuple):
        given = ",".join(read_words(given))
    value = read_value(_types()[key], os.fspath(given) if isinstance(given, Path) else given)
    if key in ("service", "judge") and value:
        _mix(value)
    if key == "escalate" and value:
        _mix(",".join(value))
    if key == "agents":
        return {name: msgspec.structs.replace(spec, name=name) for name, spec in value.items()}
    return os.path.expanduser(value) if key in _PATHS and value else value


def _pairs(given: object) -> list[str]:
    """A table, or any number of KEY=VALUE words."""
    words = inspect.VarTupleType(inspect.StrType())
    if isinstance(given, Mapping):
        return [f"{key}={word}" for key, value in given.items() for word in read_value(words, value)]
    return list(read_value(words, given))


def _read_env(given: object, base: Path) -> dict[str, str]:
    """A table, or any number of KEY=VALUE words, files of such lines and names of variables."""
    if isinstance(given, Mapping):
        return read_variables(given)
    variables: dict[str, str] = {}
    for entry in read_value(inspect.VarTupleType(inspect.StrType()), given):
        name, equals, value = entry.partition("=")
        path = base / os.path.expanduser(entry)
        if equals and "/" not in name:
            variables[name] = value
        elif os.path.exists(path):
            variables |= read_env_file(path)
        elif entry.isidentifier() and (entry.isupper() or entry in os.environ):
            variables[entry] = inherited_variable(entry)
        else:
            raise BadValue(
                f'takes KEY=VALUE or a file of such lines, and there is no file "{one_line(entry)}".'
            )
    return read_variables(variables)
