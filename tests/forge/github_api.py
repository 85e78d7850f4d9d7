"""The HTTP side of the fake GitHub: validation, tokens, limits, pages, ETags and faults."""

import hashlib
import json
import time
import traceback
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

BY_ID = "/repositories/1"  # GitHub's links and redirects name a repository so.


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.headers = status, headers or {}
        self.body = {"message": message, "documentation_url": ""}


class Request(NamedTuple):
    method: str
    path: str  # after the repository's name, with the query
    status: int
    at: float


class Api:
    def __init__(self, hub, description):
        self.hub, self.description = hub, description
        self.requests, self.violations = [], []
        self.page_size = 3
        self.remaining, self.reset = 5000, int(time.time()) + 3600  # the primary limit
        self.refusals = []  # The next requests get these.
        self.drops = 0  # So many of the next writes are done, and get no answer.

    def limit_secondary(self, retry_after=None):
        headers = {"Retry-After": retry_after} if retry_after else {}
        self.refusals.append(Refusal(403, "You have exceeded a secondary rate limit.", headers))

    def answer(self, request):
        with self.hub.lock:
            try:
                return self._answer(request)
            except Exception:
                self.violations.append(traceback.format_exc())
                return 400, {}, []

    def answer_for_log(self, request):
        if "Authorization" in request.headers or any(
            token in request.path for token in self.hub.tokens.values()
        ):
            self.violations.append("The host of the logs got a token.")
        return 200, {}, [self.hub.logs[int(request.path[1:])].encode()]

    def _answer(self, request):
        url, method = urlsplit(request.path), request.command
        assert url.path.startswith("/api/v3/") and request.headers["User-Agent"]
        assert not request.body or request.headers["Content-Type"] == "application/json"
        path = url.path.removeprefix("/api/v3").replace(BY_ID, f"/repos/{self.hub.names[-1]}")
        query, body = dict(parse_qsl(url.query)), json.loads(request.body or "null")
        operation, (owner, name, *values) = self.description.check_request(method, path, query, body)
        rest = path.removeprefix(f"/repos/{owner}/{name}")
        by_id, asked = f"{self.hub.url}/api/v3{BY_ID}{rest}", f"{rest}?{url.query}".rstrip("?")
        status, headers = min(map(int, operation["responses"])), {}
        try:
            user = self._admit(request, f"{owner}/{name}", f"{self.hub.url}/api/v3{BY_ID}{asked}")
            values = [int(each) if each.isdecimal() and len(each) < 20 else unquote(each) for each in values]
            fields = {key: each for key, each in (body or query).items() if key not in ("page", "per_page")}
            self.hub.notice_pushes()
            reply = self.hub.operations[operation["operationId"]](user, *values, **fields)
            reply, headers = self._page(reply, by_id, query)
        except Refusal as refusal:
            status, headers, reply = refusal.status, refusal.headers, refusal.body
        reply = self.description.completed(operation, status, reply)
        self.description.check_reply(operation, status, reply)
        data = b"" if reply is None else json.dumps(reply).encode()
        if method == "GET" and status == 200:
            # GitHub's ETag is of the body alone. A page that only this fake cut short must tell of the next.
            is_cut = self.page_size < int(query.get("per_page", 30))
            headers["ETag"] = f'W/"{hashlib.sha1(data + str(is_cut and headers).encode()).hexdigest()}"'
            if request.headers["If-None-Match"] == headers["ETag"]:
                status, headers, data = 304, {"ETag": headers["ETag"]}, b""
        if status != 304 and self.remaining:
            self.remaining -= 1
        self.requests.append(Request(method, asked, status, time.time()))
        if method != "GET" and self.drops:
            self.drops -= 1
            return None
        limits = {"X-RateLimit-Remaining": self.remaining, "X-RateLimit-Reset": self.reset}
        return status, {"Content-Type": "application/json"} | limits | headers, [data]

    def _admit(self, request, repository, moved_to):
        users = {token: user for user, token in self.hub.tokens.items()}
        if not (user := users.get(request.headers.get("Authorization", "").partition(" ")[2])):
            raise Refusal(401, "Bad credentials")
        if time.time() >= self.reset:
            self.remaining, self.reset = 5000, int(time.time()) + 3600
        if not self.remaining:
            raise Refusal(403, "API rate limit exceeded")
        if self.refusals:
            raise self.refusals.pop(0)
        if repository not in self.hub.names:
            raise Refusal(404, "Not Found")
        if repository != self.hub.names[-1]:
            raise Refusal(
                301 if request.command == "GET" else 307, "Moved Permanently", {"Location": moved_to}
            )
        if request.command != "GET" and user == "stranger":
            raise Refusal(403, "Resource not accessible by personal access token")
        return user

    def _page(self, reply, url, query):
        key = next((key for key in ("statuses", "check_runs") if key in reply), None)
        items = reply[key] if key else reply
        if not isinstance(items, list):
            return reply, {}
        page, size = int(query.get("page", 1)), min(self.page_size, int(query.get("per_page", 30)))
        part = items[(page - 1) * size : page * size]
        others = {"prev": page - 1, "next": page + 1 if page * size < len(items) else 0}
        links = [f'<{url}?{urlencode(query | {"page": n})}>; rel="{rel}"' for rel, n in others.items() if n]
        reply = reply | {key: part, "total_count": len(items)} if key else part
        return reply, {"Link": ", ".join(links)} if links else {}
