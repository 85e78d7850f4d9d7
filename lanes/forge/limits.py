"""When a forge's rate limits allow the next request, by the rules that GitHub documents."""

import time
from email.utils import mktime_tz, parsedate_tz

from httpx import Headers

_FIRST_BACKOFF = 60
_LONGEST_WAIT = 3660  # A primary limit lasts an hour.


class Limits:
    def __init__(self) -> None:
        self.until = 0.0  # Unix time
        self._backoff = _FIRST_BACKOFF

    def update(self, status: int, headers: Headers, message: str) -> bool:
        """Sets `until` from a reply. Returns whether that reply was a refusal because of a limit."""
        now = time.time()
        forge_now = _date(headers.get("date", "")) or now  # The forge's clock may differ from ours.
        waits = []
        if status in (403, 429, 503) and (after := headers.get("retry-after")):
            waits.append(float(after) if after.isdecimal() else (_date(after) or forge_now + 60) - forge_now)
        reset = headers.get("x-ratelimit-reset", "")
        if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            waits.append(float(reset) - forge_now)
        refused = status == 429 or (status in (403, 503) and (bool(waits) or "rate limit" in message.lower()))
        if refused and not waits:
            waits.append(self._backoff)
            self._backoff *= 2
        elif status < 400:
            self._backoff = _FIRST_BACKOFF
        if waits:
            self.until = now + min(max(*waits, 1), _LONGEST_WAIT)
        return refused


def _date(text: str) -> float | None:
    return mktime_tz(parts) if (parts := parsedate_tz(text)) else None
