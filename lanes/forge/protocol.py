"""What lanes needs of a forge. Each call may raise ForgeError, and each list holds every page."""

from enum import Enum, auto
from typing import Protocol

from msgspec import Struct

from lanes.model.errors import LanesError


class ForgeError(LanesError):
    """Its text never holds the token. A write that raised it may still have happened."""

    def __init__(self, text: str, *, status: int | None = None, retry_at: float | None = None) -> None:
        super().__init__(text)
        self.status = status  # None if no answer came
        self.retry_at = retry_at  # the Unix time until which a rate limit holds

    @property
    def is_refusal(self) -> bool:
        """Whether the forge refused this one request, and may well accept others."""
        return self.retry_at is None and self.status is not None and 403 <= self.status < 500


class PullState(Enum):
    OPEN = auto()
    MERGED = auto()
    CLOSED = auto()


class PullRequest(Struct, frozen=True, kw_only=True):
    number: int
    url: str
    state: PullState
    title: str
    body: str
    author: str
    head_branch: str
    head: str  # a commit
    base_branch: str
    from_fork: bool = False
    is_draft: bool = False
    merge_commit: str | None = None  # only once merged; after a rebase, the last of its commits
    must_update: bool = False  # A rule of the base wants its newest commit merged in first.


class Comment(Struct, frozen=True, kw_only=True):
    id: int
    author: str
    body: str
    at: float  # Unix time
    path: str | None = None  # These three are of a comment on a line.
    line: int | None = None
    hunk: str = ""


class Opinion(Enum):
    APPROVED = auto()
    CHANGES_REQUESTED = auto()
    COMMENTED = auto()


class Review(Struct, frozen=True, kw_only=True):
    id: int
    author: str
    opinion: Opinion
    body: str
    at: float
    commit: str  # that it was made on
    comments: tuple[Comment, ...] = ()


class CiState(Enum):
    PENDING = auto()
    PASSED = auto()  # also one that was skipped, or is neutral
    FAILED = auto()
    CANCELLED = auto()  # It says nothing of the code, and is not green either.


class CiCheck(Struct, frozen=True, kw_only=True):
    name: str
    state: CiState
    summary: str = ""
    url: str = ""
    job: int | None = None  # what the forge knows its log by, if it has that


class Issue(Struct, frozen=True, kw_only=True):
    number: int
    url: str
    title: str
    body: str
    author: str
    is_open: bool
    labels: tuple[str, ...] = ()


class Forge(Protocol):
    """One repository. One thread at a time may use it."""

    repository: str  # "OWNER/NAME"

    def close(self) -> None: ...

    def can_write(self, user: str) -> bool:
        """False where the forge will not say."""

    def pull_request(self, number: int) -> PullRequest: ...

    def open_pull_requests(self) -> list[PullRequest]:
        """A list may leave `must_update` unset."""

    def pull_requests_from(self, branch: str) -> list[PullRequest]:
        """Those of any state whose head is this branch of this repository, the newest first."""

    def open_pull_request(self, *, head: str, base: str, title: str, body: str) -> PullRequest:
        """It is sent once, and never again after a failure. Look with `pull_requests_from` first."""

    def edit_pull_request(
        self, number: int, *, title: str | None = None, body: str | None = None, base: str | None = None
    ) -> None: ...

    def close_pull_request(self, number: int) -> None: ...

    def merge(self, number: int, *, head: str, method: str) -> None:
        """Only if `head` is still its head. It never overrides a rule, and deletes no branch."""

    def reviews(self, number: int) -> list[Review]:
        """The oldest first, without those that are pending or dismissed."""

    def comments(self, number: int) -> list[Comment]:
        """The conversation of an issue or a pull request, the oldest first."""

    def comment(self, number: int, body: str) -> None:
        """It is sent once, and never again after a failure. Look with `comments` first."""

    def ci_checks(self, commit: str) -> list[CiCheck]:
        """The newest result of each check."""

    def ci_log(self, check: CiCheck) -> str:
        """The end of its log, or nothing if the forge does not have it. No other host gets the token."""

    def issues(self, label: str) -> list[Issue]:
        """The open ones with this label, the oldest first, without pull requests."""

    def issue(self, number: int) -> Issue: ...

    def blockers(self, number: int) -> list[Issue]:
        """The issues that the forge records as blocking this one, in any repository."""

    def close_issue(self, number: int) -> None: ...
