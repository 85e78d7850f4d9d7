"""What one run of a test suite says of each test. A test's ID is its class name, a tab and its name."""

from msgspec import Struct


class Report(Struct, frozen=True, kw_only=True, omit_defaults=True):
    passed: tuple[str, ...] = ()
    failed: dict[str, str] = {}  # each with its message
    skipped: tuple[str, ...] = ()
    by_runner: bool = False  # It comes from a known runner, and not from JUnit XML.
    stopped_early: bool = False  # or something other than its tests failed too
    selective: bool = False  # Which tests run depends on the change.
    missing: bool = False  # The check passed, and gave no report.


def name_of(test_id: str) -> str:
    """As a person reads it."""
    return "::".join(filter(None, test_id.split("\t", 1)))
