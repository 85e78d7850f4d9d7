"""Decides when to talk to the remote and the forge. One exchange is under way at a time.

An exchange polls, sends, or both. The run polls at its start, at growing intervals while it has tasks or
waits for reviews, and once more after its last work has left. It sends pull requests at once, and pushes at
the same intervals. A send that fails is tried again after a growing pause, and a run with nothing else to do
waits for that only as long as its patience lasts.
"""

from lanes.model.events import Notice
from lanes.model.remotes import Route
from lanes.model.settings import Settings
from lanes.schedule.graph import Graph
from lanes.schedule.messages import Outbox, Sync, Synced
from lanes.schedule.patience import patience
from lanes.schedule.stops import Stops
from lanes.schedule.verify.target import Target

MOST_LOST_RACES = 20  # to others' pushes, in a row and with no agent at work
_GAPS = (2.0, 60.0)  # the shortest and the longest, between two polls or two pushes
_GAP_SHARE = 0.1  # of the time that the run has lasted
_REST_FACTOR = 4  # times the length of the last poll


class Syncs:
    def __init__(
        self, out: Outbox, settings: Settings, graph: Graph, stops: Stops, target: Target, route: Route
    ) -> None:
        self.heads: dict[str, str] = {}  # of the remote's branches that the target has to take in
        self.has_polled = not route.has_remote
        self._trouble: str | None = None
        self._out = out
        self._settings = settings
        self._graph = graph
        self._stops = stops
        self._target = target
        self._route = route
        self._under_way: Sync | None = None
        self._began_at = self._asked_at = self._poll_at = self._send_at = out.now
        self._must_poll = route.has_remote
        self._publication_is_open = False
        self._is_waiting_for_review = False
        self._needs_last_poll = False
        self._has_proposals = False  # that wait to be sent
        self._pushed: str | None = None
        self._tried: str | None = None  # the commit of the last push
        self._failures = 0  # since the run last had a task
        self._failing_since: float | None = None
        self._idle_since: float | None = None
        self._is_refused = False
        self._warned_of: str | None = None  # the last trouble, so that a warning is not repeated

    @property
    def is_pushed(self) -> bool:
        name = self._route.pushed_to
        return not name or self._target.branch_tip in (self._pushed, self.heads.get(name))

    def unsent(self, why_behind: str | None) -> str | None:
        """Why a push or a pull request has not gone out."""
        if self._failing_since is None or (self.is_pushed and not self._has_proposals):
            return None
        return self._trouble or why_behind or f"{self._route.pushed_to} has moved"

    @property
    def is_active(self) -> bool:
        """Whether the run has to go on for this."""
        return (
            bool(self._under_way)
            or self._is_waiting_for_review
            or (self._has_something_to_send and self._is_patient)
        )

    def poll_soon(self) -> None:
        self._must_poll = True

    def note_landing(self, pushed: str | None) -> None:
        self._needs_last_poll = True
        if pushed:
            self._note_pushed(pushed)
            self._trouble = self._failing_since = None

    def _note_pushed(self, commit: str) -> None:
        if commit != self._pushed and commit not in self.heads.values():
            text = f"{self._route.pushed_to} has {self._target.name} up to {commit[:8]}."
            self._out.send(Notice(at=self._out.now, level="info", text=f"Pushed: {text}"))
        self._pushed = commit

    def note_published(self) -> None:
        self._has_proposals, self._needs_last_poll, self._is_refused = self._route.proposes, True, False

    def step(self, *, has_tasks: bool) -> float | None:
        """Returns when to step again. Polls end with the last task, or others could keep a run alive."""
        if not self._route.has_remote:
            return None
        now = self._out.now
        waits = self._is_waiting_for_review = not has_tasks and self._waits_for_review()
        self._idle_since = self._idle_since or now
        if has_tasks or waits:
            self._idle_since, self._failures = None, 0
        if self._under_way:
            return None
        poll_at = self._poll_at if has_tasks or waits else None
        if self._must_poll or (self._needs_last_poll and not has_tasks and not self._failing_since):
            poll_at = now
        send_at = None
        if self._has_something_to_send and self._is_patient:
            is_paced = self._failing_since or (has_tasks and not self._has_proposals)
            is_paced = is_paced and not self._deserves_a_last_try
            send_at = self._send_at if is_paced else now
        due = min((at for at in (poll_at, send_at) if at is not None), default=None)
        if due is None or due > now:
            return due
        polls, sends = (at is not None and at <= now for at in (poll_at, send_at))
        self._under_way = Sync(poll=polls, push=self._to_push if sends else None)
        self._out.send(self._under_way)
        self._asked_at, self._has_proposals = now, False
        if polls:
            self._must_poll, self._needs_last_poll = False, self._needs_last_poll and has_tasks
        return None

    def _waits_for_review(self) -> bool:
        stops, graph = self._stops, self._graph
        if not self._settings.wait_for_review or stops.reason or stops.stale:
            return False
        in_review = {node.id for node in graph.nodes.values() if node.is_in_review and self._route.proposes}
        return self._publication_is_open or bool(in_review - graph.stranded().keys())

    def synced(self, synced: Synced) -> None:
        sync, self._under_way, now = self._under_way, None, self._out.now
        assert sync
        gap = min(max(_GAPS[0], (now - self._began_at) * _GAP_SHARE), _GAPS[1])
        if sync.poll:
            self.has_polled, self._publication_is_open = True, synced.publication_is_open
            self.heads = synced.heads
            self._poll_at = max(now + max(gap, _REST_FACTOR * (now - self._asked_at)), synced.retry_at)
        self._must_poll |= synced.poll_again
        if sync.push or self._route.proposes:
            self._note_sending(sync, synced, gap)
        if synced.trouble and synced.trouble != self._warned_of:
            self._out.send(Notice(at=now, level="warning", text=f"{synced.trouble}. The run goes on."))
        if synced.trouble or (sync.poll and not self._trouble):
            self._warned_of = synced.trouble or None

    def _note_sending(self, sync: Sync, synced: Synced, gap: float) -> None:
        now, self._tried = self._out.now, sync.push
        if not synced.is_unsent:
            if sync.push:
                self._note_pushed(sync.push)
            self._send_at = now + gap
            self._trouble, self._failing_since, self._is_refused = None, None, False
            return
        self._failing_since, self._failures = self._failing_since or now, self._failures + 1
        self._trouble = synced.trouble
        self._has_proposals, self._is_refused = self._route.proposes, synced.is_refused
        pause = _GAPS[1] if synced.is_refused else min(max(1.0, now - self._failing_since), _GAPS[1])
        self._send_at = max(now + pause, synced.retry_at)

    @property
    def _to_push(self) -> str | None:
        target = self._target
        is_ready = (
            self.has_polled
            and not (self.is_pushed or target.is_ahead)
            and target.was_green(target.branch_tip)
        )
        return target.branch_tip if is_ready else None

    @property
    def _has_something_to_send(self) -> bool:
        return self._has_proposals or self._to_push is not None

    @property
    def _deserves_a_last_try(self) -> bool:
        """Whether an idle run has a commit that it has not yet tried to push. That goes out at once."""
        is_new = self._to_push not in (None, self._tried)
        return is_new and self._idle_since is not None and self._failures < MOST_LOST_RACES

    @property
    def _is_patient(self) -> bool:
        """A run with nothing else to do waits for a bounded time."""
        if self._idle_since is None or self._failing_since is None or self._deserves_a_last_try:
            return True
        lasted = self._idle_since - self._began_at
        longest = patience(self._settings, lasted, is_stopped=bool(self._stops.requested))
        waited = max(self._out.now, self._send_at) - max(self._idle_since, self._failing_since)
        return not self._is_refused and waited < longest
