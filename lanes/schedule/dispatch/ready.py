"""The tasks that could start now, best first.

A task that needs a lane goes into a heap. If it comes to the top and something that it needs is taken, such
as a lock or its agent, it moves to a heap for that need. That heap is skipped whole while the need is taken,
so a thousand tasks behind one lock cost one test a step. Nothing is removed when a task stops being ready:
an entry that is out of date is dropped when it reaches the top.
"""

from collections.abc import Callable, Hashable, Iterable
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from lanes.model.attempts import Purpose, Stage
from lanes.model.tasks import Kind
from lanes.schedule.graph import Graph, Node


class _Entry(NamedTuple):
    """Entries compare field by field, and the least starts first."""

    # Merging gets harder with every landing, so finished work and conflicts go before all else.
    # So does a conversation, before another task takes its lane.
    can_wait: bool
    priority: int
    negated_chain: float
    has_no_work: bool
    age: int
    serial: int  # tells the task's current entry from older ones
    node: Node


class ReadyQueue:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._heaps: dict[Hashable, list[_Entry]] = {}  # by what they last waited for
        self._serials = count()
        self._current: dict[Node, int] = {}
        self._containers: list[Node] = []
        self._passed: list[Node] = []

    def offer(self, node: Node) -> None:
        """Call whenever the task may have become ready."""
        if not self._graph.is_ready(node):
            return
        progress = node.progress
        if node.task.kind is Kind.CONTAINER:
            self._containers.append(node)
        elif progress.stage is Stage.LANDING:
            self._passed.append(node)
        else:
            serial = self._current[node] = next(self._serials)
            can_wait = progress.stage is Stage.AGENT and not (
                progress.purpose is Purpose.CONFLICT or progress.conversation
            )
            entry = _Entry(
                can_wait, node.priority, -node.chain, progress.work is None, node.age, serial, node
            )
            heappush(self._heaps.setdefault(None, []), entry)

    def offer_all(self) -> None:
        self._heaps, self._containers, self._passed = {}, [], []
        for node in self._graph.nodes.values():
            self.offer(node)

    def take_container(self) -> Node | None:
        """A container whose children are all done, if there is one."""
        while self._containers:
            if self._graph.is_ready(node := self._containers.pop()):
                return node
        return None

    @property
    def has_passed_work(self) -> bool:
        return bool(self._passed)

    def take_passed(self) -> list[Node]:
        """The tasks that need no lane, since their work has passed. Each may have stopped being ready."""
        passed, self._passed = self._passed, []
        return passed

    def waits(self) -> list[Hashable]:
        """What the tasks that need a lane last waited for. None stands for the lane itself."""
        for need, heap in list(self._heaps.items()):
            while heap and not self._is_current(heap[0]):
                heappop(heap)
            if not heap:
                del self._heaps[need]
        return list(self._heaps)

    def _is_current(self, entry: _Entry) -> bool:
        return entry.serial == self._current[entry.node] and self._graph.is_ready(entry.node)

    def take(
        self,
        needs: Callable[[Node], Iterable[Hashable]],
        blocked: Callable[[Hashable], bool],
        *,
        may_pay: bool,
    ) -> Node | None:
        """The best task none of whose needs is blocked."""
        while free := [self._heaps[need] for need in self.waits() if need is None or not blocked(need)]:
            best = min(free, key=lambda heap: heap[0])
            # All that follow need an agent too, so a capped run ends without going through them.
            if best[0].can_wait and not may_pay:
                break
            entry = heappop(best)
            blocking = next(filter(blocked, needs(entry.node)), None)
            if blocking is None:
                return entry.node
            heappush(self._heaps.setdefault(blocking, []), entry)
        return None

    def validate(self) -> None:
        current = self._current
        known = {
            each.node for heap in self._heaps.values() for each in heap if each.serial == current[each.node]
        }
        known.update(self._containers, self._passed)
        lost = [
            node.id for node in self._graph.nodes.values() if node not in known and self._graph.is_ready(node)
        ]
        assert not lost, f"ready, and in no queue: {lost}"
