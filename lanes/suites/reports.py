"""Reads a check's reports. One that is too large, is malformed or tells of a build error counts as none."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from lanes.model.reports import Report
from lanes.model.text import one_line

_MOST_BYTES = 64 << 20
_LONGEST_MESSAGE = 300
# How pytest, gotestsum and jest-junit name the stand-in for a file that did not load.
_BUILD_ERRORS = ("collection failure", "[build failed]", "[setup failed]", "Test suite failed to run")

_Case = tuple[str, str, Literal["passed", "failed", "skipped"], str]  # class, name, outcome, message


class _AdapterReport(msgspec.Struct):
    tests: list[_Case]
    stopped_early: bool


def read_junit(files: list[Path], mask: Callable[[str], str]) -> Report | None:
    try:
        if not _are_readable(files):
            return None
        return _report([case for file in files for case in _junit_cases(file)], mask)
    except (OSError, SyntaxError, ValueError, LookupError, RecursionError):
        return None


def read_adapters(files: list[Path], mask: Callable[[str], str]) -> Report | None:
    """An adapter makes its file at the start, and fills it only if the runner got to its tests."""
    try:
        if not _are_readable(files):
            return None
        parts = [msgspec.json.decode(file.read_bytes(), type=_AdapterReport) for file in files]
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    report = _report((case for part in parts for case in part.tests), mask)
    # With several runners in a row, a failure in one may have kept the next from starting.
    stopped_early = len(parts) > 1 or parts[0].stopped_early
    return msgspec.structs.replace(report, by_runner=True, stopped_early=stopped_early)


def _are_readable(files: list[Path]) -> bool:
    return all(map(Path.is_file, files)) and 0 < sum(file.stat().st_size for file in files) <= _MOST_BYTES


def _junit_cases(file: Path) -> Iterator[_Case]:
    from junitparser import JUnitXml, JUnitXmlError, Skipped  # It is slow to load.

    try:
        suites = JUnitXml.fromfile(str(file))
    except JUnitXmlError as error:
        raise ValueError from error
    for suite in suites:
        for case in suite:
            group, name = case.classname or "", case.name or ""
            faults = [result for result in case.result if not isinstance(result, Skipped)]
            if not faults:
                yield group, name, "skipped" if case.result else "passed", ""
                continue
            message = faults[0].message or faults[0].text or ""
            if not name or message.startswith(_BUILD_ERRORS) or name.endswith(_BUILD_ERRORS):
                raise ValueError
            yield group, name, "failed", message


def _report(cases: Iterable[_Case], mask: Callable[[str], str]) -> Report:
    """Of tests that share an ID, a failed one counts first, and then one that passed."""
    found: dict[str, dict[str, str]] = {"passed": {}, "failed": {}, "skipped": {}}
    for group, name, outcome, message in cases:
        test_id = mask(group.replace("\t", " ") + "\t" + name).replace("\n", " ").replace("\r", " ")
        found[outcome].setdefault(test_id, message and one_line(mask(message), _LONGEST_MESSAGE))
    passed, failed, skipped = found.values()
    return Report(
        passed=tuple(test for test in passed if test not in failed),
        failed=failed,
        skipped=tuple(test for test in skipped if test not in failed and test not in passed),
    )
