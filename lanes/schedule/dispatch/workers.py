"""Which lanes are open, and which are free."""

from lanes.model.events import LaneChanged
from lanes.schedule.messages import Outbox


class Workers:
    def __init__(self, out: Outbox, lanes: int) -> None:
        self._out = out
        self._lanes = lanes
        self._open: dict[int, frozenset[str] | None] = {}  # by lane: the agents that it can run; None is all
        self._held: set[int] = set()  # by a task
        self._free: set[int] = set()

    @property
    def any_open(self) -> bool:
        return any(lane <= self._lanes for lane in self._open)

    def open(self, lane: int, agents: frozenset[str] | None) -> None:
        self._open[lane] = agents
        self._update_free(lane)

    def close(self, lane: int) -> None:
        self._open.pop(lane, None)
        self._update_free(lane)

    def resize(self, lanes: int) -> None:
        self._lanes = lanes
        for lane in self._open:
            self._update_free(lane)

    @property
    def free_lanes(self) -> int:
        return len(self._free)

    def free_lane(self, agent: str | None, preferred: int | None = None) -> int | None:
        """A free lane that can run the agent: the preferred one, or else the lowest."""
        fitting = [
            lane
            for lane in self._free
            if agent is None or (agents := self._open[lane]) is None or agent in agents
        ]
        return preferred if preferred in fitting else min(fitting, default=None)

    def is_held(self, lane: int) -> bool:
        return lane in self._held

    def occupy(self, lane: int) -> None:
        self._held.add(lane)
        self._free.discard(lane)

    def vacate(self, lane: int) -> None:
        self._held.remove(lane)
        self._update_free(lane)
        self._out.send(LaneChanged(at=self._out.now, lane=lane, phase=None))

    def _is_free(self, lane: int) -> bool:
        return lane in self._open and lane <= self._lanes and lane not in self._held

    def _update_free(self, lane: int) -> None:
        if self._is_free(lane):
            self._free.add(lane)
        else:
            self._free.discard(lane)

    def validate(self, held_lanes: list[int]) -> None:
        assert sorted(held_lanes) == sorted(self._held), "a lane is held twice, or by nobody"
        assert self._free == set(filter(self._is_free, self._open))
