"""Path patterns, as in .gitignore."""

from collections.abc import Callable
from functools import lru_cache

from lanes.model.errors import LanesError
from lanes.model.text import one_line


@lru_cache(maxsize=4096)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(_anchored(pattern) for pattern in patterns).match_file
    except ValueError as error:
        raise LanesError(f"{one_line(str(error))}. Write paths as in .gitignore, such as src/**.") from None


def _anchored(pattern: str) -> str:
    if pattern in (".", "./"):
        return "*"
    return pattern[1:] if pattern.startswith("./") else pattern


def literal(path: str) -> str:
    """The pattern that matches this path alone."""
    return "/" + "".join(f"\\{letter}" if letter in "\\*?[]! #" else letter for letter in path)
