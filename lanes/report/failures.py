"""How failed tests and failures read, the same in every view."""

from collections.abc import Sequence

from lanes.model.attempts import FailedTest
from lanes.model.reports import name_of
from lanes.model.text import one_line

LOST_RACE = "Lost a race: it passes by itself, and fails only with what landed first."


def name_of_test(test_id: str) -> str:
    return one_line(name_of(test_id), 200)


def failed_test_line(test: FailedTest) -> str:
    return name_of_test(test.id) + (f": {one_line(test.message, 200)}" if test.message.strip() else "")


def outcome_lead_in(reason: str) -> str:
    """The part of a reason that comes before the agent's own words, such as "The agent asks:"."""
    return f"{reason.partition(':')[0]}:"


def led_by_tests(why: str, tests: Sequence[FailedTest]) -> list[str]:
    """The failed tests and then the reason, as lines. A reason that names the first test takes its place."""
    lines = [failed_test_line(test) for test in tests]
    return [why, *lines[1:]] if tests and name_of_test(tests[0].id) in why else [*lines, why]
