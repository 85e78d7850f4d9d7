"""Sends work that has passed all of its gates on its way: into the merge queue, or straight out."""

from dataclasses import dataclass

from msgspec.structs import replace

from lanes.model.attempts import Stage
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Kind, Status
from lanes.schedule.graph import Node
from lanes.schedule.messages import Land, Outbox, Published
from lanes.schedule.state import Idle, Publishing
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.queue import MergeQueue


@dataclass(eq=False)
class Delivery:
    _out: Outbox
    _settings: Settings
    _states: StateMachine
    _tasks: Tasks
    _stops: Stops
    _queue: MergeQueue
    merges: bool  # as the run's Lander says

    def accept(self, node: Node, lane: int, *, checked: bool) -> None:
        self._stops.note_passed()
        if node.task.kind is Kind.CHANGE:
            self._tasks.store(node, replace(node.progress, stage=Stage.LANDING))
            self._deliver(node, lane, checked=checked)
        else:
            self._tasks.finish(node, DoneHow.ANSWERED, checked=checked)

    def resume(self) -> None:
        """Takes up work that passed earlier, and had to leave the queue because a blocker did."""
        for node in self._states.ready.take_passed():
            if self._states.graph.is_ready(node) and node.progress.stage is Stage.LANDING:
                self._tasks.store(node, status=Status.IN_PROGRESS, reason=None)
                self._deliver(node, None, checked=bool(self._settings.check or node.task.checks))

    def _deliver(self, node: Node, lane: int | None, *, checked: bool) -> None:
        work = node.progress.work
        assert work
        if self.merges:
            self._queue.add(node, work, lane)
        else:
            self._states.transition(
                node, Publishing(claims=self._states.claims.wanted(node), checked=checked)
            )
            self._out.send(Land(work.base, work.commit, {node.id: work}))

    def published(self, published: Published) -> None:
        node = self._states.graph.nodes[published.task_id]
        assert isinstance(node.state, Publishing)
        # An edit in the meantime has set the stage back, and then this work is not what the task asks for.
        if node.is_open and node.progress.stage is Stage.LANDING:
            self._tasks.finish(
                node,
                published.how,
                commit=published.commit,
                branch=published.branch,
                checked=node.state.checked,
            )
        else:
            self._states.transition(node, Idle())
