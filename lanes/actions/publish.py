"""Pushes the target, and opens or updates one pull request for all of it."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lanes.board.access import board_to_change
from lanes.board.store import Board
from lanes.forge.protocol import Forge, PullRequest, PullState
from lanes.git.command import Git
from lanes.git.remote import Remote, RemoteBranch, RemoteError, RemoteMoved, default_base, find_remote_branch
from lanes.model.errors import LanesError
from lanes.model.hints import id_value
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.process.files import LockFile
from lanes.report.wording import counted
from lanes.run.startup.repository import find_target
from lanes.run.startup.saved_flags import inherited_settings
from lanes.run.team import publication
from lanes.run.team.overview import Contents, contents_of, described_in, overview
from lanes.run.team.publication import Publication
from lanes.run.team.redaction import redactor


class PublishResult(Struct, frozen=True, kw_only=True):
    outcome: Literal["opened", "updated", "unchanged", "pushed", "nothing"]  # "pushed": there is no forge.
    detail: str
    target: str
    base: str
    branch: str  # of the remote
    commit: str
    pull_request: str | None = None
    task_ids: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what a person should also know


def publish(layout: Layout, flags: Mapping[str, object]) -> PublishResult:
    from lanes.forge.connect import connect

    with board_to_change(layout) as board, LockFile(layout.state / "publish.lock"), ExitStack() as stack:
        publisher = _Publisher(board, inherited_settings(board, "", flags))
        try:
            forge = stack.enter_context(
                closing(connect(publisher.settings, publisher.remote.url, os.environ))
            )
        except LanesError as error:
            return publisher.only_push(str(error))
        return publisher.publish(forge)


class _Publisher:
    def __init__(self, board: Board, settings: Settings) -> None:
        self.settings, self._board, self._git = settings, board, Git(board.layout.checkout)
        self._target = target = find_target(self._git, settings.target)
        if not (tip := self._git.resolve(f"refs/heads/{target}^{{commit}}")):
            raise LanesError(f"There is no branch {target} to publish. Give --target one that exists.")
        self._tip, self._base = tip, self._find_base()
        self._branch = f"lanes/{target}" if target == self._base.branch else target
        self._there = RemoteBranch(self._base.remote, self._branch)
        self._notes: list[str] = []
        self.remote = Remote(board.layout, self._base.remote, settings)
        try:
            self._tips = self.remote.fetch([self._base.branch, self._branch])
        except RemoteError as error:
            raise LanesError(f"Nothing was published, since {error}.") from None
        if self._base.branch not in self._tips:
            raise LanesError(f"There is no branch {self._base}. Give --base one that exists.")

    def _find_base(self) -> RemoteBranch:
        git, wanted = self._git, self.settings.base
        base = find_remote_branch(git, wanted) if wanted else default_base(git, self._target)
        # The last run may have had the pull request's own branch as its base, to merge a reviewer's commits.
        earlier = (
            each for each in reversed(publication.publications(self._board)) if each.target == self._target
        )
        return next((each.base for each in earlier if base == (each.base.remote, each.branch)), base)

    def only_push(self, why: str) -> PublishResult:
        if not (contents := self._contents()):
            return self._nothing()
        self._push()
        detail = (
            f"Pushed {self._target} to {self._there}, but opened no pull request against {self._base}. {why}"
        )
        return replace(self._result(contents), outcome="pushed", detail=detail)

    def publish(self, forge: Forge) -> PublishResult:
        pulls = forge.pull_requests_from(self._branch)
        ended = self._note_ends(forge, pulls)
        pull = next((each for each in pulls if each.state is PullState.OPEN), None)
        if pull and pull.base_branch != self._base.branch:
            raise LanesError(
                f"{pull.url} is open against {pull.base_branch}, not {self._base.branch}. "
                f"Close it, or give --base {self._base.remote}/{pull.base_branch}"
            )
        if not (contents := self._contents()):
            return self._nothing()
        if not pull and ended and ended.state == "closed" and self._git.contains(ended.head, self._tip):
            detail = (
                f"{ended.url} was closed, and {self._target} has nothing new. Reopen it, or land more work."
            )
            return replace(self._nothing(), detail=detail)
        if ended and ended.merge_commit and not self._git.contains(self._tip, ended.merge_commit):
            self._note_squash(ended)
        pushed = self._push()
        redact = redactor(self._board.layout, self.settings)
        title, body = overview(self._board, contents, self._target, pull, redact)
        result = self._result(contents)
        if not pull:
            pull = forge.open_pull_request(head=self._branch, base=self._base.branch, title=title, body=body)
            result = replace(result, outcome="opened", detail=f"Opened {pull.url}")
        elif publication.update_text(forge, pull, title, body) or pushed:
            result = replace(result, outcome="updated", detail=f"Updated {pull.url}")
        else:
            result = replace(result, outcome="unchanged", detail=f"Nothing is new in {pull.url}")
        publication.note_contents(self._board, self._as_publication(pull, self._tip), contents)
        detail = f"{result.detail} ({counted(len(contents.tasks), 'task')}, for {self._base})"
        return replace(result, pull_request=pull.url, detail=detail)

    def _note_ends(self, forge: Forge, pulls: list[PullRequest]) -> Publication | None:
        """Stores the ends of the branch's pull requests, and returns the newest that has ended.

        If lanes wrote one that the board lacks, it was opened just before a crash, and is stored too.
        """
        known = {each.url: each for each in publication.publications(self._board)}
        ended = [each for each in pulls if each.state is not PullState.OPEN]
        for pull in reversed(ended):
            head = described_in(pull)
            ours = known.get(pull.url) or (self._as_publication(pull, head) if head else None)
            if ours and ours.state != pull.state.name.lower():
                notice = publication.note_end(self._board, forge, ours, pull)
                if pull is ended[0]:
                    self._notes.append(notice)
        known = {each.url: each for each in publication.publications(self._board)}
        return known.get(ended[0].url) if ended else None

    def _note_squash(self, merged: Publication) -> None:
        if not self._git.contains(self._tips[self._base.branch], merged.head):
            self._notes.append(
                f"The diff shows the work of {merged.url} again, until {self._target} has the base: "
                f"lanes run --target {id_value(self._target)} --base {id_value(str(self._base))}"
            )

    def _as_publication(self, pull: PullRequest, head: str) -> Publication:
        return Publication(
            number=pull.number,
            url=pull.url,
            target=self._target,
            branch=self._branch,
            base=self._base,
            head=head,
        )

    def _contents(self) -> Contents | None:
        base_tip = self._tips[self._base.branch]
        contents = contents_of(
            self._board, self._tip, base_tip, publication.merged_heads(self._board, base_tip)
        )
        is_same = self._git.ask("diff-tree", "--quiet", base_tip, self._tip) is not None
        return contents if contents.commits and not is_same else None

    def _push(self) -> bool:
        there = self._tips.get(self._branch)
        if there and self._git.contains(there, self._tip):
            return False
        try:
            self.remote.push(self._tip, self._branch)
        except RemoteMoved:
            raise LanesError(publication.moved_hint(self._there, self._target)) from None
        except RemoteError as error:
            raise LanesError(f"{self._target} was not published, since {error}.") from None
        return True

    def _nothing(self) -> PublishResult:
        detail = f"There is nothing to publish: {self._base} has all of {self._target}."
        return replace(self._result(None), detail=detail)

    def _result(self, contents: Contents | None) -> PublishResult:
        return PublishResult(
            outcome="nothing",
            detail="",
            target=self._target,
            base=str(self._base),
            branch=self._branch,
            commit=self._tip,
            task_ids=tuple(task.id for task in contents.tasks) if contents else (),
            notes=tuple(self._notes),
        )
