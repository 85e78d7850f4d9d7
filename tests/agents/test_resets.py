"""When a limit's message says that it ends."""

from datetime import UTC, datetime

import pytest

from lanes.agents.resets import reset_time

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()
HOUR = 3600
MINUTE = 60  # A clock's time is read as the end of that minute.


@pytest.mark.parametrize(
    ("message", "wait"),
    [
        ("Try again in ~41 min.", 41 * 60),
        ("try again in 2 days 3 hours 1 minute", 51 * HOUR + 60),
        ("Please retry in 250ms", 0.25),
        ("Please retry in 500 milliseconds", 0.5),
        ("Allowance reached (resets in 12d 4h).", 292 * HOUR),
        ("Server requested 120s retry delay (max: 60s)", 120),
        ("or try again at 2:35 PM.", 2 * HOUR + 36 * 60),
        ("Try again at Mar 2nd, 2026 11:59 AM.", 24 * HOUR),
        ("resets 9am", 21 * HOUR + MINUTE),
        ("resets 11pm (Asia/Tokyo)", 2 * HOUR + MINUTE),
        ("resets 12am (Etc/GMT-9)", 3 * HOUR + MINUTE),
        ("resets Mar 2 at 5:30pm (UTC+05:30)", 24 * HOUR + MINUTE),
        ("resets Feb 28, 12pm (UTC)", 364 * 24 * HOUR + MINUTE),
        ("You will regain access on 2026-03-02 at 00:00 UTC.", 12 * HOUR),
        ("It will reset at 2026-03-01T21:00:00+08:00", HOUR),
        ("It will reset at 2026-03-01 21:00:00", None),  # in the provider's zone
        ("resets 11:58am (UTC)", None),
        ("resets 3pm (Mars/Olympus)", None),
        ("try again at 9:00 AM.", None),
        ("try again at 77:00 PM.", None),
        ("try again at Feb 31st, 2027 1:00 PM.", None),
        ("try again in 1 month", None),
        ("try again later", None),
    ],
)
def test_the_reset(message, wait):
    assert reset_time(message, NOON, {"TZ": "UTC"}) == (wait and NOON + wait)


@pytest.mark.parametrize(
    ("zone", "hours_ahead"),
    [
        ("", 0),
        ("CST-8", 8),
        ("<+0530>-5:30", 5.5),
        ("AEST-10AEDT,M10.1.0,M4.1.0/3", 11),
        (":America/New_York", -5),
        ("/usr/share/zoneinfo/Asia/Tokyo", 9),
    ],
)
def test_a_time_is_read_in_the_zone_of_the_program(zone, hours_ahead):
    found = reset_time("Try again at Mar 2nd, 2026 11:59 AM.", NOON, {"TZ": zone})
    assert found == NOON + (24 - hours_ahead) * HOUR


def test_today_is_the_day_in_that_zone():
    assert reset_time("try again at 2:59 AM.", NOON, {"TZ": "<+14>-14"}) == NOON + HOUR


def test_a_zone_that_cannot_be_read_gives_no_time():
    assert reset_time("try again at 2:59 PM.", NOON, {"TZ": "Europe/Nowhere"}) is None


def test_an_hour_that_comes_twice_is_the_one_that_is_still_ahead():
    now = datetime(2026, 11, 1, 6, 10, tzinfo=UTC).timestamp()  # 1:10 in New York, for the second time
    assert reset_time("try again at 1:29 AM.", now, {"TZ": "America/New_York"}) == now + 20 * 60
