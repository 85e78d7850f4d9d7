"""Takes a shell command apart, as far as is needed to tell what it starts and where it writes."""

import re
import shlex
from typing import NamedTuple

from lanes.agents.permissions import QUOTED

_TOKEN = re.compile(
    rf"(?P<redirection>(?:\d+|&)?(?:>[>|&]?|<[<&]?))|(?P<separator>[;&|\n])|(?:{QUOTED}|[^\s;&|<>])+",
    re.DOTALL,
)
_DEVICES = ("/dev/null", "/dev/stdout", "/dev/stderr")
_LONGEST = 100_000


class Script(NamedTuple):
    commands: list[list[str]]  # The words of each simple command.
    written: list[str]  # The files that output is redirected to.


def parse(line: str) -> Script | None:
    """None if the words do not show all that would run, as with `$(...)` or a here-document."""
    if len(line) > _LONGEST:
        return None
    commands: list[list[str]] = [[]]
    written, redirection = [], ""
    for token in _TOKEN.finditer(line):
        if token["redirection"]:
            if (redirection := token.group()).endswith("<<"):
                return None
        elif token["separator"]:
            commands.append([])
            redirection = ""
        elif token.group() != "\\\n":
            if (word := _unquoted(token.group())) is None:
                return None
            if not redirection:
                commands[-1].append(word)
            elif ">" in redirection and not _is_stream(redirection, word):
                written.append(word)
            redirection = ""
    return Script([words for words in commands if words], written)


def _is_stream(redirection: str, target: str) -> bool:
    return target in _DEVICES or (redirection.endswith("&") and target.isdigit())


def _unquoted(word: str) -> str | None:
    expanded = re.sub(QUOTED, lambda found: found[0] if found[0][0] == '"' else "", word, flags=re.DOTALL)
    bare = re.sub(QUOTED, "", word, flags=re.DOTALL)
    # A comment is refused too, since a quotation mark in it would hide the next line.
    if (
        re.search(r"\$\(|`", expanded)
        or re.search(r"""[()'"\\]|^#""", bare)
        or ("$" in bare and "$'" in word)
    ):
        return None
    return "".join(shlex.split(word))
