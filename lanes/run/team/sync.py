"""One exchange with the remote and the forge. A run makes these on a thread, and `lanes sync` directly."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from lanes.board.store import Board
from lanes.forge.protocol import ForgeError
from lanes.git.command import Git
from lanes.git.remote import RemoteError, RemoteMoved
from lanes.landing.builder import Builder
from lanes.landing.proposals import read_proposals
from lanes.model.errors import LanesError
from lanes.process.child import TERM_GRACE
from lanes.process.files import LockFile
from lanes.run.team.issue_closing import close_issues, has_issue_tasks
from lanes.run.team.publication import follow_publication, publications
from lanes.run.team.pulls.context import Context, is_refusal
from lanes.run.team.pulls.follow import Follower
from lanes.run.team.pulls.send import Sender
from lanes.run.team.team import Team
from lanes.schedule.messages import Sync, Synced


@dataclass
class _Result:
    """Filled in step by step, so that an error in one step does not lose what the others found."""

    errors: list[LanesError] = field(default_factory=list)
    is_unsent: bool = False
    poll_again: bool = False


class Syncer:
    def __init__(self, team: Team, builder: Builder, tell: Callable[[str], None]) -> None:
        self._team = team
        self._builder = builder
        self._git = Git(team.layout.checkout)
        self._remote = team.new_remote()
        self._tell = tell
        self._told: set[str] = set()
        self._missing: set[str] = set()  # the branches that the remote did not have at the last look
        self._is_first = True
        self._publication_is_open = False
        self._thread: threading.Thread | None = None

    def submit(self, sync: Sync, deliver: Callable[[Synced | Exception], None]) -> None:
        def work() -> None:
            try:
                deliver(self.exchange(sync))
            except Exception as error:
                deliver(error)

        self._thread = threading.Thread(target=work, name="sync", daemon=True)
        self._thread.start()

    def interrupt(self) -> None:
        self._team.interrupt()

    def close(self) -> None:
        """A request that hangs is left behind. Each step can be cut off, and the next sync completes it."""
        self._team.interrupt()
        if self._thread:
            self._thread.join(TERM_GRACE + 1)

    def exchange(self, sync: Sync) -> Synced:
        team, result = self._team, _Result()
        with LockFile(team.layout.state / "sync.lock"), Board(team.layout, by="forge") as board:
            if sync.push:
                self._push(sync.push, result)
            if team.route.proposes:
                self._exchange_pull_requests(board, sync, result)
            elif sync.poll:
                self._try(self._fetch, result)
            if sync.poll and all(map(is_refusal, result.errors)):
                self._try(lambda: self._follow_publication_and_issues(board, result), result)
        self._is_first = False
        errors, tips = result.errors, {each: self._remote.last_seen(each.branch) for each in team.branches}
        return Synced(
            heads={str(each): tip for each, tip in tips.items() if tip and each.branch not in self._missing},
            trouble=str(errors[0]).rstrip(".") if errors else None,
            is_unsent=result.is_unsent,
            is_refused=bool(errors) and all(map(is_refusal, errors)),
            retry_at=max((each.retry_at or 0 for each in errors if isinstance(each, ForgeError)), default=0),
            poll_again=result.poll_again,
            publication_is_open=self._publication_is_open,
        )

    def _try(self, step: Callable[[], object], result: _Result) -> bool:
        try:
            step()
        except (RemoteError, ForgeError) as error:
            result.errors.append(error)
            return False
        return True

    def _fetch(self) -> None:
        team, names = self._team, [each.branch for each in self._team.branches]
        if self._is_first and team.trouble:
            raise RemoteError(team.trouble)  # The start-up has only just tried.
        tips = team.fetched if self._is_first and team.fetched is not None else self._remote.fetch(names)
        self._missing = set(names) - tips.keys()

    def _push(self, commit: str, result: _Result) -> None:
        branch = self._team.target
        seen = branch not in self._missing and self._remote.last_seen(branch)
        try:
            if not (seen and self._git.contains(seen, commit)):
                self._remote.push(commit, branch)
                self._missing.discard(branch)
        except RemoteMoved:
            result.is_unsent = result.poll_again = True
        except RemoteError as error:
            result.is_unsent = True
            result.errors.append(error)

    def _exchange_pull_requests(self, board: Board, sync: Sync, result: _Result) -> None:
        context = Context(self._team, board, self._git, self._builder, self._remote, self._tell_once)
        follower, sender = Follower(context, is_first=self._is_first), Sender(context)
        is_reached = not (self._is_first and self._team.trouble) or self._try(self._fetch, result)
        if is_reached and (not sync.poll or self._try(follower.follow, result)):
            self._try(sender.send, result)
        result.errors += context.refusals
        result.is_unsent = bool(result.errors) and sender.has_unsent(read_proposals(board))
        result.poll_again = follower.has_merged or sender.is_overtaken

    def _follow_publication_and_issues(self, board: Board, result: _Result) -> None:
        team, base_tip = self._team, self._team.base_tip
        is_published = any(each.state == "open" for each in publications(board))
        self._publication_is_open &= is_published
        if not (base_tip and (is_published or has_issue_tasks(board))):
            return
        try:
            forge = team.forge
        except LanesError as error:
            self._tell_once(f"Pull requests and issues are not followed. {error}")
            return
        followed = follow_publication(board, forge, team.settings)
        self._publication_is_open = followed.is_open
        for text in (*followed.notices, *close_issues(board, forge, self._git, base_tip)):
            self._tell_once(text)
        if followed.push and self._remote.last_seen(followed.push[1]) != followed.push[0]:
            self._remote.push(*followed.push)
            result.poll_again = True

    def _tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._tell(text)
