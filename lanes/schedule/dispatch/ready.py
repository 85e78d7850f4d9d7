"""The ready tasks, best first. One that is blocked waits beside what blocks it, and costs nothing there."""

from collections.abc import Callable, Hashable, Iterable
from heapq import heappop, heappush

from lanes.model.attempts import Purpose, Stage
from lanes.schedule.graph import Node

_Entry = tuple[bool, int, float, bool, int, int, Node]


class ReadyQueue:
    def __init__(self, is_ready: Callable[[Node], bool]) -> None:
        self._is_ready = is_ready
        self._heaps: dict[Hashable, list[_Entry]] = {}  # by what they last waited for

    def push(self, node: Node) -> None:
        node.ticket += 1
        progress = node.progress
        # Merging gets harder with every landing, so finished work goes before all else.
        can_wait = progress.stage is Stage.AGENT and progress.purpose is not Purpose.CONFLICT
        key = (can_wait, node.priority, -node.chain, progress.work is None, node.age)
        heappush(self._heaps.setdefault(None, []), (*key, node.ticket, node))

    def clear(self) -> None:
        self._heaps.clear()

    def waits(self) -> list[Hashable]:
        """What the ready tasks last waited for; None stands for a lane. Empty if none is ready."""
        for need, heap in list(self._heaps.items()):
            while heap and not (heap[0][-2] == heap[0][-1].ticket and self._is_ready(heap[0][-1])):
                heappop(heap)
            if not heap:
                del self._heaps[need]
        return list(self._heaps)

    def take(
        self,
        needs: Callable[[Node], Iterable[Hashable]],
        blocked: Callable[[Hashable], bool],
        *,
        paying: bool,
    ) -> Node | None:
        """Unless `paying`, it does not go through those that can only need an agent."""
        while free := [self._heaps[need] for need in self.waits() if need is None or not blocked(need)]:
            best = min(free, key=lambda heap: heap[0])
            if best[0][0] and not paying:
                break
            entry = heappop(best)
            obstacle = next(filter(blocked, needs(entry[-1])), None)
            if obstacle is None:
                return entry[-1]
            heappush(self._heaps.setdefault(obstacle, []), entry)
        return None
