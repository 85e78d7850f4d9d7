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
from lanes.executors.ray.node import ANSWER_TIMEOUT, Actor, Node, living_nodes
from lanes.executors.ray.placement import Offer, choose, room_for
from lanes.executors.ray.wire import Start
from lanes.git.command import Git
from lanes.model.errors import LanesError
from lanes.model.events import Notice
from lanes.model.text import listed, one_line
from lanes.process.deadline import Deadline
from lanes.schedule.messages import LaneClosed, LaneOpened

_LOOK_INTERVAL = 1.0  # Ray tells nobody of a new node or of freed resources


@dataclass(eq=False)
class PlacedLane:
    node: Node
    actor: Actor
    open: bool = False


class Fleet:
    def __init__(self, start: Start, deliver: Deliver, is_busy: Callable[[int], bool]) -> None:
        self.limit = start.lanes
        self._start = start
        self._deliver = deliver
        self._is_busy = is_busy
        self._bundle = gather(start)
        self._git = Git(start.layout.git_dir)
        self._turn = threading.RLock()  # guards all that follows
        self._arrivals: dict[str, Future[None]] = {}
        self._nodes: dict[str, Node] = {}
        self._refusals: dict[str, str] = {}  # by node ID: why it gets no lane
        self._seats: dict[int, PlacedLane] = {}
        self._checkers: dict[int, Node] = {}
        self._pool = ThreadPoolExecutor(1024, "fleet")
        self._stopped = threading.Event()
        self._patience = Deadline(start.config.settings.ray_wait)
        self._told = (start.lanes, start.lanes)

    def launch(self) -> None:
        if (held_back := self._start.config.copied) and not self._bundle.config.copied:
            self.tell("warning", f"The lanes will lack {listed(held_back)}: only --ray-copy sends those out.")
        self._look_at_nodes()
        wait(self._arrivals.values())
        if self._refusals.keys() >= self._nodes.keys() and self._refusals:
            raise LanesError("No node can run a lane. " + " ".join(self._refusals.values()))
        nodes = self._usable()
        for name in self._start.agents.mix:
            if nodes and all(name in node.survey.obstacles for node in nodes):
                first = nodes[0]
                self.tell("warning", f"No node has {name}. On {first.name}: {first.survey.obstacles[name]}")
        wait(self._place())
        self._announce()
        self._pool.submit(self._guarded, self._watch)

    def tell(self, level: Literal["info", "warning"], text: str) -> None:
        self._deliver(Notice(at=time.time(), level=level, text=text))

    def seat(self, lane: int) -> PlacedLane | None:
        with self._turn:
            return seat if (seat := self._seats.get(lane)) and seat.open else None

    def node_with(self, mirror_id: str) -> Node | None:
        with self._turn:
            return next((node for node in self._nodes.values() if node.stock.mirror_id == mirror_id), None)

    def node_for_check(self, lane: int) -> Node | None:
        """The same as last time, where its worktree is warm. None if there is no node just now."""
        with self._turn:
            if lane not in self._checkers and (nodes := self._usable()):
                load = Counter(self._checkers.values())
                self._checkers[lane] = min(nodes, key=lambda node: (load[node] / self._size(node), node.name))
            return self._checkers.get(lane)

    def unseat(self, lane: int, seat: PlacedLane) -> None:
        with self._turn:
            if self._seats.get(lane) is seat:
                del self._seats[lane]
                if seat.open:
                    self._deliver(LaneClosed(lane))
        ray.kill(seat.actor)

    def drop(self, node: Node) -> None:
        with self._turn:
            # Once stopped, a porter is silent because it was dismissed, and its node's lanes may be at work.
            if self._nodes.get(node.id) is not node or self._stopped.is_set():
                return
            del self._nodes[node.id], self._arrivals[node.id]
            self._checkers = {lane: each for lane, each in self._checkers.items() if each is not node}
            for lane, seat in list(self._seats.items()):
                if seat.node is node:
                    self.unseat(lane, seat)
        node.abandon()
        self.tell("warning", f"Node {node.name} is gone. Its running attempts start again, uncharged.")

    def abandon(self) -> None:
        """Leaves only the lanes that are at work, so that the next run finds room and free locks."""
        with self._turn:
            self._stopped.set()
            for node in self._nodes.values():
                node.abandon()
            for lane, seat in list(self._seats.items()):
                if not self._is_busy(lane):
                    self.unseat(lane, seat)

    def close(self, timeout: float) -> None:
        with self._turn:
            self._stopped.set()
            actors = [node.node_actor for node in self._nodes.values()]
            actors += [seat.actor for seat in self._seats.values() if seat.open]
        if goodbyes := [actor.close.remote() for actor in actors]:
            ray.wait(goodbyes, num_returns=len(goodbyes), timeout=timeout)

    def _guarded(self, work: Callable[..., None], *args: object) -> None:
        try:
            work(*args)
        except Exception as error:
            self._deliver(error)

    def _watch(self) -> None:
        while not self._stopped.wait(_LOOK_INTERVAL):
            self._look_at_nodes()
            self._place()
            self._announce()

    def _look_at_nodes(self) -> None:
        living = living_nodes()
        with self._turn:
            for node in [node for node in self._nodes.values() if node.id not in living]:
                self.drop(node)
            for node_id, described in living.items():
                if node_id not in self._arrivals and room_for(self._start.needs, described["Resources"]):
                    self._arrivals[node_id] = self._pool.submit(self._guarded, self._admit, described)

    def _admit(self, described: dict[str, Any]) -> None:
        node, agents = Node(described, self._bundle, self._git), self._start.agents
        try:
            node.prepare()
        except (RayError, LanesError) as error:
            node.abandon()
            self._refuse(node, explain(error))
            return
        survey = node.survey
        lacking = [name for name in agents.judges if name in survey.obstacles]
        authors = {*agents.mix, *(self._start.config.settings.agents.keys() - agents.judges)}
        if lacking or authors.isdisjoint(survey.specs):
            names = lacking or agents.mix
            self._refuse(node, " ".join(f"{name} cannot start: {survey.obstacles[name]}" for name in names))
        with self._turn:
            self._nodes[node.id] = node  # even one that gets no lane may hold an earlier run's work
        for name in (*agents.mix, *agents.judges):
            if name in survey.logins and node.id not in self._refusals:
                self.tell("info", f"{name} on {node.name}: {survey.logins[name]}")

    def _refuse(self, node: Node, why: str) -> None:
        with self._turn:
            self._refusals[node.id] = text = f"Node {node.name} gets no lane: {why.rstrip('.')}."
        self.tell("warning", text)

    def _usable(self) -> list[Node]:
        return [node for node in self._nodes.values() if node.id not in self._refusals]

    def _size(self, node: Node) -> int:
        return room_for(self._start.needs, node.resources)

    def _place(self) -> list[Future[None]]:
        with self._turn:
            for lane, seat in list(self._seats.items()):
                if lane > self.limit and not self._is_busy(lane):
                    self.unseat(lane, seat)
            # A lane that is busy without a seat is a porter's guest, which holds its lock.
            wanted = [n for n in range(1, self.limit + 1) if n not in self._seats and not self._is_busy(n)]
            if not wanted or self._stopped.is_set():
                return []
            free = available_resources_per_node()  # type: ignore[no-untyped-call]
            nodes, openings = self._usable(), []
            for lane in wanted:
                offers = [self._offer(node, free.get(node.id, {})) for node in nodes]
                if (at := choose(offers, self._start.agents.mix)) is None:
                    break
                seat = self._seats[lane] = PlacedLane(nodes[at], nodes[at].spawn(self._start.needs))
                openings.append(self._pool.submit(self._guarded, self._open, lane, seat))
            return openings

    def _offer(self, node: Node, free: dict[str, float]) -> Offer:
        seats = [seat for seat in self._seats.values() if seat.node is node]
        starting = sum(not seat.open for seat in seats)  # Ray's count may not have them yet
        room = min(self._size(node) - len(seats), room_for(self._start.needs, free) - starting)
        return Offer(node.name, frozenset(node.survey.specs), len(seats), room)

    def _open(self, lane: int, seat: PlacedLane) -> None:
        with suppress(RayError):  # the room went to somebody else, or the node did
            ray.get(seat.actor.host.remote(lane), timeout=ANSWER_TIMEOUT)
            with self._turn:
                if self._seats.get(lane) is seat:
                    seat.open = True
                    self._deliver(LaneOpened(lane, frozenset(seat.node.survey.specs)))
                    return
        self.unseat(lane, seat)

    def _announce(self) -> None:
        with self._turn:
            seats = [seat for lane, seat in self._seats.items() if lane <= self.limit]
            guests = any(self._is_busy(lane) for lane in range(1, self.limit + 1) if lane not in self._seats)
        needs = ", ".join(f"{name}={amount:g}" for name, amount in self._start.needs.items())
        waits = self._start.config.settings.ray_wait
        if seats or guests:
            self._patience = Deadline(waits)
        elif not self._patience.left():
            raise LanesError(
                f"For {waits:g} s the cluster has had no room for a lane, which needs {needs}. "
                "Add a node, or change --ray-resources, and run again."
            )
        count = len(seats), self.limit
        if count == self._told or guests or not all(seat.open for seat in seats):
            return
        self._told = count
        if len(seats) == self.limit:
            self.tell("info", "Every lane is open.")
        else:
            self.tell(
                "warning",
                f"The cluster has room for {len(seats)} of {self.limit} lanes, at {needs} each. "
                "More open as nodes join.",
            )


def explain(error: Exception) -> str:
    """The last line of what Ray reports is the node's own error. The rest goes to the bridge's log."""
    traceback.print_exception(error)
    if "No module named 'lanes" in str(error):
        return "lanes is not installed there. Install it beside Ray, and start that node again."
    return one_line(str(getattr(error, "cause", None) or error).strip().rpartition("\n")[2], 300)
