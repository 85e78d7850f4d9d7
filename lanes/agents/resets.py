"""Reads from a limit's message when the limit ends."""

import io
import os
import re
import struct
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_UNIX_TIME = re.compile(r'(?:"resets_at": ?|limit reached\|)(\d{10})\b')
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001, "milli": 0.001}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|milli|m(?!o)|[dhs])[a-z]*"
_WAIT = re.compile(
    r"(?:(?:again|retry|resets?) (?:in|after) (?:~|about )?|server requested )"
    rf"((?:{_AMOUNT}[ ,]*(?:and )?)+)",
    re.IGNORECASE,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE = r"(?: ?\(?(?P<zone>(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|(?-i:[A-Z]\w*(?:/[\w+-]+)+|[A-Z]{2,5}\b|Z\b)))?"
# Such as codex's "try again at Mar 2nd, 2026 3:05 PM" and claude's "resets Mar 2, 3pm (Europe/Oslo)".
_CLOCK = re.compile(
    r"(?P<verb>again|resets?)(?: at| on)? "
    rf"(?:(?P<month>{'|'.join(_MONTHS)}) (?P<day>\d\d?)[a-z]*,? (?:(?P<year>\d{{4}}),? )?(?:at )?)?"
    rf"(?P<hour>1[0-2]|0?[1-9])(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m{_ZONE}",
    re.IGNORECASE,
)
_TIMESTAMP = re.compile(
    r"(?:again|resets?|access) (?:at|on|after) "
    rf"(\d{{4}}-\d\d-\d\d)(?:T| at | )(\d\d:\d\d(?::\d\d)?)(?:\.\d+)?{_ZONE}",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?", re.IGNORECASE)


def reset_time(message: str, now: float | None = None, env: Mapping[str, str] = os.environ) -> float | None:
    """The Unix time at which the limit ends. `env` is that of the program that printed the message."""
    message, now = message[:4000], time.time() if now is None else now
    if found := _UNIX_TIME.search(message):
        return float(found[1])
    if found := _WAIT.search(message):
        return now + sum(float(n) * _UNITS[unit] for n, unit in re.findall(_AMOUNT, found[1].lower()))
    # With a time that does not exist or a zone that is not known, backing off is better than a guess.
    with suppress(ValueError, OverflowError):
        if found := _CLOCK.search(message):
            return _clock_time(found, _zone(found["zone"], env, now), now)
        # A timestamp comes from the provider, whose own zone is not known.
        if (found := _TIMESTAMP.search(message)) and found["zone"]:
            stated = datetime.fromisoformat(f"{found[1]} {found[2]}")
            return stated.replace(tzinfo=_zone(found["zone"], env, now)).timestamp()
    return None


def _clock_time(found: re.Match[str], zone: tzinfo, now: float) -> float | None:
    today = datetime.fromtimestamp(now, zone).date()
    days = [today]
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        year = int(found["year"] or today.year + (month < today.month))
        days = [date(year, month, int(found["day"]))]
    elif found["verb"].lower() != "again":  # codex dates any other day, but claude does not date tomorrow.
        days.append(today + timedelta(days=1))
    hour = int(found["hour"]) % 12 + (12 if found["half"].lower() == "p" else 0)
    stated = [datetime(day.year, day.month, day.day, hour, int(found["minute"] or 0)) for day in days]
    # The seconds were cut off, and an hour comes twice when the clocks go back.
    ends = [each.replace(tzinfo=zone, fold=fold).timestamp() + 60 for each in stated for fold in (0, 1)]
    if now - 3600 < ends[1] <= now:
        return None  # It has only just passed, so tomorrow is not meant.
    return next((end for end in ends if end > now), None)


def _zone(name: str | None, env: Mapping[str, str], now: float) -> tzinfo:
    """The zone that a message names, or else the program's own."""
    if not name:
        return _local_zone(env)
    if name in ("Z", "UTC", "GMT"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-span if offset[1] == "-" else span)
    local = _local_zone(env)
    with suppress(KeyError, OSError):
        return local if datetime.fromtimestamp(now, local).tzname() == name else ZoneInfo(name)
    raise ValueError(f"unknown time zone {name}")


def _local_zone(env: Mapping[str, str]) -> tzinfo:
    """Reads TZ as the C library does: a file, a name, or a POSIX rule such as `CST-8`."""
    value = env.get("TZ", "/etc/localtime").removeprefix(":")
    if value.startswith("/"):
        with suppress(OSError), open(value, "rb") as file:
            return ZoneInfo.from_file(file)
    if not value or value.startswith("/"):
        return UTC
    with suppress(KeyError, OSError, ValueError):
        return ZoneInfo(value)
    # zoneinfo reads a rule only at the end of a zone's file, so this is a file with nothing else in it.
    section = struct.pack(">5s15x6l6x4s", b"TZif2", 0, 0, 0, 0, 1, 4, b"UTC")
    return ZoneInfo.from_file(io.BytesIO(section * 2 + f"\n{value}\n".encode()))
