"""Reads the two kinds of file that hold settings: lanes.toml, and a file of variables."""

import re
from pathlib import Path

from lanes.board.encoding import decode
from lanes.model.errors import LanesError
from lanes.model.text import one_line

MAX_BYTES = 1 << 20
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d"


def read_toml(path: Path) -> dict[str, object]:
    if not path.exists() and not path.is_symlink():
        return {}
    import tomllib

    text = _read(path, path.name)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise LanesError(f"{path.name} is not valid TOML: {error}.{_advice(text, str(error))}") from None
    except RecursionError:
        raise LanesError(f"{path.name} is nested too deeply to hold settings.") from None


def read_env_file(path: Path) -> dict[str, str]:
    from io import StringIO

    from dotenv.parser import parse_stream

    variables = {}
    for binding in parse_stream(StringIO(_read(path, str(path)))):
        if binding.error or (binding.key and binding.value is None):
            # The line is not shown: it may hold a secret.
            blank = re.match(r"\s*", binding.original.string)
            line = binding.original.line + (blank.group().count("\n") if blank else 0)
            raise LanesError(f"{path}, line {line}, is not KEY=VALUE.")
        if binding.key and binding.value is not None:
            variables[binding.key] = binding.value
    return variables


def _read(path: Path, where: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise LanesError(f"Cannot read {where}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise LanesError(f"{where} is over {MAX_BYTES >> 20} MB, too large to hold settings.")
    return re.sub(r"\r+\n?", "\n", decode(data, where))


def _advice(text: str, error: str) -> str:
    """The line that the parser stopped at, and the usual cause of such a stop."""
    place = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(place.group(1)) - 1] if place else text.rstrip().rpartition("\n")[2]
    if any(quote in line for quote in _CURLY_QUOTES):
        cause = 'Replace the curly quotes with straight ones (").'
    elif line.startswith("```"):
        cause = "Remove the ``` lines that were pasted with it."
    elif "twice" in error:
        cause = "A table's heading may stand only once: move these keys under the first."
    elif "\xa0" in line:
        cause = "Replace the no-break space with a plain one."
    elif "\\" in line:
        cause = "A backslash is an escape inside double quotes: use single quotes."
    elif re.match(r"\s*[\w-]+\s*:", line):
        cause = "Write `key = value`, not `key: value`."
    elif re.match(r"\s*[\w-]+\s*=\s*[^\s\"'\[{]", line) and "overwrite" not in error:
        cause = 'Text and times go in quotes, as in "5m"; true and false are in lower case.'
    else:
        cause = ""
    line = re.sub(r"(?<=://)[^\s\"']+", "[masked]", line)  # An address may hold a token.
    return f"\n  {one_line(line)}\n{cause}".rstrip()
