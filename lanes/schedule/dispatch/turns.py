"""Keeps a task that resolves a conflict from being overtaken, which would make it pay for that again.

Finished work that changes one of its files waits outside the merge queue until the resolver has landed. It
also waits for a resolver that has yet to start, since that starts only when the queue holds no change to its
files. Nothing waits for a resolver that the run cannot bring any further.
"""

from dataclasses import dataclass

from lanes.model.attempts import Stage
from lanes.schedule import state
from lanes.schedule.dispatch.claims import is_resolver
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

    def resolver_ahead(self, node: Node, paths: tuple[str, ...], *, has_waited: bool) -> Node | None:
        """Work that has waited once goes before any resolver that has not started, and so cannot starve."""
        if is_resolver(node):
            return None
        # A resolver may need one of its locks in order to start.
        only_started = has_waited or bool(node.task.locks)
        resolvers = (each for each in self._states.claims.resolvers(paths) if self.has_turn(each.id))
        started_first = sorted(resolvers, key=_has_started, reverse=True)
        return next((each for each in started_first if _has_started(each) or not only_started), None)

    def has_turn(self, task_id: str) -> bool:
        states, stops = self._states, self._stops
        node = states.graph.nodes[task_id]
        if not (is_resolver(node) and states.any_in(*_MOVING_ON)):
            return False
        if _has_started(node):
            return True
        if not states.graph.is_ready(node):
            return False
        may_pay = not (stops.cap or stops.paused) and self._pools.any_active(self._pools.allowed(node))
        return may_pay or node.progress.stage is not Stage.AGENT


def _has_started(node: Node) -> bool:
    return isinstance(node.state, (state.AwaitingJudge, *_MOVING_ON))
