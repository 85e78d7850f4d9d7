"""Resolves a conflict in which both sides only added lines at the same place, by keeping both blocks whole.

git's `union` driver will not do. It also keeps both sides of a line that both changed, and it writes the
lines that two blocks share only once, which runs two functions into each other.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath

from lanes.model.globs import matcher
from lanes.model.settings import Settings

_PROSE_AND_LISTS = (
    *("*.md", "*.markdown", "*.mdx", "*.rst", "*.adoc", "*.org", "*.txt", "!CMakeLists.txt"),
    *("*.csv", "*.tsv", "*.jsonl", "*.list", "*.log", "go.sum", "requirements*.in", "MANIFEST.in"),
    *(".*ignore", ".gitattributes", ".mailmap"),
)
_CODE_WITHOUT_A_SUFFIX = re.compile(r"\..*|.*file|BUILD|WORKSPACE|configure")
# Any other file that both sides created is two drafts of one thing, and not a file that grew.
_GROWING = re.compile(r"(change(log|s)|news|history|authors|contributors|requirements)\b.*|\..*ignore", re.I)
# As in Markdown, reStructuredText and INI files.
_HEADING = re.compile(rb"^(#{1,6} |.+\n[=~-]{4,}$|\[[^]\n]+\]+$)", re.MULTILINE)
_ANNOTATION = re.compile(rb"\s*(@\w|#\[|///|\*/|/\*\*)")  # It is about the line after it.
_DEFINITION = re.compile(
    rb"^([ \t]*)(?:(?:export|default|async|pub) )*(?:def|class|function|func|fn) (\w+)", re.MULTILINE
)


@dataclass(frozen=True, slots=True)
class KeepBoth:
    """Says in which files both blocks may be kept."""

    settings: Settings
    has_own_checks: bool = False
    commits: tuple[str, str] | None = None  # the work's base, and what it is being put on
    has_failed: bool = False  # Then an agent gets the markers, unless they would hold other tasks' lines.

    def allows(self, path: str, *, executable: bool) -> bool:
        """Any file may if a check will test the result. With no check, only prose and lists may."""
        settings = self.settings
        if matcher(tuple(settings.regenerate))(path):
            return False
        if self.has_own_checks or settings.held_out_check:
            return True
        if any(not check.paths or matcher(check.paths)(path) for check in settings.check):
            return True
        name = PurePosixPath(path)
        if name.suffix or _CODE_WITHOUT_A_SUFFIX.fullmatch(name.name):
            return matcher(_PROSE_AND_LISTS)(name.name)
        return not executable


def is_growing(path: str) -> bool:
    """Whether tasks add to a file of this name, so that the first two may both create it."""
    name = PurePosixPath(path).name
    return bool(_GROWING.fullmatch(name)) and ("." not in name or matcher(_PROSE_AND_LISTS)(name))


def keep_both_blocks(
    marked: bytes,
    our_label: str,
    their_label: str,
    *,
    is_new: bool,
    has_failed: bool,
    never_landed: Callable[[bytes], bool],
) -> bytes | None:
    """Resolves a file that has markers in the diff3 style. None unless each conflict is two additions."""
    if not (opening := re.search(rb"(?m)^(<+) %s" % our_label.encode(), marked)):
        return None
    size = len(opening[1])
    conflict = re.compile(
        rb"^<{%d} %s[^\n]*\n(.*?)^\|{%d} [0-9a-f]{4,}[^\n]*\n(.*?)^>{%d} %s[^\n]*\n"
        % (size, our_label.encode(), size, size, their_label.encode()),
        re.MULTILINE | re.DOTALL,
    )
    parts: list[bytes] = []
    done = 0
    for found in conflict.finditer(marked):
        ours, rest = found.groups()
        # There are more than two parts if a line of the text itself looks like the divider.
        base, *theirs = re.split(rb"(?m)^={%d}\r?\n" % size, rest)
        if len(theirs) != 1:
            return None
        if is_new:
            base = _shared_heading(ours, theirs[0])
        both = None if has_failed else _both_blocks(base, ours, theirs[0])
        if both is None and base and (added := _without(base, theirs[0])) and never_landed(base):
            # Their work was built on lines of another task's, which has since been repaired or held back.
            both = _both_blocks(b"", ours, added)
        if both is None:
            return None
        parts += (marked[done : found.start()], both)
        done = found.end()
    return b"".join((*parts, marked[done:])) if parts else None


def _without(base: bytes, block: bytes) -> bytes | None:
    if block.startswith(base):
        return block.removeprefix(base)
    return block.removesuffix(base) if block.endswith(b"\n" + base) else None


def _shared_heading(ours: bytes, theirs: bytes) -> bytes:
    pairs = zip(ours.splitlines(keepends=True), theirs.splitlines(keepends=True), strict=False)
    return b"".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _both_blocks(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Joins two additions in an order in which neither breaks the other, or returns None if there is none.

    `base` is empty, unless it is a last line that lacked its newline, which git counts as changed.
    """
    if not (ours.startswith(base) and theirs.startswith(base)):
        return None
    ours, theirs = ours[len(base) :], theirs[len(base) :]
    if ours.startswith(theirs) or theirs.startswith(ours):  # git also takes the same addition for one.
        return base + max(ours, theirs, key=len)
    # In many languages the second definition of a name silently replaces the first, and no check would tell.
    if _defined_in(ours) & _defined_in(theirs):
        return None
    for first, second in ((ours, theirs), (theirs, ours)):
        if _may_follow(_lines(first), _lines(second)):
            return base + first + second
    # git shifts a block that begins like the text after it. Two such blocks end alike, and fit together.
    return base + ours + theirs if ours.splitlines()[-1] == theirs.splitlines()[-1] else None


def _may_follow(first: list[bytes], second: list[bytes]) -> bool:
    """Whether neither block comes between the other and the old text to which that one belongs."""
    if not (first and second):
        return True
    if _indent(second[0]) > min(map(_indent, first)):
        return False
    if _HEADING.search(b"\n".join(first)) and not _HEADING.match(b"\n".join(second[:2])):
        return False
    return not _ANNOTATION.match(first[-1]) or all(map(_ANNOTATION.match, second))


def _lines(block: bytes) -> list[bytes]:
    return [line for line in block.splitlines() if line.strip()]


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _defined_in(block: bytes) -> set[tuple[bytes, bytes]]:
    definitions = _DEFINITION.findall(block)
    outermost = min((len(indent) for indent, _ in definitions), default=0)
    return {(indent, name) for indent, name in definitions if len(indent) == outermost}
