"""Turns an address into a way to send a message. Only the sending process imports this, since it is slow.

The libraries' own errors may quote an address, so none of their text is passed on.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import apprise

from lanes.model.errors import LanesError
from lanes.run.notify.wire import Message

_TIMEOUT = 8
_NO_ANSWER = "it could not be reached, or gave no answer in time"
_FORMS = (
    "Give a webhook's https:// address, or one of Apprise's, such as ntfys://HOST/TOPIC or "
    "tgram://BOT_TOKEN/CHAT_ID. `apprise --details` lists the forms, and the packages that some need."
)


class Service(NamedTuple):
    name: str
    send: Callable[[Message], str | None]  # Returns why it failed.


def open_service(address: str, number: int) -> Service:
    """Contacts nothing."""
    address = address.strip()
    if re.search(r"^\[|[\s,;]\w+://", address):
        raise LanesError(
            f"Address {number} of `notify` looks like several. Repeat --notify, or give a list: "
            """LANES_NOTIFY='["FIRST", "SECOND"]'."""
        )
    plugin = _plugin(address)
    if plugin is not None:
        return Service(str(plugin.service_name), partial(_notify, apprise.Apprise(plugin)))
    if _is_webhook(address):
        return Service("webhook", partial(_post, address))
    scheme = re.match(r"[A-Za-z0-9]{1,16}://", address)
    start = f"begins with {scheme[0]}" if scheme else "does not begin with a scheme"
    raise LanesError(f"Address {number} of `notify`, which {start}, cannot be understood. {_FORMS}")


def _plugin(address: str) -> apprise.NotifyBase | None:
    # Without these, a chat would fetch Apprise's logo for each message, and name Apprise as the sender.
    asset = apprise.AppriseAsset(app_id="lanes", app_desc="lanes", image_url_mask="", image_url_logo="")
    try:
        return apprise.Apprise.instantiate(address, asset)
    except Exception:  # Each service has a parser of its own, which may raise anything.
        return None


def _notify(library: apprise.Apprise, message: Message) -> str | None:
    # Declared as text, it is escaped for each service that reads Markdown or HTML.
    with library.notify(message.body, message.title, message.level, body_format="text") as result:
        if result:
            return None
        log = " ".join(entry.message for entry in result.logs())
    if status := re.search(r"error=([1-5]\d\d)\b", log):
        return f"it answered with HTTP {status[1]}"
    return _NO_ANSWER if re.search("(?i)connection|time", log) else "it did not take the message"


def _is_webhook(address: str) -> bool:
    import httpx

    try:
        url = httpx.URL(address)
        has_host = re.fullmatch(r"[\w.:-]+", url.host) is not None
    except (httpx.InvalidURL, ValueError):
        return False
    return url.scheme in ("http", "https") and has_host and 0 <= (url.port or 0) < 1 << 16


def _post(address: str, message: Message) -> str | None:
    """Apprise's json:// would take the query for its own options, and a signed address must stay as it is."""
    import httpx

    payload = {
        "event": message.event,
        "project": message.project,
        "type": message.level,
        "title": message.title,
        "message": message.body,
        "text": f"{message.title}\n{message.body}",  # Chat servers that copy Slack's webhooks read this.
    }
    try:
        with httpx.stream("POST", address, json=payload, timeout=_TIMEOUT) as response:
            return None if response.is_success else f"it answered with HTTP {response.status_code}"
    except httpx.HTTPError:
        return _NO_ANSWER
