"""The JSON that GitHub and Gitea have in common, and its meaning in the protocol's terms."""

from datetime import datetime

from msgspec import Struct

from lanes.forge.protocol import Comment, Issue, Opinion, PullRequest, PullState, Review

_OPINIONS = {
    "APPROVED": Opinion.APPROVED,
    "CHANGES_REQUESTED": Opinion.CHANGES_REQUESTED,
    "REQUEST_CHANGES": Opinion.CHANGES_REQUESTED,
    "COMMENTED": Opinion.COMMENTED,
    "COMMENT": Opinion.COMMENTED,
}


class User(Struct):
    login: str


class Permission(Struct):
    permission: str


class _Authored(Struct, kw_only=True):
    user: User | None = None
    body: str | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else "ghost"  # Both forges call a deleted user so.


class _Repository(Struct):
    id: int


class _Branch(Struct):
    ref: str
    sha: str
    label: str | None = None
    repo: _Repository | None = None


class PullReply(_Authored, kw_only=True):
    number: int
    html_url: str
    state: str
    title: str
    head: _Branch
    base: _Branch
    draft: bool = False
    merged_at: str | None = None
    merge_commit_sha: str | None = None  # Before the merge, GitHub has a trial merge here.
    mergeable_state: str = ""  # only GitHub's
    merge_base: str = ""  # only Gitea's

    def as_pull_request(self, head_branch: str, must_update: bool) -> PullRequest:
        unmerged = PullState.OPEN if self.state == "open" else PullState.CLOSED
        return PullRequest(
            number=self.number,
            url=self.html_url,
            state=PullState.MERGED if self.merged_at else unmerged,
            title=self.title,
            body=self.body or "",
            author=self.author,
            head_branch=head_branch,
            head=self.head.sha,
            base_branch=self.base.ref,
            from_fork=self.head.repo != self.base.repo,
            is_draft=self.draft,
            merge_commit=self.merge_commit_sha if self.merged_at else None,
            must_update=must_update,
        )


class CommentReply(_Authored, kw_only=True):
    id: int
    created_at: datetime
    path: str | None = None
    diff_hunk: str = ""
    pull_request_review_id: int | None = None
    line: int | None = None  # GitHub's lines, now and when it was written
    original_line: int | None = None
    position: int | None = None  # Gitea's lines, in the new file and in the old
    original_position: int | None = None

    def as_comment(self, line: int | None = None) -> Comment:
        at, body = self.created_at.timestamp(), self.body or ""
        return Comment(
            id=self.id, author=self.author, body=body, at=at, path=self.path, line=line, hunk=self.diff_hunk
        )


class ReviewReply(_Authored, kw_only=True):
    id: int
    state: str
    submitted_at: datetime | None = None
    commit_id: str | None = None
    dismissed: bool = False  # These two are only Gitea's.
    comments_count: int = 0

    @property
    def is_in_force(self) -> bool:
        """Whether it has been submitted, and not dismissed."""
        return self.state in _OPINIONS and not self.dismissed

    def as_review(self, comments: list[Comment]) -> Review:
        return Review(
            id=self.id,
            author=self.author,
            opinion=_OPINIONS[self.state],
            body=self.body or "",
            at=self.submitted_at.timestamp() if self.submitted_at else 0,
            commit=self.commit_id or "",
            comments=tuple(sorted(comments, key=lambda comment: comment.id)),
        )


class _Label(Struct):
    name: str = ""


class IssueReply(_Authored, kw_only=True):
    number: int
    html_url: str
    title: str
    state: str
    labels: list[_Label | str] | None = None
    pull_request: dict[str, object] | None = None

    def as_issue(self) -> Issue:
        return Issue(
            number=self.number,
            url=self.html_url,
            title=self.title,
            body=self.body or "",
            author=self.author,
            is_open=self.state == "open",
            labels=tuple(each if isinstance(each, str) else each.name for each in self.labels or ()),
        )
