"""The providers' messages that the mock API does not provoke."""

from datetime import datetime

import pytest

from lanes.agents.trouble import classify, reset_time
from lanes.model.agents import Ending

NOON = datetime(2026, 3, 1, 12).timestamp()


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ("Your access token could not be refreshed. Please log out and sign in again.", Ending.UNUSABLE),
        ("unexpected status 402", Ending.UNUSABLE),
        ("You have hit your ChatGPT usage limit (plus plan). Try again in ~41 min.", Ending.LIMITED),
        ("We're currently experiencing high demand", Ending.OVERLOADED),
        ("unexpected status 502", Ending.OVERLOADED),
        ("the patch failed at line 429", Ending.FAILED),
    ],
)
def test_the_cause(message, ending):
    assert classify(message) is ending


@pytest.mark.parametrize(
    ("message", "wait"),
    [
        ("Try again in ~41 min.", 41 * 60),
        ("try again in 2 days 3 hours 1 minute", 2 * 86400 + 3 * 3600 + 60),
        ("Please retry in 250ms", 0.25),
        ("or try again at 2:35 PM.", 2 * 3600 + 36 * 60),  # the end of that minute
        ("Try again at Mar 2nd, 2026 11:59 AM.", 86400),
        ("try again at 9:00 AM.", None),
        ("try again at 77:00 PM.", None),
        ("try again later", None),
    ],
)
def test_the_reset(message, wait):
    assert reset_time(message, NOON) == (wait and NOON + wait)
