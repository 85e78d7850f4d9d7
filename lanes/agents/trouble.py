"""Tells a provider's trouble from a task's failure. Only a program's own error messages come here.

A program's error code is used where it gives one. These patterns are for the rest. They cover what the four
programs retry or refuse to retry, and what their providers say of a request that can never succeed.
"""

import re
from collections.abc import Iterable

from lanes.model.agents import Ending

CREDENTIALS = (
    r"api[ _-]?key|not logged in|(log|sign) ?in (again|to continue)|/login|unauthori[sz]ed|authenticat"
    r"|auth method|could not be refreshed|invalid_grant|credentials|token.{0,40}(expired|revoked)"
    r"|workload identity"
)
_BARRED = (
    r"(account|organi[sz]ation|your access).{0,40}(on hold|disabled|suspended|deactivated|terminated)"
    r"|disabled (for your org|by your admin)|verify your account|blocked by cloudflare"
    r"|to use codex with|not available on .{0,40}plan|doesn.t include (extra )?usage|requires usage credits"
    r"|limit(:| is set to) \$?0(?!\.?\d)|location is not supported"
)
_TOO_LARGE = r"request[ _]too[ _]large|input_too_large|stdin input exceeds|body exceeds \d+ bytes"
_THROTTLED = r"rate.?limit|too many requests|throttl|rate increased too quickly|slow_down"
_CONTEXT_FULL = (
    r"context[ _](window|length|overflow|size)|(prompt|input)( is)? too long|input token count"
    r"|(prompt|input) (exceeds (the )?max|length)|exceeds the limit of \d|reduce the length of the messages"
    r"|too many tokens|token limit|max_output_tokens|output token maximum"
)
_REFUSED = (
    r"content[ _](management[ _])?(filter|policy)|usage polic|legal/aup|invalid[ _]prompt|(cyber|bio)_policy"
    r"|(request|content|message|prompt) (was|has been) (flagged|blocked)|safeguards flagged"
    r"|response was blocked|safety (reasons|system)|refused to (complete|answer)"
    r"|stopped with: (\w*safety|sensitive|recitation|prohibited|blocklist|spii|guardrail)"
    r"|image poisoning|(not represent a valid|could not process) image|image exceeds"
)
_ENDS_BY_ITSELF = (
    r"(?<!connection )\bresets? (at|in|on|after|\d|\w{3} \d)|will reset|regain access|retry (in|after) ~?\d"
)
_NO_CREDIT = (
    r"insufficient[ _](\w+_)?(quota|balance|credits|funds)|quota exceeded\. check|credit balance"
    r"|out of (extra |usage )?(credits|usage|budget)|spend(ing)?[ _](cap|limit)"
)
_USED_UP = (
    r"usage.?limit|hit your|reached (your|today)|allowance|resource.{0,10}exhausted|exhausted your"
    r"|retry delay|\"code\": ?\"?1308\b"
)
_NO_MODEL = r"model.{0,80}(not[ _]found|not exist|not supported)|unknown model|missing environment"
_BUSY = (
    r"overloaded|at capacity|capacity.(exceeded|exhausted)|high demand|unavailable|server.{0,16}busy"
    r"|admission ceiling|(server|internal|\"api).?error|bad gateway|provider.?returned.?(an.?)?error"
    r"|upstream.{0,15}(connect|fail|error)|(forward|retrying) upstream|failure while generating"
    r"|(finish_reason|stopped with): (error|malformed_response)|empty response"
    r"|\bRetriableError|transient API error"
    r"|(retry|try|repeat) (your|the) request|[ (](50[0234]|52[0459])\b(?![.,]\d)"
)
_DISCONNECTED = (
    r"time(d? )?out|connection.{0,25}(error|refused|reset|failed|lost|closed)|unable to connect"
    r"|network.?error|fetch failed|error sending request|request to \S+ failed|reading the server response"
    r"|socket hang up|other side closed|websocket.?(closed|error|connection)|reset before headers|terminated"
    r"|stream.{0,20}(disconnected|interrupted|ended|failed|cancell?ed)|ended without|incomplete json"
    r"|before (completing|it was complete)|cut short after|premature.close|http2 request|getaddrinfo"
    r"|\bE(CONN[A-Z]+|NOTFOUND|AI_AGAIN|(NET|HOST)(UNREACH|DOWN)|TIMEDOUT|PIPE|PROTO)\b|\b(UND_ERR|ERR_SSL)_"
)
# The first match wins. These words say more than the status code beside them.
_CAUSES = (
    (Ending.UNUSABLE, _BARRED),
    (Ending.FAILED, _TOO_LARGE),
    # A provider also says "too many tokens" of those in one minute.
    (Ending.FAILED, rf"^(?!429|.*({_THROTTLED}|quota|per min)).*({_CONTEXT_FULL})"),
    (Ending.FAILED, _REFUSED),
    (Ending.LIMITED, _ENDS_BY_ITSELF),
    (Ending.UNUSABLE, _NO_CREDIT),
    (Ending.LIMITED, f"{_USED_UP}|{_THROTTLED}"),
    # A limit's message may link to the billing page.
    (Ending.UNUSABLE, "billing|available balance|^[^:]*:(upgrade your plan|add a payment method)"),
    (Ending.LIMITED, "quota"),
)
# These count only if the status says nothing. So "503 authentication is unavailable" is a passing error, and
# "403 model unavailable" is not.
_HINTS = ((Ending.UNUSABLE, f"{CREDENTIALS}|{_NO_MODEL}"), (Ending.OVERLOADED, f"{_BUSY}|{_DISCONNECTED}"))
_STATUS = re.compile(
    r"(?:^|(?:status|code\"?|error|failed|HTTP):? ?\(?)([45]\d\d)\b(?![.,]\d)", re.IGNORECASE
)
_STATUSES = {
    **dict.fromkeys((401, 402, 403, 404, 407), Ending.UNUSABLE),
    **dict.fromkeys((408, 409, *range(499, 600)), Ending.OVERLOADED),
    413: Ending.FAILED,
    429: Ending.LIMITED,
}


def known_cause(message: str, status: int | None = None) -> Ending | None:
    """FAILED is for what is known to be the task's own fault, and None for an error that is not known."""
    message = message[:4000]
    if status is None and (found := _STATUS.search(message)):
        status = int(found[1])
    message = f"{status}:{message}"
    return _first_match(_CAUSES, message) or _STATUSES.get(status or 0) or _first_match(_HINTS, message)


def is_lasting(message: str) -> bool:
    """Whether what a program calls a limit is a plan or a balance that waiting will not restore."""
    return _first_match(_CAUSES, message[:4000]) is Ending.UNUSABLE


def _first_match(causes: Iterable[tuple[Ending, str]], message: str) -> Ending | None:
    flags = re.IGNORECASE | re.DOTALL
    return next((ending for ending, pattern in causes if re.search(pattern, message, flags)), None)
