"""Finds the tests that a change removes or skips, by reading their files.

A test that was only moved or renamed is not lost. So each test from before the change is paired with one from
after it, by ever looser likeness: its full name in the same file, its own name in any file, the same words,
and most of the same words. One that became a case of a parametrized test is not lost either. A file fails if,
net of the tests that it gained, it lost more than half. A smaller loss is only remarked on. Any new marker
that skips a test fails.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from lanes.git.objects import Change, Entry
from lanes.suites.definitions import Definition, definitions
from lanes.suites.skip_markers import skip_markers
from lanes.suites.source import Language, code_of, language_of

_TEST_NAME = r"(^|/)(test_[^/]*|tests?\.(py|rs|sh))$|[._-](test|spec)s?\.\w+$|Tests?\.(java|kt|cs|php|swift)$"
_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|specs?)/.*\.(py|[cm]?[jt]sx?|rs|go|rb|java|kt|cs|php|swift|c|cc|cpp|sh|bats|exs)$"
    rf"|(^|/)conftest\.py$|{_TEST_NAME}"
)
_DATA = re.compile(r"(^|/)_*(fixtures?|testdata|mocks)[\w-]*/|\.(txt|md)$")
_OVER_CASES = re.compile(r"parametrize|\b(each|forEach|for|subTest)\b|#\[(case|test_case)|Parameterized")


class Finding(NamedTuple):
    text: str
    fails: bool


class _Version:
    """A test file before or after the change."""

    def __init__(self, path: str, source: bytes) -> None:
        self.is_blank = not source.strip()
        self.tests = definitions(path, source)
        self.markers = skip_markers(path, source)
        text, _ = code_of(language_of(path) or Language.JVM, source)
        self.lines = Counter(filter(None, map(str.strip, text.splitlines())))


class _File:
    def __init__(self, change: Change, read: Callable[[Entry | None], bytes]) -> None:
        self.change, self.path = change, change.path
        self.old, self.new = _Version(self.path, read(change.old)), _Version(self.path, read(change.new))
        self.added_lines = self.new.lines - self.old.lines
        # These two shrink as tests that went are paired with tests that came.
        self.lost, self.gained = list(self.old.tests), list(self.new.tests)


def weakened_tests(changes: list[Change], read: Callable[[Entry | None], bytes]) -> Iterator[Finding]:
    # Rust keeps tests beside the code.
    files = [_File(each, read) for each in changes if _TEST_FILE.search(each.path) or each.path[-3:] == ".rs"]
    added_lines = {line for file in files for line in file.added_lines}
    successors = {file: _successor(file, files) for file in files}
    for file, successor in successors.items():
        _pair(list({file, successor or file}), lambda test: test.names)
    _pair(files, lambda test: test.names[-1])
    _pair(files, _words)
    _pair_similar(files)
    _drop_folded(files)
    in_new_files = sum(len(file.gained) for file in files if not file.change.old)
    for file, successor in successors.items():
        was_split = not successor and len(file.lost) < len(file.old.tests)
        gained = len(successor.gained) if successor else in_new_files if was_split else 0
        yield from _removals(file, successor, gained, added_lines)
    yield from _new_markers(files)


def _words(test: Definition) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", test.text.replace(test.names[-1], "", 1)))


def _pair(files: list[_File], key: Callable[[Definition], object]) -> None:
    def without(tests: list[Definition], counts: Counter[object]) -> Iterator[Definition]:
        for test in tests:
            counts[found := key(test)] -= 1
            if counts[found] < 0:
                yield test

    lost = Counter(key(test) for file in files for test in file.lost)
    gained = Counter(key(test) for file in files for test in file.gained)
    for file in files:
        file.lost, file.gained = list(without(file.lost, gained)), list(without(file.gained, lost))


def _pair_similar(files: list[_File]) -> None:
    """Pairs the tests that were both renamed and edited."""
    gained = [(_words(test), test, file) for file in files for test in file.gained]
    for file in files:
        for test in list(file.lost):
            words = _words(test)
            for at, (others, other, owner) in enumerate(gained):
                if 3 * len(words & others) >= 2 * max(len(words), len(others)):
                    file.lost.remove(test)
                    owner.gained.remove(other)
                    del gained[at]
                    break


def _drop_folded(files: list[_File]) -> None:
    """A test became a case of another if the words that set it apart are in the lines that were added."""
    tables = (
        file
        for file in files
        if any(_OVER_CASES.search(test.decorators + test.text) for test in file.new.tests)
    )
    text = "\n".join(line for file in tables for line in file.added_lines)
    added = set(re.findall(r"\w+", text))
    for start, stop in re.findall(r"\brange\((?:(\d{1,4}), *)?(\d{1,4})\)", text):
        added.update(map(str, range(int(start or 0), int(stop))))
    for file in (each for each in files if each.lost):
        uses = Counter(word for test in file.old.tests for word in _words(test))
        for test in list(file.lost):
            words = {word for word in _words(test) if 2 * uses[word] <= len(file.old.tests)} or _words(test)
            if _mostly_in(words, added):
                file.lost.remove(test)


def _mostly_in(items: Iterable[str], others: set[str] | Counter[str]) -> bool:
    found = [each in others for each in items]
    return 3 * sum(found) >= 2 * len(found)


def _successor(file: _File, files: list[_File]) -> _File | None:
    """The file itself, or the one that it was renamed to."""
    if file.change.new:
        return file
    added = [each for each in files if not each.change.old]
    name = posixpath.basename(file.path)
    same_name = (each for each in added if posixpath.basename(each.path) == name)
    same_text = (each for each in added if _mostly_in(file.old.lines, each.new.lines))
    return next(same_name, None) or next(same_text, None)


def _removals(file: _File, successor: _File | None, gained: int, added_lines: set[str]) -> Iterator[Finding]:
    had, lost = len(file.old.tests), len(file.lost)
    gone = "deleted" if not successor else "emptied" if successor.new.is_blank else None
    if _DATA.search(file.path):
        fails = False
    elif had:
        fails = 2 * (lost - gained) > had
    else:  # Its tests are of a kind that lanes cannot count, or it holds their helpers.
        fails = bool(gone and _TEST_FILE.search(file.path)) and not _mostly_in(file.old.lines, added_lines)
    if fails and gone:
        yield Finding(f"{file.path} was {gone}", fails)
    elif lost:
        share = f"{lost} of its {had} tests" if had > 1 else "its only test"
        yield Finding(f"{file.path} lost {share}" + (f", and gained {gained}" if gained else ""), fails)
    elif had and successor and re.search(_TEST_NAME, file.path) and not re.search(_TEST_NAME, successor.path):
        yield Finding(f"{file.path} became {successor.path}, which is not named like a test", False)


def _new_markers(files: list[_File]) -> Iterator[Finding]:
    """A marker that another file lost has moved with its test."""
    moved = Counter(each for file in files for each in (file.old.markers - file.new.markers).elements())
    for file in files:
        arrived = (file.new.markers - file.old.markers) & moved
        moved -= arrived
        before = Counter(marker.kind for marker in file.old.markers.elements())
        after = Counter(marker.kind for marker in (file.new.markers - arrived).elements())
        for kind in after - before:
            yield Finding(f"{file.path} has a new {kind}", True)
