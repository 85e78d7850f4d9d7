"""Spells settings as a command line that is safe to show and to paste."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from lanes.git.command import Git
from lanes.lane.environment.run_tokens import NOTIFY_VARIABLE
from lanes.lane.environment.secrets import find_secrets
from lanes.model.attempts import Check
from lanes.model.hints import Hint
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.text import printable
from lanes.process.log import Mask
from lanes.run.startup.saved_flags import SECRET, SELECTING
from lanes.settings.resolve import TABLES, is_duration

_FLAG_NAMES = {"continue_sessions": "continue"}
_FOLDERS = ("held_out_dir", "output_dir")


def command_line(
    layout: Layout,
    settings: Settings,
    words: Sequence[str],
    given: Mapping[str, Any],
    last: Sequence[str] = (),
) -> Hint:
    """`lanes`, `words`, a flag for each of the `given` settings, and `last`.

    A value that no flag can say goes in front, as a LANES_* variable. The settings that choose tasks are left
    to the caller, unless they were emptied.
    """
    flags, variables, omits = list(words), {}, []
    for key, value in given.items():
        if (key in SELECTING and value != ()) or value is None:
            continue
        if key == "notify" and os.getenv(NOTIFY_VARIABLE):  # The variable still supplies the addresses.
            continue
        if key in TABLES:
            omits.append(f"[{key}]")
        elif key in SECRET:
            omits.append(f"--{_flag_name(key)}")
        elif key == "sandbox_command" and value:
            flags += _as_flags(key, shlex.join(value))
        elif key == "sandbox_allow" and value:
            paths = (each if each.startswith("~") else str(layout.checkout / each) for each in value)
            flags += _as_flags(key, tuple(paths))
        elif is_duration(key):
            flags += _as_flags(key, _as_time(value))
        elif variable := _as_variable(key, value):
            variables[f"LANES_{key.upper()}"] = variable
        else:
            flags += _as_flags(key, str(layout.checkout / value) if key in _FOLDERS else value)
    flags += last
    secrets = _secrets_in([*variables.values(), *flags], layout, settings)
    if secrets:
        omits.append("what is masked")

    def shown(word: str) -> str:
        return quoted(Mask(secrets).text(word) if secrets else word)

    assignments = [f"{name}={shown(value)}" for name, value in variables.items()]
    return Hint(" ".join([*assignments, "lanes", *map(shown, flags)]), tuple(omits))


def quoted(word: str) -> str:
    """As `shlex.quote`, but printf writes the characters that a terminal would swallow or obey."""
    if "\t" not in word and printable(word) == word and not re.search("[\ud800-\udfff]", word):
        return shlex.quote(word)
    parts = re.split(r"([^\n -~]+)", word)
    for index, part in enumerate(parts):
        if index % 2:
            octal = "".join(f"\\{byte:03o}" for byte in os.fsencode(part))
            parts[index] = f"\"$(printf '{octal}')\""
        elif part:
            parts[index] = shlex.quote(part)
    return "".join(parts)


def _flag_name(key: str) -> str:
    return _FLAG_NAMES.get(key, key.replace("_", "-"))


def _as_variable(key: str, value: Any) -> str | None:
    """None if a flag can say it. No flag names the prompt file, empties a list or gives a check `paths`."""
    if key == "prompt":
        return str(value)
    if value == ():
        return "[]"
    if key == "check" and any(check != Check(command=check.command) for check in value):
        tables = [{k: v for k, v in msgspec.structs.asdict(check).items() if v} for check in value]
        return msgspec.json.encode(tables).decode()
    return None


def _as_flags(key: str, value: Any) -> list[str]:
    name = _flag_name(key)
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    values = value if isinstance(value, tuple) else (value,)
    return [word for each in values for word in (f"--{name}", _as_text(each))]


def _as_time(seconds: float) -> str:
    for unit, length in (("h", 3600), ("m", 60)):
        if seconds % length == 0:
            return f"{int(seconds // length)}{unit}"
    return _as_text(seconds)


def _as_text(value: object) -> str:
    if isinstance(value, Check):
        return value.command
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _secrets_in(words: list[str], layout: Layout, settings: Settings) -> dict[bytes, str]:
    """A shell may have expanded a secret into a flag, as in --setup "login $TOKEN"."""
    text = "\n".join(words)
    variables = (*os.environ.items(), *settings.env.items())
    # Each candidate costs a search of the repository, so only those that occur here are passed on.
    candidates = {name: value for name, value in variables if value and value in text}
    return find_secrets(candidates | {"command": text}, (), Git(layout.checkout), "HEAD")
