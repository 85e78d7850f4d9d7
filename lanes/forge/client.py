"""HTTP for one repository: one request at a time, within the forge's limits, and with bounded replies."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, TypeVar

import httpx
import msgspec

from lanes.forge.address import Address
from lanes.forge.limits import Limits
from lanes.forge.protocol import ForgeError
from lanes.model.text import one_line
from lanes.process.cancel import Cancel

T = TypeVar("T")

PAGE = 100
MAX_PAGES = 1000
MAX_REPLY = 32 << 20
MAX_CACHE = 16 << 20
MAX_LOG = 256 << 10
SHORT_WAIT = 10
RETRY_WAITS = (0.5, 2.0)
_CHECK_URL = "Check url and kind in [forge], and any proxy or login page in between."


class Requirements(NamedTuple):
    """What one kind of forge requires of its clients."""

    headers: dict[str, str]
    scopes: str  # that a token needs, in words
    write_gap: float = 0  # the seconds between two writes


class _Reply(NamedTuple):
    response: httpx.Response
    body: bytes


class _NoAnswer(ForgeError):
    """The connection failed. Unlike a timeout, that is quick to try again."""


class Client:
    """Paths are relative to the repository's address. One that starts with `~` is relative to the API's."""

    def __init__(
        self,
        address: Address,
        requirements: Requirements,
        variable: str,
        token: str,
        timeout: float,
        cancel: Cancel,
    ) -> None:
        self.address, self._requirements, self._variable, self._token = address, requirements, variable, token
        self._timeout, self._cancel = timeout, cancel
        self._limits = Limits()
        self._next_write = 0.0
        self._cache: dict[httpx.URL, _Reply] = {}  # The one that was used longest ago is first.
        try:
            self._root = httpx.URL(f"{address.api}/repos/{address.repository}")
            trusted = httpx.create_ssl_context()
            trusted.load_default_certs()  # A company's own authority is in the system's store.
            self._http = httpx.Client(verify=trusted, timeout=timeout, headers={"User-Agent": "lanes"})
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            raise ForgeError(  # The error's own text may hold a proxy's login.
                f"No connection to {address.host} can be set up ({type(error).__name__}). "
                "Check url in [forge], $HTTPS_PROXY, $ALL_PROXY and $SSL_CERT_FILE."
            ) from None

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, shape: type[T], **query: str | int) -> T:
        return self._decode(self._get(self._url(path, query)), shape)

    def post(self, path: str, shape: type[T], **body: object) -> T:
        return self._decode(self._request("POST", self._url(path, {}), body), shape)

    def write(self, method: str, path: str, **body: object) -> None:
        reply = self._request(method, self._url(path, {}), body)
        if reply.body.strip():  # A login page would otherwise pass for success.
            self._decode(reply, object)

    def linked_pages(self, path: str, shape: type[list[T]], key: str = "", **query: str | int) -> Iterator[T]:
        """Every item, by Link headers. With `key`, a page is an object that has its items there."""
        url = self._url(path, query | {"per_page": PAGE})
        for _ in range(MAX_PAGES):
            reply = self._get(url)
            items = self._decode(reply, shape, key)
            yield from items
            if not (link := reply.response.links.get("next", {}).get("url")):
                if len(items) >= PAGE:  # Its ETag would stay the same when a page is added after it.
                    self._cache.pop(url, None)
                return
            url = self._require_same_origin(self._join(url, link))
        raise self._error(f"has more than {MAX_PAGES} pages of {path}. {_CHECK_URL}")

    def numbered_pages(
        self, path: str, shape: type[list[T]], key: str = "", **query: str | int
    ) -> Iterator[T]:
        """By page numbers. Gitea shortens pages at will, and gives only some a Link or a total."""
        seen = 0
        for page in range(1, MAX_PAGES + 1):
            reply = self._get(self._url(path, query | {"limit": PAGE, "page": page}))
            items = self._decode(reply, shape, key)
            yield from items
            seen += len(items)
            total = reply.response.headers.get("x-total-count", "")
            if "next" not in reply.response.links and (
                not items or (total.isdecimal() and seen >= int(total))
            ):
                return
        raise self._error(f"has more than {MAX_PAGES} pages of {path}. {_CHECK_URL}")

    def log(self, path: str) -> str:
        """The end of a text, which another host may keep. Nothing if that host does not give it."""
        reply = self._request("GET", self._url(path, {}), is_log=True)
        with suppress(ForgeError):
            for _ in range(5):
                if not reply.response.has_redirect_location:
                    break
                url = self._join(reply.response.url, reply.response.headers["location"])
                reply = self._send("GET", url, {}, None, is_log=True)
        return self._redact(reply.body.decode(errors="replace")) if reply.response.is_success else ""

    def _url(self, path: str, query: dict[str, str | int]) -> httpx.URL:
        root = self.address.api if path.startswith("~") else self._root
        return httpx.URL(f"{root}{path.removeprefix('~')}", params=query or None)

    def _join(self, url: httpx.URL, link: str) -> httpx.URL:
        try:
            return url.join(link)
        except (httpx.InvalidURL, ValueError):
            raise self._error(f"pointed to an address that is not valid. {_CHECK_URL}") from None

    def _is_same_origin(self, url: httpx.URL) -> bool:
        return (url.scheme, url.netloc) == (self._root.scheme, self._root.netloc)

    def _require_same_origin(self, url: httpx.URL) -> httpx.URL:
        if not self._is_same_origin(url):
            other = one_line(f"{url.scheme}://{url.netloc.decode()}")
            raise self._error(f"pointed to {other}, which gets no token. If it moved, set url in [forge].")
        return url

    def _get(self, url: httpx.URL) -> _Reply:
        """Asks with the ETag of the cached reply, since GitHub does not count a 304 against its limit."""
        known = self._cache.get(url)
        reply = self._request("GET", url, etag=known.response.headers["etag"] if known else "")
        if known and reply.response.status_code == 304:
            reply = known
        self._cache.pop(url, None)
        if "etag" in reply.response.headers:
            self._cache[url] = reply
            # The headers and their objects weigh something too.
            while sum(len(each.body) + 4096 for each in self._cache.values()) > MAX_CACHE:
                del self._cache[next(iter(self._cache))]
        return reply

    def _request(
        self, method: str, url: httpx.URL, body: object = None, *, etag: str = "", is_log: bool = False
    ) -> _Reply:
        """Waits out a short rate limit, and follows redirects within the origin. Only a GET is retried."""
        headers = self._requirements.headers | {"Authorization": f"token {self._token}"}
        headers |= {"If-None-Match": etag} if etag else {}
        retries, redirects = list(RETRY_WAITS if method == "GET" else ()), count(1)
        while True:
            self._wait_for_turn(method)
            try:
                reply = self._send(method, url, headers, body, is_log)
            except _NoAnswer:
                if not retries:
                    raise
                self._cancel.wait(retries.pop(0))
                continue
            finally:
                if method != "GET":
                    self._next_write = time.monotonic() + self._requirements.write_gap
            response, status = reply.response, reply.response.status_code
            message = self._message(reply) if response.is_error else ""
            if self._limits.update(status, response.headers, message):
                if not retries:
                    raise self._limited(status)
                retries.pop(0)
            elif status >= 500 and retries:
                self._cancel.wait(retries.pop(0))
            elif response.is_error:
                raise self._refused(response, message)
            elif not response.has_redirect_location:
                return reply
            else:  # A renamed repository. A write that gets a redirect was not done.
                url = self._join(url, response.headers["location"])
                if is_log and not self._is_same_origin(url):
                    return reply
                if next(redirects) > 5:
                    raise self._error(f"redirects without end. {_CHECK_URL}")
                self._require_same_origin(url)

    def _wait_for_turn(self, method: str) -> None:
        wait = self._limits.until - time.time()
        if wait > SHORT_WAIT:
            raise self._limited(None)
        if method != "GET":
            wait = max(wait, self._next_write - time.monotonic())
        if self._cancel.wait(max(0, wait)):
            raise self._error("was not asked, since lanes is stopping.")

    def _send(
        self, method: str, url: httpx.URL, headers: dict[str, str], body: object, is_log: bool
    ) -> _Reply:
        deadline, data = time.monotonic() + self._timeout, bytearray()
        if body is not None:
            headers = headers | {"Content-Type": "application/json"}
        content = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        self._http.cookies.clear()  # Cookies ignore ports, and a session's could stand for the token.
        try:
            with self._http.stream(method, url, headers=headers, content=content) as response:
                for chunk in response.iter_bytes():
                    data += chunk
                    if is_log:
                        del data[:-MAX_LOG]
                    if len(data) > MAX_REPLY:
                        raise self._error(f"sent a reply of more than {MAX_REPLY >> 20} MB. {_CHECK_URL}")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.TimeoutException:
            text = f"did not answer within {self._timeout:g} s. Try later, or raise remote_timeout."
            raise self._error(text) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = one_line(self._redact(str(error)), 200).rstrip(".") or type(error).__name__
            is_tls = "CERTIFICATE" in cause
            fix = (
                "Name its authority in $SSL_CERT_FILE."
                if is_tls
                else "Check the network, and url in [forge]."
            )
            raise _NoAnswer(f"{self.address.host} gave no answer: {cause}. {fix}") from None
        return _Reply(response, bytes(data))

    def _decode(self, reply: _Reply, shape: type[T], key: str = "") -> T:
        try:
            value = msgspec.json.decode(reply.body)
            return msgspec.convert(value.get(key) if key and isinstance(value, dict) else value, shape)
        except msgspec.ValidationError as error:
            what = f"JSON of an unknown form ({one_line(self._redact(str(error)))})"
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            what = "a web page in place of JSON" if reply.body.lstrip().startswith(b"<") else "no JSON"
        raise self._error(f"answered {_request_line(reply.response)} with {what}. {_CHECK_URL}")

    def _message(self, reply: _Reply) -> str:
        try:
            error = msgspec.json.decode(reply.body, type=_ErrorReply)
        except (msgspec.DecodeError, UnicodeError):
            return ""
        details = (each.get("message") if isinstance(each, dict) else each for each in error.errors or ())
        return one_line(self._redact(": ".join(map(str, filter(None, [error.message, *details])))), 300)

    def _refused(self, response: httpx.Response, message: str) -> ForgeError:
        status, token = response.status_code, f"${self._variable}"
        fix = {
            401: f"The token in {token} is wrong or has expired. Make a new one.",
            403: f"The token in {token} needs {self._requirements.scopes}, and its user needs write access.",
            404: f"Check that the repository is {self.address.repository}, and that {token} may see it.",
        }.get(status, "Try again later." if status >= 500 else "")
        reason = message.rstrip(".") or one_line(response.reason_phrase)
        return self._error(
            f"answered {_request_line(response)} with {status}: {reason}. {fix}".rstrip(), status
        )

    def _limited(self, status: int | None) -> ForgeError:
        clock = time.strftime("%H:%M:%S", time.localtime(self._limits.until))
        text = f"The rate limit of {self.address.host} is reached. Try again after {clock}."
        return ForgeError(text, status=status, retry_at=self._limits.until)

    def _error(self, text: str, status: int | None = None) -> ForgeError:
        return ForgeError(self._redact(f"{self.address.host} {text}"), status=status)

    def _redact(self, text: str) -> str:
        return text.replace(self._token, "***")


class _ErrorReply(msgspec.Struct):
    message: str | None = None
    errors: list[Any] | None = None


def _request_line(response: httpx.Response) -> str:
    return f"{response.request.method} {one_line(response.url.path, 200)}"
