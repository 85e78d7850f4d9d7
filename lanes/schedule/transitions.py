"""The one place where a task's state is written, and where what a state holds is taken and freed."""

from collections import Counter
from typing import TypeVar

from msgspec.structs import replace

from lanes.model.attempts import Gate
from lanes.schedule.budget import Budget
from lanes.schedule.dispatch.claims import Claims
from lanes.schedule.dispatch.pools import Pools
from lanes.schedule.dispatch.ready import ReadyQueue
from lanes.schedule.dispatch.workers import Workers
from lanes.schedule.graph import Graph, Node
from lanes.schedule.state import (
    IN_QUEUE,
    SUCCESSORS,
    Behind,
    Cancelling,
    Claim,
    Cleared,
    Holdings,
    Idle,
    Queued,
    State,
    Yielding,
    holdings,
)

S = TypeVar("S", bound=State)


class StateMachine:
    def __init__(self, graph: Graph, workers: Workers, pools: Pools, budget: Budget) -> None:
        self.graph = graph
        self.ready = ReadyQueue(graph)
        self.claims = Claims()
        self._workers = workers
        self._pools = pools
        self._budget = budget
        # Most tasks of a large board are Idle, and nothing looks for those here.
        self._members: dict[type, dict[Node, None]] = {kind: {} for kind in SUCCESSORS if kind is not Idle}
        self._job_owners: dict[str, Node] = {}
        self._followers: dict[str, list[Node]] = {}  # by task ID: the tasks that are Behind it

    def transition(self, node: Node, new: State) -> None:
        """Frees what the old state held and the new one does not, and wakes whatever waited for the move."""
        old, node.state = node.state, new
        self._update_holdings(node, holdings(old), holdings(new))
        if type(new) is not type(old):
            assert type(new) in SUCCESSORS[type(old)], f"{node.id} cannot go from {old} to {new}"
            if not isinstance(old, Idle):
                del self._members[type(old)][node]
            if not isinstance(new, Idle):
                self._members[type(new)][node] = None
            self._wake_others(node, old, new)
        if isinstance(new, Idle):
            self.ready.offer(node)

    def _update_holdings(self, node: Node, old: Holdings, new: Holdings) -> None:
        if old.claims != new.claims:
            self.claims.set_held(node, new.claims)
        if old.lane != new.lane:
            if old.lane is not None:
                self._workers.vacate(old.lane)
            if new.lane is not None:
                self._workers.occupy(new.lane)
        if old.job_id != new.job_id:
            if old.job_id:
                del self._job_owners[old.job_id]
            if new.job_id:
                self._job_owners[new.job_id] = node
        if old.agent_pass != new.agent_pass:
            if old.agent_pass:
                self._pools.vacate(old.agent_pass.agent)
                self._budget.vacate(old.agent_pass)
            if new.agent_pass:
                self._pools.occupy(new.agent_pass.agent)
                self._budget.occupy(new.agent_pass)

    def _wake_others(self, node: Node, old: State, new: State) -> None:
        if isinstance(new, Queued | Cleared):
            for dependent in self.graph.dependents(node):
                self.ready.offer(dependent)
        elif isinstance(new, Behind):
            for task_id in new.ahead:
                self._followers.setdefault(task_id, []).append(node)
        if isinstance(old, IN_QUEUE) and not isinstance(new, IN_QUEUE):
            for follower in self._followers.pop(node.id, ()):
                assert isinstance(follower.state, Behind)
                ahead = follower.state.ahead - {node.id}
                self.transition(follower, Behind(ahead=ahead) if ahead else Idle())

    def note_conflict(self, paths: tuple[str, ...]) -> None:
        """From now on these files are claimed, also by the tasks whose work is already under way."""
        self.claims.note_conflict(paths)
        self._renew_claims()

    def reserve_conflicted_files(self, node: Node) -> None:
        """If the task is due to resolve a conflict, those files stay its own until it has landed."""
        progress = node.progress
        if (
            node.is_open
            and progress.conflicts
            and progress.failure
            and progress.failure.gate is Gate.CONFLICT
        ):
            # After a second conflict it gets all of its files, or it could meet one in each in turn.
            others = progress.work.paths if progress.work and progress.conflicts > 1 else ()
            self.claims.reserve(node, (*progress.failure.paths, *others))
            self._renew_claims()

    def _renew_claims(self) -> None:
        for node in self.claims.holders():
            # The work of a task that is being cancelled will not land as it is.
            if not isinstance(node.state, Cancelling | Yielding):
                claims = self.claims.wanted(node, in_queue=isinstance(node.state, IN_QUEUE))
                self.transition(node, replace(node.state, claims=claims))

    def having(self, kind: type[S]) -> list[tuple[Node, S]]:
        """The tasks in this state, in the order in which they entered it."""
        return [(node, node.state) for node in self._members[kind] if isinstance(node.state, kind)]

    def first(self, kind: type[State]) -> Node | None:
        return next(iter(self._members[kind]), None)

    def held_claims(self, node: Node) -> frozenset[Claim]:
        return holdings(node.state).claims or frozenset()

    def count(self, kind: type[State]) -> int:
        return len(self._members[kind])

    def any_in(self, *kinds: type[State]) -> bool:
        return any(map(self._members.__getitem__, kinds))

    def any_awaited_in(self, kind: type[State]) -> bool:
        return any(map(self.graph.dependents, self._members[kind]))

    def owner_of(self, job_id: str) -> Node | None:
        """None for a result that comes late, or that belongs to no single task."""
        return self._job_owners.get(job_id)

    def validate(self) -> None:
        """Works out from the states alone what must be held, and compares every count and index with it."""
        nodes = self.graph.nodes
        held = {node: holdings(node.state) for node in nodes.values() if not isinstance(node.state, Idle)}
        listed = {(node, kind) for kind, members in self._members.items() for node in members}
        assert listed == {(node, type(node.state)) for node in held}
        assert self._job_owners == {each.job_id: node for node, each in held.items() if each.job_id}
        for node, state in self.having(Behind):
            assert state.ahead and all(isinstance(nodes[name].state, IN_QUEUE) for name in state.ahead), node
            assert all(node in self._followers[name] for name in state.ahead), node
        lanes = [each.lane for each in held.values() if each.lane is not None]
        self._workers.validate(lanes)
        passes = [each.agent_pass for each in held.values() if each.agent_pass]
        self._pools.validate(Counter(each.agent for each in passes))
        self._budget.validate(Counter(passes))
        self.claims.validate({node: each.claims for node, each in held.items() if each.claims is not None})
        self.ready.validate()
