"""Waits for what is in the way of a landing to pass.

If nothing at all can land, as during a rebase, the queue goes on and the landing is tried again. If only some
files are in the way, their tasks are held so that the rest can land, and the files are looked at now and
then. A run with nothing else to do waits for a bounded time.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from lanes.model.attempts import Stage
from lanes.model.events import Notice
from lanes.model.settings import Settings
from lanes.schedule.graph import Node
from lanes.schedule.messages import Inspect, Outbox
from lanes.schedule.patience import patience
from lanes.schedule.state import Held, Idle
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine

_PAUSES = (0.25, 5.0)  # the shortest and the longest
_WARN_AFTER = 1.0  # seconds, since most obstacles are gone sooner


@dataclass(eq=False)
class Obstacles:
    _out: Outbox
    _settings: Settings
    _states: StateMachine
    _tasks: Tasks
    _stops: Stops
    _began_at: float
    reason: str | None = field(default=None, init=False)  # why nothing can land
    _has_warned: bool = field(default=False, init=False)
    _since: float = field(default=0.0, init=False)  # when the latest obstacle appeared
    _idle_since: float | None = field(default=None, init=False)
    _try_at: float = field(default=0.0, init=False)
    _is_inspecting: bool = field(default=False, init=False)
    _released: set[Node] = field(default_factory=set, init=False)  # since the run last made progress

    @property
    def retry_at(self) -> float:
        """No landing begins before this."""
        return self._try_at if self.reason else 0.0

    @property
    def worth_waiting_for(self) -> bool:
        return bool(self._held_paths()) and self._is_patient()

    def note_progress(self) -> None:
        """The run has other things to do, so none of this time counts as waiting."""
        self._idle_since = None
        self._released.clear()

    def block_all(self, reason: str) -> bool:
        """Notes that nothing can land. Returns whether to try again; if not, the caller holds the tasks."""
        now = self._out.now
        if not self.reason:
            self._since, self._has_warned = now, False
        self.reason = reason
        self._pause()
        if not self._is_patient():
            self.reason = None
        elif not self._has_warned and now - self._since >= _WARN_AFTER:
            self._has_warned = True
            self._out.send(Notice(at=now, level="warning", text=f"Landing waits, since {reason}."))
        return self.reason is not None

    def hold(self, node: Node, reason: str, paths: tuple[str, ...]) -> None:
        self.reason = None
        if node not in self._released:
            self._since = self._out.now
        self._pause()
        self._tasks.hold(node, f"{reason}. It lands once that is over, with no agent paid", behind=paths)

    def note_target_moved(self) -> None:
        """Whatever kept all work from landing is over, or will show again."""
        self.reason = None
        self.note_progress()
        for node, state in self._states.having(Held):
            if state.behind == ():
                self._release(node)

    def step(self) -> float | None:
        """Returns when to step again."""
        paths = self._held_paths()
        if (paths or self.reason) and self._idle_since is None:
            self._idle_since = self._out.now
        if not paths or self._is_inspecting:
            return None
        if self._out.now < self._try_at:
            return self._try_at
        self._is_inspecting = True
        self._out.send(Inspect(paths))
        return None

    def inspected(self, cleared: frozenset[str]) -> None:
        self._is_inspecting = False
        self._pause()
        for node, state in self._states.having(Held):
            # Tasks that git keeps refusing would otherwise keep each other's run alive.
            may_try = node not in self._released or self._is_patient()
            if state.behind and cleared.issuperset(state.behind) and may_try:
                self._release(node)

    def _release(self, node: Node) -> None:
        self._released.add(node)
        progress = node.progress
        if progress.work:
            self._tasks.open_attempt(node, progress.work.attempt_id)
        if node.task.locks:  # Only a task that starts in a lane waits for its locks.
            progress = replace(progress, stage=Stage.GATES)
        self._tasks.store(node, progress, reason=None)
        self._states.transition(node, Idle())

    def _held_paths(self) -> tuple[str, ...]:
        return tuple({path: None for _, state in self._states.having(Held) for path in state.behind or ()})

    def _pause(self) -> None:
        """Sets the time of the next try. The longer the obstacle has lasted, the later that is."""
        now = self._out.now
        self._try_at = now + min(max(_PAUSES[0], (now - self._since) / 10), _PAUSES[1])

    def _is_patient(self) -> bool:
        if (since := self._idle_since) is None:
            return True
        longest = patience(self._settings, since - self._began_at, is_stopped=bool(self._stops.requested))
        return self._out.now - since < longest
