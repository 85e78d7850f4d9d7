"""What one run of a test suite says of each test. A test's ID is its class name, a tab and its name."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from lanes.model.attempts import FailedTest, Failure
from lanes.model.text import listed, one_line, without_colours

_MOST_NAMED = 50
_LONGEST_ID = 500


class Report(Struct, frozen=True, kw_only=True, omit_defaults=True):
    passed: tuple[str, ...] = ()
    failed: dict[str, str] = {}  # each with its message
    skipped: tuple[str, ...] = ()
    by_runner: bool = False  # It comes from a known runner, and not from JUnit XML.
    stopped_early: bool = False  # The suite did not reach its end, or more than its tests failed.
    selective: bool = False  # Which tests run depends on the change.
    missing: bool = False  # The check passed, and gave no report.


def name_of(test_id: str) -> str:
    """A test's ID as a person reads it."""
    return "::".join(filter(None, test_id.split("\t", 1)))


def names_of(tests: Iterable[str]) -> str:
    return listed(list(map(name_of, tests)), 3)


def with_tests(failure: Failure, failed: dict[str, str]) -> Failure:
    """The failure, with these tests and the first one's message as its summary."""
    tests = tuple(
        FailedTest(test[:_LONGEST_ID], without_colours(failed[test])) for test in list(failed)[:_MOST_NAMED]
    )
    message = f": {one_line(tests[0].message, 160)}" if tests[0].message else ""
    return replace(failure, summary=f"{names_of(failed)} failed{message}", tests=tests)


def not_excused(failure: Failure, why: str) -> Failure:
    summary = f"{failure.summary.rstrip('.')}. known_failures does not apply, since {why}"
    return replace(failure, summary=summary)
