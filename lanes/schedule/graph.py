"""The tasks of a run as a graph: who waits for whom, and who matters most."""

from collections import defaultdict
from dataclasses import dataclass, field

from lanes.model.attempts import Check, Gate, Progress, Stage
from lanes.model.tasks import OPEN, Kind, Status, Task
from lanes.schedule.estimates import Estimates
from lanes.schedule.state import Cleared, Idle, Landing, Queued, State

_IDLE = Idle()  # States are frozen, so all new tasks can share this one.


@dataclass(slots=True, eq=False)
class Node:
    """`Tasks` writes its task and progress, `StateMachine` its state, and `Graph` the rest."""

    task: Task
    progress: Progress
    age: int  # its place on the board
    unmet: set[str] = field(default_factory=set)  # the blockers that it cannot yet build on
    priority: int = 2  # the highest among it and all that wait for it
    chain: float = 0.0  # seconds, from its start to the end of its last dependent
    state: State = _IDLE

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def is_open(self) -> bool:
        return self.task.status in OPEN

    @property
    def is_in_review(self) -> bool:
        return self.progress.stage is Stage.REVIEW and self.is_open

    @property
    def own_checks(self) -> tuple[Check, ...]:
        is_waived = self.has_waived(Gate.TASK_CHECK)
        return tuple(Check(command=line, task_id=self.id) for line in self.task.checks if not is_waived)

    def has_waived(self, gate: Gate) -> bool:
        return self.progress.work is not None and gate in self.progress.work.waived

    @property
    def rank(self) -> tuple[int, float, int]:
        """Sorts the most urgent task first."""
        return self.priority, -self.chain, self.age


