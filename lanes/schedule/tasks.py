"""Moves tasks between their states, and keeps the ready queue in step."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from lanes.model.attempts import Failure, Gate, Outcome, Progress, Stage
from lanes.model.events import TaskChanged
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Kind, Status, Task
from lanes.schedule import ladder
from lanes.schedule.dispatch.claims import Claims
from lanes.schedule.dispatch.ready import ReadyQueue
from lanes.schedule.estimates import Estimates
from lanes.schedule.graph import Graph, Node, Place
from lanes.schedule.messages import Conclude, Outbox, Store
from lanes.schedule.stops import Stops

_OUTCOMES = {
    DoneHow.LANDED: Outcome.LANDED,
    DoneHow.BRANCHED: Outcome.BRANCHED,
    DoneHow.ANSWERED: Outcome.ANSWERED,
}


class Tasks:
    def __init__(self, out: Outbox, settings: Settings, estimates: Estimates, stops: Stops) -> None:
        self.graph = Graph(estimates)
        self.ready = ReadyQueue(self.is_ready)
        self.claims = Claims()
        self.riding: set[str] = set()  # their work is merged in the queue, so others can build on it
        self.passed: list[Node] = []  # ready, and in need of no lane: only of landing
        self.troubled: dict[Node, None] = {}  # parked or held in this run
        self._out = out
        self._settings = settings
        self._stops = stops
        self._containers: list[Node] = []
        self._behind: dict[str, list[Node]] = {}

    def is_ready(self, node: Node) -> bool:
        if node.place or node.behind or node.progress.assignment or not node.is_open:
            return False
        return not node.unmet or (
            node.task.kind is Kind.CHANGE and not node.cautious and node.unmet <= self.riding
        )

    def offer(self, node: Node) -> None:
        if not self.is_ready(node):
            return
        if node.task.kind is Kind.CONTAINER:
            self._containers.append(node)
        elif node.progress.stage is Stage.LANDING:
            self.passed.append(node)
        else:
            self.ready.push(node)

    def offer_all(self) -> None:
        self.ready.clear()
        for node in self.graph.nodes.values():
            self.offer(node)

    def close_containers(self) -> None:
        while self._containers:
            if self.is_ready(node := self._containers.pop()):
                self.finish(node, DoneHow.CHILDREN)

    def store(self, node: Node, progress: Progress | None = None, **changes: Any) -> None:
        old = node.task
        node.task, node.progress = replace(old, **changes), progress or node.progress
        self._out.send(Store(node.task, node.progress))
        self.announce(old, node.task)

    def announce(self, old: Task | None, new: Task) -> None:
        if old is None or (old.status, old.reason) != (new.status, new.reason):
            self._out.send(
                TaskChanged(
                    at=self._out.now,
                    task_id=new.id,
                    title=new.label,
                    status=new.status,
                    previous=old.status if old else None,
                    reason=new.reason,
                    commit=new.commit,
                    done_how=new.done_how,
                )
            )

    def conclude(
        self, node: Node, outcome: Outcome, failure: Failure | None = None, commit: str | None = None
    ) -> None:
        if node.open_attempt:
            self._out.send(Conclude(node.open_attempt, outcome, failure, commit))
            node.open_attempt = None

    def ride(self, node: Node) -> None:
        self.riding.add(node.id)
        for dependent in self.graph.dependents(node):
            self.offer(dependent)

    def release(self, node: Node, behind: Iterable[Node] = ()) -> None:
        """The task has no place any more. It is ready again once those it is behind have none either."""
        node.place = None
        node.behind = frozenset(other.id for other in behind)
        for task_id in node.behind:
            self._behind.setdefault(task_id, []).append(node)
        self.claims.release(node)
        self.offer(node)
        for follower in self._behind.pop(node.id, ()):
            follower.behind -= {node.id}
            self.offer(follower)

    def regate(self, node: Node, behind: Iterable[Node] = ()) -> None:
        """Sends its work back to a lane, to be put on the newest base and tried there. No agent runs."""
        self.store(node, replace(node.progress, stage=Stage.GATES))
        self.release(node, behind)

    def finish(self, node: Node, how: DoneHow, commit: str | None = None, branch: str | None = None) -> None:
        result: dict[str, Any] = {"done_how": how, "commit": commit, "branch": branch, "reason": None}
        if work := node.progress.work:
            result |= {"response": work.response, "session_id": work.session_id, "checked": node.checked}
        self.store(node, Progress(), status=Status.DONE, **result)
        if how in _OUTCOMES:
            self.conclude(node, _OUTCOMES[how], commit=commit)
        self.release(node)
        for dependent in self.graph.dependents(node):
            dependent.unmet.discard(node.id)
            if not dependent.unmet:
                self.offer(dependent)

    def fail(self, node: Node, failure: Failure) -> None:
        self.conclude(node, Outcome.CONFLICT if failure.gate is Gate.CONFLICT else Outcome.FAILED, failure)
        node.ejections = 0
        if (
            (check := failure.check)
            and check.task_id not in (None, node.id)
            and check not in node.progress.broke
        ):
            node.progress = replace(node.progress, broke=(*node.progress.broke, check))
        if rung := ladder.next_rung(node.progress, failure, self._settings, futile=node.futile):
            self.store(node, rung)
        else:
            reason = ladder.diagnosis(node.progress, failure, node.task.attempts)
            progress = replace(node.progress, stage=Stage.AGENT, failure=failure)
            self.store(node, progress, status=Status.PARKED, reason=reason)
            self.troubled[node] = None
            self._stops.parked_in_a_row += 1
        self.release(node)

    def hold(self, node: Node, reason: str) -> None:
        """Keeps its work for a later run."""
        self.store(node, status=Status.IN_PROGRESS, reason=reason)
        self.conclude(node, Outcome.HELD)
        self.troubled[node] = None
        self.release(node)
        node.place = Place.HELD

    def put_down(self) -> None:
        """At the end of a run, nothing is in progress but what is held."""
        for node in self.graph.having(Status.IN_PROGRESS):
            if not (node.task.reason or node.progress.assignment):
                self.conclude(node, Outcome.SAVED)
                self.store(node, status=Status.TODO)
