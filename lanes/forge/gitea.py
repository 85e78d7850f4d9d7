"""Gitea and Forgejo."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import ClassVar
from urllib.parse import quote

from msgspec import Struct

from lanes.forge.client import Client, Requirements, T
from lanes.forge.dialect import WRITING, Dialect, unless_refused
from lanes.forge.protocol import CiCheck, CiState, Comment, ForgeError, PullRequest, Review
from lanes.forge.replies import CommentReply, PullReply, ReviewReply, User

_STATES = {
    "pending": CiState.PENDING,
    **dict.fromkeys(("success", "warning", "skipped"), CiState.PASSED),
    **dict.fromkeys(("failure", "error"), CiState.FAILED),
}


class _Status(Struct):
    id: int
    context: str
    status: str
    description: str = ""
    target_url: str = ""

    @property
    def state(self) -> CiState:
        if self.description == "Has been cancelled":  # Actions reports that as a failure.
            return CiState.CANCELLED
        return _STATES.get(self.status, CiState.CANCELLED)


class _Team(Struct):
    id: int
    units_map: dict[str, str] | None = None


class _RunOrJob(Struct):
    id: int
    html_url: str = ""


class Gitea(Dialect):
    requirements = Requirements(
        {"Accept": "application/json"}, scopes="the scopes write:repository and write:issue"
    )
    _blockers_path = "dependencies"
    _issues_query: ClassVar = {"state": "open", "type": "issues"}

    def __init__(self, repository: str, client: Client) -> None:
        super().__init__(repository, client)
        self._branches: dict[int, str | None] = {}  # Each pull request's head branch, unless it is a fork's.
        self._refuses_outdated: set[str] = set()  # Base branches. Only an administrator may read their rules.

    def _all(self, path: str, shape: type[list[T]], key: str = "", **query: str | int) -> Iterator[T]:
        return self._client.numbered_pages(path, shape, key, **query)

    def _pull(self, reply: PullReply) -> PullRequest:
        is_behind = reply.state == "open" and reply.merge_base != reply.base.sha
        # Once the branch is deleted, only the label has its name.
        return reply.as_pull_request(
            reply.head.label or reply.head.ref, is_behind and reply.base.ref in self._refuses_outdated
        )

    def _ask_can_write(self, user: str) -> bool:
        # Only an administrator may ask this about others, and the answer leaves out some teams' rights.
        if unless_refused(partial(super()._ask_can_write, user), False):
            return True
        # Those who can be assigned are the writers, and also the members of teams that can only read.
        if all(each.login.lower() != user.lower() for each in self._client.get("/assignees", list[User])):
            return False
        try:
            teams = self._client.get("/teams", list[_Team])
        except ForgeError as error:
            if error.status != 405:  # A person's repository has no teams.
                raise
            return True
        writing = [team for team in teams if (team.units_map or {}).get("repo.code") in WRITING]
        paths = (f"~/teams/{team.id}/members/{quote(user, safe='')}" for team in writing)
        return writing == teams or any(
            unless_refused(partial(self._client.get, path, User), None) for path in paths
        )

    def pull_requests_from(self, branch: str) -> list[PullRequest]:
        # Gitea cannot list by branch. Its list has the newest first, so only the first call reads all of it.
        replies = self._all("/pulls", list[PullReply], state="all")
        new = [
            self._pull(each) for each in takewhile(lambda each: each.number not in self._branches, replies)
        ]
        self._branches |= {pull.number: None if pull.from_fork else pull.head_branch for pull in new}
        numbers = sorted((number for number, name in self._branches.items() if name == branch), reverse=True)
        return [self.pull_request(number) for number in numbers]

    def merge(self, number: int, *, head: str, method: str) -> None:
        body = {"Do": method, "head_commit_id": head, "delete_branch_after_merge": False}
        try:
            self._client.write("POST", f"/pulls/{number}/merge", **body)
        except ForgeError as error:
            if "behind the base" in str(error):
                self._refuses_outdated.add(self.pull_request(number).base_branch)
            raise

    def reviews(self, number: int) -> list[Review]:
        replies = [
            each for each in self._all(f"/pulls/{number}/reviews", list[ReviewReply]) if each.is_in_force
        ]
        reviews = (each.as_review(self._line_comments(number, each)) for each in replies)
        return sorted(reviews, key=lambda each: (each.at, each.id))

    def _line_comments(self, number: int, review: ReviewReply) -> list[Comment]:
        path = f"/pulls/{number}/reviews/{review.id}/comments"
        replies = self._client.get(path, list[CommentReply]) if review.comments_count else []
        return [each.as_comment(each.position or each.original_position or None) for each in replies]

    def ci_checks(self, commit: str) -> list[CiCheck]:
        # The default order is by time, to the second, and ties can make pages overlap.
        statuses = self._all(f"/commits/{commit}/statuses", list[_Status], sort="highestindex")
        newest = {each.context: each for each in sorted(statuses, key=lambda each: each.id)}.values()
        pages = {_job_page(each.target_url) for each in newest if each.state is CiState.FAILED} - {""}
        jobs = self._jobs(commit, pages) if pages else {}
        origin = "/".join(self._client.address.api.split("/")[:3])
        return [
            CiCheck(
                name=each.context,
                state=each.state,
                summary=each.description,
                url=origin + each.target_url if each.target_url.startswith("/") else each.target_url,
                job=jobs.get(_job_page(each.target_url)),
            )
            for each in newest
        ]

    def _jobs(self, commit: str, pages: set[str]) -> dict[str, int]:
        """The IDs of the commit's Actions jobs, by their pages. An older server has no such API."""

        def listed(path: str, key: str, **query: str) -> list[_RunOrJob]:
            return unless_refused(lambda: list(self._all(path, list[_RunOrJob], key, **query)), [])

        # Only an owner may list runs. Others have the number in a page's address, which may be the run's ID.
        runs = {str(run.id) for run in listed("/actions/runs", "workflow_runs", head_sha=commit)}
        runs = runs or {page.partition("/")[0] for page in pages}
        jobs = (job for run in runs for job in listed(f"/actions/runs/{run}/jobs", "jobs"))
        return {page: job.id for job in jobs if (page := _job_page(job.html_url)) in pages}


def _job_page(url: str) -> str:
    found = re.search(r"/actions/runs/([0-9]+/jobs/[0-9]+)$", url)
    return found[1] if found else ""
