"""Keeps a task that resolves a conflict from being overtaken, which would make it pay for that again.

Finished work that changes one of its files waits outside the merge queue until the resolver has landed. It
also waits for a resolver that has yet to start, since that starts only when the queue holds no change to its
files. Nothing waits for a resolver that the run cannot bring any further.
"""

from dataclasses import dataclass

from lanes.model.attempts import Stage
from lanes.schedule import state
from lanes.schedule.dispatch.claims import is_resolver, locks_of
from lanes.schedule.dispatch.pools import Pools
from lanes.schedule.graph import Node
from lanes.schedule.stops import Stops
from lanes.schedule.transitions import StateMachine

_MOVING_ON = (state.Attempting, state.AwaitingCheck, state.Checking, state.Judging, *state.IN_QUEUE)


@dataclass(eq=False)
class Turns:
    _states: StateMachine
    _pools: Pools
    _stops: Stops

    @property
    def is_stalled(self) -> bool:
        """Nothing is under way whose end could let a resolver go on."""
        return not self._states.any_in(*_MOVING_ON)

    def resolver_ahead(self, node: Node, *, has_waited: bool) -> Node | None:
        """The resolver that the task's finished work has to wait for, if any.

        Work that has waited once goes before any resolver that has not started, and so cannot starve.
        """
        if is_resolver(node) or not node.progress.work:
            return None
        reserving = self._states.claims.resolvers(node.progress.work.paths)
        resolvers = [each for each in reserving if self.has_turn(each.id)]
        if started := next(filter(_has_started, resolvers), None):
            return started
        return resolvers[0] if resolvers and not has_waited else None

    def has_turn(self, task_id: str) -> bool:
        """Whether the task is a resolver that is under way, or could start soon."""
        states, stops = self._states, self._stops
        node = states.graph.nodes[task_id]
        if not is_resolver(node):
            return False
        if _has_started(node):
            return True
        # The holder of its lock may take long, or be the very work that would wait.
        if not states.graph.is_ready(node) or any(map(states.claims.is_held, locks_of(node))):
            return False
        may_pay = not (stops.reason or stops.paused) and self._pools.any_active(self._pools.allowed(node))
        return may_pay or node.progress.stage is not Stage.AGENT


def _has_started(node: Node) -> bool:
    return isinstance(node.state, (state.AwaitingJudge, *_MOVING_ON))
