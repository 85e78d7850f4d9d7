"""GitHub and GitHub Enterprise."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from msgspec import Struct

from lanes.forge.client import Requirements, T
from lanes.forge.dialect import Dialect
from lanes.forge.protocol import CiCheck, CiState, Comment, ForgeError, PullRequest, Review
from lanes.forge.replies import CommentReply, PullReply, ReviewReply, User

_STATES: dict[str | None, CiState] = {
    **dict.fromkeys(("pending", None), CiState.PENDING),
    **dict.fromkeys(("success", "neutral", "skipped"), CiState.PASSED),
    **dict.fromkeys(("failure", "error", "timed_out"), CiState.FAILED),
}


class _Repository(Struct):
    owner: User


class _Status(Struct):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class _Output(Struct):
    title: str | None = None
    summary: str | None = None


class _App(Struct):
    slug: str = ""


class _Suite(Struct):
    id: int


class _CheckRun(Struct):
    id: int
    name: str
    output: _Output
    conclusion: str | None = None
    html_url: str | None = None
    app: _App | None = None
    check_suite: _Suite | None = None  # Each run of a workflow has its own.


class GitHub(Dialect):
    requirements = Requirements(
        headers={"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"},
        scopes="the scope repo, or the rights to write pull requests, issues and contents "
        "and to read checks, commit statuses and actions",
        write_gap=1,
    )
    _blockers_path = "dependencies/blocked_by"
    _issues_query: ClassVar = {"state": "open", "direction": "asc"}

    def _all(self, path: str, shape: type[list[T]], key: str = "", **query: str | int) -> Iterator[T]:
        return self._client.linked_pages(path, shape, key, **query)

    def _pull(self, reply: PullReply) -> PullRequest:
        return reply.as_pull_request(reply.head.ref, reply.mergeable_state == "behind")

    @cached_property
    def _owner(self) -> str:
        """The repository's owner now. After a transfer, the remote's address still has the old one."""
        return self._client.get("", _Repository).owner.login

    def pull_requests_from(self, branch: str) -> list[PullRequest]:
        replies = self._all("/pulls", list[PullReply], state="all", head=f"{self._owner}:{branch}")
        found = (
            pull for pull in map(self._pull, replies) if pull.head_branch == branch and not pull.from_fork
        )
        return sorted(found, key=lambda pull: -pull.number)

    def merge(self, number: int, *, head: str, method: str) -> None:
        # GitHub would let an administrator's token merge in spite of the rules.
        state = self._client.get(f"/pulls/{number}", PullReply).mergeable_state
        if state not in ("clean", "unstable", "has_hooks"):
            raise ForgeError(f"GitHub does not call #{number} ready to merge: it is {state}.", status=405)
        self._client.write("PUT", f"/pulls/{number}/merge", sha=head, merge_method=method)

    def reviews(self, number: int) -> list[Review]:
        replies = self._all(f"/pulls/{number}/reviews", list[ReviewReply])
        if not (in_force := [each for each in replies if each.is_in_force]):
            return []
        comments: defaultdict[int | None, list[Comment]] = defaultdict(list)
        for each in self._all(f"/pulls/{number}/comments", list[CommentReply]):
            comments[each.pull_request_review_id].append(each.as_comment(each.line or each.original_line))
        return sorted(
            (each.as_review(comments[each.id]) for each in in_force), key=lambda each: (each.at, each.id)
        )

    def ci_checks(self, commit: str) -> list[CiCheck]:
        checks = [
            CiCheck(
                name=status.context,
                state=_STATES.get(status.state, CiState.CANCELLED),
                summary=status.description or "",
                url=status.target_url or "",
            )
            for status in self._all(f"/commits/{commit}/status", list[_Status], "statuses")
        ]
        runs = self._all(f"/commits/{commit}/check-runs", list[_CheckRun], "check_runs")
        in_order = sorted(runs, key=lambda run: run.id)
        last = {run.name: run for run in in_order}
        # Two workflows may have jobs of one name. A run that was cancelled for a newer one does not count.
        newest = {
            (run.name, run.check_suite and run.check_suite.id): run
            for run in in_order
            if run.conclusion in _STATES or run is last[run.name]
        }
        return checks + [
            CiCheck(
                name=run.name,
                state=_STATES.get(run.conclusion, CiState.CANCELLED),
                summary="\n".join(filter(None, (run.output.title, run.output.summary))),
                url=run.html_url or "",
                job=run.id if run.app and run.app.slug == "github-actions" else None,
            )
            for run in newest.values()
        ]
