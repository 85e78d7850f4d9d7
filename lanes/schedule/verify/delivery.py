"""Sends work that needs no more gates of its own on its way: into the merge queue, or straight out."""

from dataclasses import dataclass

from msgspec.structs import replace

from lanes.model.attempts import Stage
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Kind, Status
from lanes.schedule.dispatch.claims import locks_of
from lanes.schedule.dispatch.turns import Turns
from lanes.schedule.graph import Node
from lanes.schedule.messages import Land, Outbox, Published
from lanes.schedule.state import Idle, Presubmit, Publishing, Yielding
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.queue import MergeQueue


@dataclass(eq=False)
class Delivery:
    _out: Outbox
    _settings: Settings
    _states: StateMachine
    _tasks: Tasks
    _queue: MergeQueue
    _turns: Turns
    merges: bool  # whether work lands through the merge queue

    def accept(self, node: Node, *, presubmit: Presubmit | None, checked: bool) -> None:
        """`presubmit` is the one that it passed, if it had any."""
        if presubmit and not presubmit.is_partial:
            self._tasks.note_passed(node)
        if node.progress.needs_no_change and (how := node.progress.done_unchanged):
            self._tasks.finish(node, how, checked=checked)
        elif node.task.kind is Kind.CHANGE:
            self._tasks.store(node, replace(node.progress, stage=Stage.LANDING))
            self._deliver(node, presubmit, checked=checked)
        else:
            self._tasks.finish(node, DoneHow.ANSWERED, checked=checked)

    def resume(self) -> None:
        """Takes up work that had to leave the queue because a blocker did."""
        for node in self._states.ready.take_passed():
            if self._states.graph.is_ready(node) and node.progress.stage is Stage.LANDING:
                self._tasks.store(node, status=Status.IN_PROGRESS, reason=None)
                self._deliver(node, None, checked=bool(self._settings.check or node.own_checks))

    def end_waits(self, *, after_dispatch: bool = False) -> bool:
        """Queues the work whose resolver no longer has its turn, and returns whether there was any.

        If nothing is under way even `after_dispatch`, no resolver can go on, so all waiting work is queued.
        """
        if not (waiting := self._states.having(Yielding)):
            return False
        if after_dispatch and self._turns.is_stalled:
            for node, state in waiting:
                self._enqueue(node, state.presubmit, None)
            return True
        over = [(node, state) for node, state in waiting if not self._turns.has_turn(state.resolver)]
        for node, state in over:
            self._enqueue(node, state.presubmit, self._turns.resolver_ahead(node, has_waited=True))
        return bool(over)

    def _enqueue(self, node: Node, presubmit: Presubmit | None, resolver: Node | None) -> None:
        assert node.progress.work
        if resolver:
            state = Yielding(claims=locks_of(node), resolver=resolver.id, presubmit=presubmit)
            self._states.transition(node, state)
        else:
            passed = presubmit is not None and not presubmit.is_partial
            self._queue.add(node, node.progress.work, presubmitted=presubmit is not None, passed=passed)

    def _deliver(self, node: Node, presubmit: Presubmit | None, *, checked: bool) -> None:
        work = node.progress.work
        assert work
        if self.merges:
            self._enqueue(node, presubmit, self._turns.resolver_ahead(node, has_waited=False))
        else:
            self._states.transition(
                node, Publishing(claims=self._states.claims.wanted(node), checked=checked)
            )
            self._out.send(Land(work.base, work.commit, {node.id: work}))

    def published(self, published: Published) -> None:
        node = self._states.graph.nodes[published.task_id]
        assert isinstance(node.state, Publishing)
        # An edit in the meantime has set the stage back, and then this work is not what the task asks for.
        if not node.is_open or node.progress.stage is not Stage.LANDING:
            self._states.transition(node, Idle())
            return
        branch, commit, checked = published.branch, published.commit, node.state.checked
        if published.how:
            self._tasks.finish(node, published.how, commit=commit, branch=branch, checked=checked)
        else:
            self._tasks.propose(node, branch, commit, checked=checked)