class Graph:
    def __init__(self, estimates: Estimates, *, stacks: bool = False) -> None:
        """If it `stacks`, a task may build on a blocker whose pull request is not merged yet."""
        self._stacks = stacks
        self.nodes: dict[str, Node] = {}
        self.seconds_left = 0.0  # of agents' work, for the tasks that are open
        self._estimates = estimates
        self._dependents: dict[str, list[Node]] = {}

    def add(self, task: Task, progress: Progress) -> Node:
        node = self.nodes[task.id] = Node(task, progress, len(self.nodes))
        return node

    def dependents(self, node: Node) -> list[Node]:
        return self._dependents.get(node.id, [])

    def having(self, status: Status) -> list[Node]:
        return [node for node in self.nodes.values() if node.task.status is status]

    def ancestors(self, node: Node) -> set[str]:
        found, unseen = set(node.task.blocked_by), list(node.task.blocked_by)
        while unseen:
            if blocker := self.nodes.get(unseen.pop()):
                unseen += set(blocker.task.blocked_by) - found
                found.update(blocker.task.blocked_by)
        return found

    def is_ready(self, node: Node) -> bool:
        """Whether the task needs nothing but a lane, an agent and its claims."""
        if not isinstance(node.state, Idle) or node.progress.assignment or not node.is_open:
            return False
        if node.progress.stage is Stage.REVIEW:
            return False
        if not node.unmet:
            return True
        may_speculate = node.state.may_speculate and not node.progress.done_unchanged
        return node.task.kind is Kind.CHANGE and may_speculate and self.can_build_on_blockers(node)

    def can_build_on_blockers(self, node: Node) -> bool:
        """Whether each of its blockers is done, or is in the merge queue and under no suspicion."""
        for task_id in node.unmet:  # This runs for most tasks of a board, and `all` is much slower.
            blocker = self.nodes.get(task_id)
            if not blocker or not isinstance(blocker.state, (Queued, Cleared, Landing)):
                return False
        return True

    def has_unchecked_blocker(self, node: Node) -> bool:
        return any(isinstance(self.nodes[task_id].state, Queued) for task_id in node.unmet)

    def note_done(self, done: Node) -> None:
        self.seconds_left -= self._estimates.seconds(done.task)
        for dependent in self.dependents(done):
            dependent.unmet.discard(done.id)

    def _stackable(self) -> set[str]:
        """The tasks in review that others may build on: each of their blockers is done, or is one too."""
        in_review = [node for node in self.nodes.values() if node.is_in_review] if self._stacks else []
        lacking = {node.id: self._undone_blockers(node) for node in in_review}
        waiting = defaultdict(list)
        for task_id, blockers in lacking.items():
            for blocker in blockers:
                waiting[blocker].append(task_id)
        found = [task_id for task_id, blockers in lacking.items() if not blockers]
        for blocker in found:  # The list grows as the loop goes.
            for task_id in waiting[blocker]:
                lacking[task_id].remove(blocker)
                if not lacking[task_id]:
                    found.append(task_id)
        return set(found)

    def _undone_blockers(self, node: Node) -> set[str]:
        nodes = self.nodes
        return {
            blocker
            for blocker in node.task.blocked_by
            if blocker not in nodes or nodes[blocker].task.status is not Status.DONE
        }

    def _unmet(self, node: Node, stackable: set[str]) -> set[str]:
        undone = self._undone_blockers(node)
        may_stack = stackable and node.task.kind is not Kind.CONTAINER and not node.progress.done_unchanged
        return undone - stackable if may_stack else undone

    def awaiting_review(self) -> set[str]:
        """The tasks that are in review, and all that wait for one."""
        unseen = [node for node in self.nodes.values() if node.is_in_review]
        found = {node.id for node in unseen}
        while unseen:
            new = [node for node in self.dependents(unseen.pop()) if node.id not in found]
            found.update(node.id for node in new)
            unseen += new
        return found

    def relink(self) -> None:
        """Derives the edges and the ranks afresh, in linear time.

        Ranks flow from the tasks that nothing waits for, back to their blockers. A blocker is ranked once all
        of its dependents are: it takes the highest of their priorities, and adds its own expected time to
        the longest of their chains. So the critical path starts first.
        """
        nodes, dependents, stackable = self.nodes, defaultdict(list), self._stackable()
        unfinished = [node for node in nodes.values() if node.task.status is not Status.DONE]
        for node in unfinished:
            node.unmet = self._unmet(node, stackable)
            node.priority, node.chain = node.task.priority, 0.0
            if node.is_open:
                for blocker in node.unmet:
                    dependents[blocker].append(node)
        self._dependents = dict(dependents)
        unranked = {task_id: len(waiting) for task_id, waiting in dependents.items()}
        rankable = [node for node in unfinished if node.is_open and node.id not in unranked]
        self.seconds_left = 0.0
        while rankable:
            node = rankable.pop()
            seconds = self._estimates.seconds(node.task)
            node.chain += seconds
            self.seconds_left += seconds
            for before in filter(None, map(nodes.get, node.unmet)):
                before.priority = min(before.priority, node.priority)
                before.chain = max(before.chain, node.chain)
                unranked[before.id] -= 1
                if not unranked[before.id] and before.is_open:
                    rankable.append(before)

    def stranded(self) -> dict[str, str]:
        """Each open task that waits for one which no run will do, and why."""
        found: dict[str, str] = {}
        for task_id in self._dead_ends():
            blocker = self.nodes.get(task_id)
            state = blocker.task.status.value if blocker else "not on the board"
            why = f"waits for {task_id}, which is {'in the backlog' if state == 'backlog' else state}"
            reached = [task_id]
            while reached:
                for node in self._dependents.get(reached.pop(), ()):
                    if node.is_open and node.id not in found:
                        found[node.id] = why
                        reached.append(node.id)
        return found

    def validate(self) -> None:
        stackable = self._stackable()
        for node in self.nodes.values():
            if node.is_open:
                assert node.unmet == self._unmet(node, stackable), node
                assert all(node in self._dependents[blocker] for blocker in node.unmet), node

    def _dead_ends(self) -> list[str]:
        alive = (*OPEN, Status.DONE)
        not_alive = [node.id for node in self.nodes.values() if node.task.status not in alive]
        return [*not_alive, *sorted(self._dependents.keys() - self.nodes.keys())]
