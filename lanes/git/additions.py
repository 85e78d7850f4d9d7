"""Settles a conflict in which both sides only added lines at the same place, by keeping both blocks whole.

git's `union` driver will not do. It also keeps both sides of a line that both changed, and it writes the
lines that two blocks share only once, which runs two functions into each other.
"""

import re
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
_DEFINITION = re.compile(
    rb"^([ \t]*)(?:(?:export|default|async|pub) )*(?:def|class|function|func|fn) (\w+)", re.MULTILINE
)


@dataclass(frozen=True, slots=True)
class KeepBoth:
    """Says in which files both blocks may be kept."""

    settings: Settings
    has_own_checks: bool = False

    def allows(self, path: str, *, executable: bool) -> bool:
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


def keep_both_blocks(marked: bytes, our_label: str, their_label: str, *, is_new: bool) -> bytes | None:
    """`marked` has conflict markers in the diff3 style. None unless each conflict is two additions."""
    conflict = re.compile(
        rb"^(<+) %s[^\n]*\n(.*?)^\|+ [0-9a-f]{4,}[^\n]*\n(.*?)^>+ %s[^\n]*\n"
        % (our_label.encode(), their_label.encode()),
        re.MULTILINE | re.DOTALL,
    )
    parts: list[bytes] = []
    done = 0
    for found in conflict.finditer(marked):
        marker, ours, rest = found.groups()
        # There are more than two parts if a line of the text itself looks like the divider.
        base, *theirs = re.split(rb"(?m)^={%d}\r?\n" % len(marker), rest)
        if len(theirs) != 1:
            return None
        if is_new:
            base = _shared_heading(ours, theirs[0])
        if (both := _both_blocks(base, ours, theirs[0])) is None:
            return None
        parts += (marked[done : found.start()], both)
        done = found.end()
    return b"".join((*parts, marked[done:])) if parts else None


def _shared_heading(ours: bytes, theirs: bytes) -> bytes:
    pairs = zip(ours.splitlines(keepends=True), theirs.splitlines(keepends=True), strict=False)
    return b"".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _both_blocks(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """`base` is empty, unless it is a last line that lacked its newline, which git counts as changed."""
    if not (ours.startswith(base) and theirs.startswith(base)):
        return None
    ours, theirs = ours[len(base) :], theirs[len(base) :]
    # git also takes the same addition on both sides for one.
    if b"\n" + theirs in b"\n" + ours:
        return base + ours
    if b"\n" + ours in b"\n" + theirs:
        return base + theirs
    # In many languages the second definition of a name silently replaces the first, and no check would tell.
    return None if _defined_in(ours) & _defined_in(theirs) else base + ours + theirs


def _defined_in(block: bytes) -> set[tuple[bytes, bytes]]:
    definitions = _DEFINITION.findall(block)
    outermost = min((len(indent) for indent, _ in definitions), default=0)
    return {(indent, name) for indent, name in definitions if len(indent) == outermost}
