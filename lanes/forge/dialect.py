"""The calls that are the same on GitHub and on Gitea."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar
from urllib.parse import quote

from lanes.forge.client import Client, Requirements, T
from lanes.forge.protocol import CiCheck, Comment, ForgeError, Issue, PullRequest
from lanes.forge.replies import CommentReply, IssueReply, Permission, PullReply

PERMISSION_SECONDS = 300
WRITING = ("write", "admin", "owner")
_LOG_TIME = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)


def unless_refused(ask: Callable[[], T], otherwise: T) -> T:
    try:
        return ask()
    except ForgeError as error:
        if not error.is_refusal:
            raise
        return otherwise


class Dialect(ABC):
    """The base of both forges. A subclass adds paging, reviews, CI and merging, in which they differ."""

    requirements: ClassVar[Requirements]
    _blockers_path: ClassVar[str]
    _issues_query: ClassVar[dict[str, str]]

    def __init__(self, repository: str, client: Client) -> None:
        self.repository = repository
        self._client = client
        self._writers: dict[str, tuple[bool, float]] = {}  # Each answer, and when it came.

    @abstractmethod
    def _all(self, path: str, shape: type[list[T]], key: str = "", **query: str | int) -> Iterator[T]: ...

    @abstractmethod
    def _pull(self, reply: PullReply) -> PullRequest: ...

    def close(self) -> None:
        self._client.close()

    def can_write(self, user: str) -> bool:
        if user not in self._writers or time.monotonic() - self._writers[user][1] > PERMISSION_SECONDS:
            allowed = bool(user) and unless_refused(lambda: self._ask_can_write(user), False)
            self._writers[user] = allowed, time.monotonic()
        return self._writers[user][0]

    def _ask_can_write(self, user: str) -> bool:
        reply = self._client.get(f"/collaborators/{quote(user, safe='')}/permission", Permission)
        return reply.permission in WRITING

    def pull_request(self, number: int) -> PullRequest:
        return self._pull(self._client.get(f"/pulls/{number}", PullReply))

    def open_pull_requests(self) -> list[PullRequest]:
        # One that is opened meanwhile pushes another onto the next page, where it comes again.
        found = {each.number: each for each in self._all("/pulls", list[PullReply], state="open")}
        return [self._pull(each) for each in found.values()]

    def open_pull_request(self, *, head: str, base: str, title: str, body: str) -> PullRequest:
        return self._pull(
            self._client.post("/pulls", PullReply, head=head, base=base, title=title, body=body)
        )

    def edit_pull_request(
        self, number: int, *, title: str | None = None, body: str | None = None, base: str | None = None
    ) -> None:
        given = {"title": title, "body": body, "base": base}
        if changes := {name: value for name, value in given.items() if value is not None}:
            self._client.write("PATCH", f"/pulls/{number}", **changes)

    def close_pull_request(self, number: int) -> None:
        self._client.write("PATCH", f"/pulls/{number}", state="closed")

    def comments(self, number: int) -> list[Comment]:
        found = {each.id: each for each in self._all(f"/issues/{number}/comments", list[CommentReply])}
        return [found[key].as_comment() for key in sorted(found)]

    def comment(self, number: int, body: str) -> None:
        self._client.write("POST", f"/issues/{number}/comments", body=body)

    def ci_log(self, check: CiCheck) -> str:
        if check.job is None:
            return ""
        return _LOG_TIME.sub(
            "", unless_refused(lambda: self._client.log(f"/actions/jobs/{check.job}/logs"), "")
        )

    def issues(self, label: str) -> list[Issue]:
        # A query would split a label at its comma, and Gitea ignores an unknown one. So it is checked here.
        query = self._issues_query | ({} if "," in label else {"labels": label})
        replies = self._all("/issues", list[IssueReply], "", **query)
        found = {each.number: each.as_issue() for each in replies if each.pull_request is None}
        return [found[n] for n in sorted(found) if label.casefold() in map(str.casefold, found[n].labels)]

    def issue(self, number: int) -> Issue:
        return self._client.get(f"/issues/{number}", IssueReply).as_issue()

    def blockers(self, number: int) -> list[Issue]:
        try:
            replies = list(self._all(f"/issues/{number}/{self._blockers_path}", list[IssueReply]))
        except ForgeError as error:
            if error.status != 404:  # The server is too old for them, or has them switched off.
                raise
            return []
        return sorted((each.as_issue() for each in replies), key=lambda issue: issue.number)

    def close_issue(self, number: int) -> None:
        self._client.write("PATCH", f"/issues/{number}", state="closed")
