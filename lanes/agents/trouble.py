"""Tells a provider's trouble from a task's failure. Only a program's own error messages come here."""

import re
import time
from datetime import datetime, timedelta

from lanes.model.agents import Ending

CREDENTIALS = (
    r"api[ _-]?key|not logged in|log ?in again|/login|unauthori[sz]ed|authenticat|auth method"
    r"|could not be refreshed|invalid_grant|credentials"
)
# The first match wins. A status code alone says less than the words beside it.
_CAUSES = (
    (Ending.FAILED, r"context[ _](window|length|overflow)|prompt is too long|input token count"),
    (
        Ending.LIMITED,
        r"usage[ _]limit|hit your|reached your|resource.{0,10}exhausted|retry (in|after)|will reset",
    ),
    (Ending.UNUSABLE, r"insufficient_quota|quota exceeded\. check|credit balance|out of credits|billing"),
    (Ending.LIMITED, r"rate[ _]limit|too many requests|quota"),
    (Ending.UNUSABLE, CREDENTIALS),
    (
        Ending.UNUSABLE,
        r"model.{0,80}(not[ _]found|not exist|not supported)|unknown model|missing environment",
    ),
    (
        Ending.OVERLOADED,
        r"overloaded|at capacity|high demand|unavailable|internal (server )?error|bad gateway|timed out"
        r"|connection (error|refused|reset|failed)|unable to connect|fetch failed|error sending request"
        r"|stream disconnected|socket hang up|network error|\bE(CONN[A-Z]+|NOTFOUND|AI_AGAIN|NETUNREACH)\b",
    ),
)
_STATUS = re.compile(r"(?:^|status:? |error: )([45]\d\d)\b", re.IGNORECASE)
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|[dhms])[a-z]*"
_WAIT = re.compile(rf"(?:again in|retry in|retry after|reset after) ~?((?:{_AMOUNT}[ ,]*)+)", re.IGNORECASE)
_CLOCK = re.compile(r"again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)


def classify(message: str, status: int | None = None) -> Ending:
    message = message[:4000]
    for ending, pattern in _CAUSES:
        if re.search(pattern, message, re.IGNORECASE):
            return ending
    if status is None and (found := _STATUS.search(message)):
        status = int(found[1])
    if status in (401, 402, 403, 404):
        return Ending.UNUSABLE
    if status == 429:
        return Ending.LIMITED
    return Ending.OVERLOADED if status and (status == 408 or status >= 500) else Ending.FAILED


def reset_time(message: str, now: float | None = None) -> float | None:
    """The Unix time at which a limit's message says that it ends."""
    now = time.time() if now is None else now
    if found := re.search(r'"resets_at": ?(\d{10})\b', message):
        return float(found[1])
    if found := _WAIT.search(message):
        return now + sum(float(n) * _UNITS[unit] for n, unit in re.findall(_AMOUNT, found[1].lower()))
    if found := _CLOCK.search(message):
        month, day, year, clock = found.groups()
        date = f"{month} {day} {year}" if month else datetime.fromtimestamp(now).strftime("%b %d %Y")
        try:
            minute = datetime.strptime(f"{date} {clock}", "%b %d %Y %I:%M %p")
        except ValueError:
            return None
        end = (minute + timedelta(minutes=1)).timestamp()  # the seconds were cut off
        return end if end > now else None
    return None
