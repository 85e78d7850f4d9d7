"""Keeps as many lanes open as the cluster has room for, while nodes come and go."""

import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import ray
from ray._private.state import available_resources_per_node
from ray.exceptions import RayError

from lanes.executors.protocol import Deliver
from lanes.executors.ray.bundle import gather
from lanes.executors.ray.calls import Actor
from lanes.executors.ray.node import ANSWER_TIMEOUT, Node, living_nodes
from lanes.executors.ray.placement import Offer, choose, room_for
from lanes.executors.ray.wire import Start
from lanes.git.command import Git
from lanes.model.errors import LanesError
from lanes.model.events import Notice
from lanes.model.text import listed, one_line
from lanes.process.deadline import Deadline
from lanes.schedule.messages import CoresCounted, LaneClosed, LaneOpened

_POLL_INTERVAL = 1.0  # Ray tells nobody of a new node or of freed resources


@dataclass(eq=False)
class PlacedLane:
    node: Node
    actor: Actor
    open: bool = False


class Fleet:
    """Each second it admits new nodes, drops dead ones, and starts an actor for each lane that has none."""

    def __init__(self, start: Start, deliver: Deliver, is_busy: Callable[[int], bool]) -> None:
        self.limit = start.lanes
        self._start = start
        self._deliver = deliver
        self._is_busy = is_busy
        self._bundle = gather(start)
        self._git = Git(start.layout.git_dir)
        self._mutex = threading.RLock()  # It guards all the fields that follow.
        self._admissions: dict[str, Future[None]] = {}
        self._nodes: dict[str, Node] = {}
        self._refusals: dict[str, str] = {}  # by node ID: why it gets no lane
        self._placed: dict[int, PlacedLane] = {}
        self._checkers: dict[int, Node] = {}
        self._pool = ThreadPoolExecutor(1024, "fleet")
        self._stopped = threading.Event()
        self._wait_for_room = Deadline(start.config.settings.ray_wait)
        self._cores = 0.0
        self._announced = (start.lanes, start.lanes)

    def launch(self) -> None:
        if (held_back := self._start.config.copied) and not self._bundle.config.copied:
            self.tell("warning", f"The lanes will lack {listed(held_back)}: only --ray-copy sends those out.")
        self._refresh_nodes()
        wait(self._admissions.values())
        if self._refusals.keys() >= self._nodes.keys() and self._refusals:
            raise LanesError("No node can run a lane. " + " ".join(self._refusals.values()))
        nodes = self._usable()
        for name in self._start.agents.mix:
            if nodes and all(name in node.availability.obstacles for node in nodes):
                first = nodes[0]
                self.tell(
                    "warning", f"No node has {name}. On {first.name}: {first.availability.obstacles[name]}"
                )
        wait(self._place())
        self._report_room()
        self._pool.submit(self._guarded, self._watch)

    def tell(self, level: Literal["info", "warning"], text: str) -> None:
        self._deliver(Notice(at=time.time(), level=level, text=text))

    def placed_lane(self, lane: int) -> PlacedLane | None:
        with self._mutex:
            return placed if (placed := self._placed.get(lane)) and placed.open else None

    def node_with(self, mirror_id: str) -> Node | None:
        with self._mutex:
            return next((node for node in self._nodes.values() if node.mirror.mirror_id == mirror_id), None)

    def node_for_check(self, lane: int) -> Node | None:
        """The checker's node, which stays the same so that its worktree is reused. None if there is none."""
        with self._mutex:
            if lane not in self._checkers and (nodes := self._usable()):
                load = Counter(self._checkers.values())
                self._checkers[lane] = min(nodes, key=lambda node: (load[node] / self._size(node), node.name))
            return self._checkers.get(lane)

    def close_lane(self, lane: int, placed: PlacedLane) -> None:
        with self._mutex:
            if self._placed.get(lane) is placed:
                del self._placed[lane]
                if placed.open:
                    self._deliver(LaneClosed(lane))
        ray.kill(placed.actor)

    def drop(self, node: Node) -> None:
        with self._mutex:
            # After a stop, a node's actor is silent because we ended it, and its lanes may be at work.
            if self._nodes.get(node.id) is not node or self._stopped.is_set():
                return
            del self._nodes[node.id], self._admissions[node.id]
            self._checkers = {lane: each for lane, each in self._checkers.items() if each is not node}
            for lane, placed in list(self._placed.items()):
                if placed.node is node:
                    self.close_lane(lane, placed)
        node.abandon()
        self.tell("warning", f"Node {node.name} is gone. Its running attempts start again, uncharged.")

    def abandon(self) -> None:
        """Leaves only the lanes that are at work, so that the next run finds room and free locks."""
        with self._mutex:
            self._stopped.set()
            for node in self._nodes.values():
                node.abandon()
            for lane, placed in list(self._placed.items()):
                if not self._is_busy(lane):
                    self.close_lane(lane, placed)

    def close(self, timeout: float) -> None:
        with self._mutex:
            self._stopped.set()
            actors = [node.node_actor for node in self._nodes.values()]
            actors += [placed.actor for placed in self._placed.values() if placed.open]
        if closings := [actor.close.remote() for actor in actors]:
            ray.wait(closings, num_returns=len(closings), timeout=timeout)

    def _guarded(self, work: Callable[..., None], *args: object) -> None:
        try:
            work(*args)
        except Exception as error:
            self._deliver(error)

    def _watch(self) -> None:
        while not self._stopped.wait(_POLL_INTERVAL):
            self._refresh_nodes()
            self._place()
            self._report_room()

    def _refresh_nodes(self) -> None:
        living = living_nodes()
        with self._mutex:
            for node in [node for node in self._nodes.values() if node.id not in living]:
                self.drop(node)
            for node_id, described in living.items():
                if node_id not in self._admissions and room_for(self._start.needs, described["Resources"]):
                    self._admissions[node_id] = self._pool.submit(self._guarded, self._admit, described)

    def _admit(self, described: dict[str, Any]) -> None:
        node, agents = Node(described, self._bundle, self._git), self._start.agents
        try:
            node.prepare()
        except (RayError, LanesError) as error:
            node.abandon()
            self._refuse(node, explain(error))
            return
        availability = node.availability
        lacking = [name for name in agents.judges if name in availability.obstacles]
        authors = {*agents.mix, *(self._start.config.settings.agents.keys() - agents.judges)}
        if lacking or authors.isdisjoint(availability.specs):
            names = lacking or agents.mix
            self._refuse(
                node, " ".join(f"{name} cannot start: {availability.obstacles[name]}" for name in names)
            )
        with self._mutex:
            self._nodes[node.id] = node  # even one that gets no lane may hold an earlier run's work
        for name in (*agents.mix, *agents.judges):
            if name in availability.logins and node.id not in self._refusals:
                self.tell("info", f"{name} on {node.name}: {availability.logins[name]}")

    def _refuse(self, node: Node, why: str) -> None:
        with self._mutex:
            self._refusals[node.id] = text = f"Node {node.name} gets no lane: {why.rstrip('.')}."
        self.tell("warning", text)

    def _usable(self) -> list[Node]:
        return [node for node in self._nodes.values() if node.id not in self._refusals]

    def _size(self, node: Node) -> int:
        return room_for(self._start.needs, node.resources)

    def _place(self) -> list[Future[None]]:
        with self._mutex:
            for lane, placed in list(self._placed.items()):
                if lane > self.limit and not self._is_busy(lane):
                    self.close_lane(lane, placed)
            # A busy lane that has no actor is being recovered on a node's own actor, which holds its lock.
            wanted = [n for n in range(1, self.limit + 1) if n not in self._placed and not self._is_busy(n)]
            if not wanted or self._stopped.is_set():
                return []
            free = available_resources_per_node()  # type: ignore[no-untyped-call]
            nodes, openings = self._usable(), []
            for lane in wanted:
                offers = [self._offer(node, free.get(node.id, {})) for node in nodes]
                if (at := choose(offers, self._start.agents.mix)) is None:
                    break
                placed = self._placed[lane] = PlacedLane(nodes[at], nodes[at].spawn(self._start.needs))
                openings.append(self._pool.submit(self._guarded, self._open, lane, placed))
            return openings

    def _offer(self, node: Node, free: dict[str, float]) -> Offer:
        placed_lanes = [placed for placed in self._placed.values() if placed.node is node]
        # Ray's figure for what is free may not include the actors that are still starting.
        starting = len([placed for placed in placed_lanes if not placed.open])
        room = min(self._size(node) - len(placed_lanes), room_for(self._start.needs, free) - starting)
        return Offer(node.name, frozenset(node.availability.specs), len(placed_lanes), room)

    def _open(self, lane: int, placed: PlacedLane) -> None:
        with suppress(RayError):  # the room went to somebody else, or the node did
            ray.get(placed.actor.host.remote(lane), timeout=ANSWER_TIMEOUT)
            with self._mutex:
                if self._placed.get(lane) is placed:
                    placed.open = True
                    self._deliver(LaneOpened(lane, frozenset(placed.node.availability.specs)))
                    return
        self.close_lane(lane, placed)

    def _count_cores(self) -> None:
        with self._mutex:
            cores = sum(node.resources.get("CPU", 0.0) for node in self._usable())
        if cores != self._cores:
            self._cores = cores
            self._deliver(CoresCounted(cores))

    def _report_room(self) -> None:
        """Reports a change in the number of lanes that fit. Raises if none has fitted for `ray_wait`."""
        self._count_cores()
        with self._mutex:
            placed_lanes = [placed for lane, placed in self._placed.items() if lane <= self.limit]
            recovering = any(
                self._is_busy(lane) for lane in range(1, self.limit + 1) if lane not in self._placed
            )
        needs = ", ".join(f"{name}={amount:g}" for name, amount in self._start.needs.items())
        waits = self._start.config.settings.ray_wait
        if placed_lanes or recovering:
            self._wait_for_room = Deadline(waits)
        elif not self._wait_for_room.left():
            raise LanesError(
                f"For {waits:g} s the cluster has had no room for a lane, which needs {needs}. "
                "Add a node, or change --ray-resources, and run again."
            )
        count = len(placed_lanes), self.limit
        if count == self._announced or recovering or not all(placed.open for placed in placed_lanes):
            return
        self._announced = count
        if len(placed_lanes) == self.limit:
            self.tell("info", "Every lane is open.")
        else:
            self.tell(
                "warning",
                f"The cluster has room for {len(placed_lanes)} of {self.limit} lanes, at {needs} each. "
                "More open as nodes join.",
            )


def explain(error: Exception) -> str:
    """The last line of what Ray reports is the node's own error. The rest goes to the bridge's log."""
    traceback.print_exception(error)
    if "No module named 'lanes" in str(error):
        return "lanes is not installed there. Install it beside Ray, and start that node again."
    return one_line(str(getattr(error, "cause", None) or error).strip().rpartition("\n")[2], 300)
