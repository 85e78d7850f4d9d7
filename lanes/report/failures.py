"""How failed tests and failures read, the same in every view."""

from lanes.model.attempts import FailedTest, Failure
from lanes.model.text import one_line

LOST_RACE = "Lost a race: it passes by itself, and fails only with what landed first."


def name_of_test(test_id: str) -> str:
    return one_line(" > ".join(filter(None, test_id.split("\t"))), 200)


def failed_test_line(test: FailedTest) -> str:
    return name_of_test(test.id) + (f": {one_line(test.message, 200)}" if test.message.strip() else "")


def failure_line(failure: Failure) -> str:
    """The first failed test, or else the summary."""
    if not failure.tests:
        return failure.summary
    more = f" (and {len(failure.tests) - 1:,} more)" if failure.tests[1:] else ""
    return failed_test_line(failure.tests[0]) + more
