"""Path patterns, as in .gitignore."""

import re
from collections.abc import Callable
from functools import lru_cache

from lanes.model.errors import LanesError
from lanes.model.text import listed, one_line


@lru_cache(maxsize=4096)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(_anchored(pattern) for pattern in patterns).match_file
    except ValueError as error:
        cause = one_line(str(error))
    except re.error as error:
        cause = f"A pattern among {listed(patterns)} cannot be read: {error.msg}"
    raise LanesError(f"{cause}. Write paths as in .gitignore, such as src/**.")


def _anchored(pattern: str) -> str:
    if pattern in (".", "./"):
        return "*"
    return pattern[1:] if pattern.startswith("./") else pattern


def literal(path: str) -> str:
    """The pattern that matches this path alone."""
    return "/" + "".join(f"\\{letter}" if letter in "\\*?[]! #" else letter for letter in path)
