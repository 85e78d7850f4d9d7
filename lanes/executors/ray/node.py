"""The bridge's view of one node: its actors, its agents, and which commits its mirror has."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from lanes.executors.ray import packs
from lanes.executors.ray.actor import LaneActor
from lanes.executors.ray.bundle import Bundle
from lanes.executors.ray.calls import Actor, answer_to
from lanes.executors.ray.mirror import AgentAvailability, MirrorState
from lanes.executors.ray.release import release
from lanes.git.command import Git
from lanes.model.errors import LanesError

ANSWER_TIMEOUT = 120.0  # longer than Ray takes to give a silent node up
_MOST_KNOWN = 64
_REMOTE_ACTOR: Any = ray.remote(LaneActor)


def living_nodes() -> dict[str, dict[str, Any]]:
    return {each["NodeID"]: each for each in ray.nodes() if each["Alive"]}  # type: ignore[no-untyped-call]


class Node:
    mirror: MirrorState
    availability: AgentAvailability

    def __init__(self, described: dict[str, Any], bundle: Bundle, git: Git) -> None:
        self.id: str = described["NodeID"]
        named = described["NodeName"] != described["NodeManagerAddress"]
        self.name: str = described["NodeName" if named else "NodeManagerHostname"]
        self.resources: dict[str, float] = described["Resources"]
        self._bundle = bundle
        self._git = git
        self._known: deque[str] = deque(maxlen=_MOST_KNOWN)
        self._sending = threading.Lock()
        self._restarting = threading.Lock()
        self._abandoned = False
        # This actor reserves no resources, so that there is always room for a check or a recovery.
        self.node_actor: Actor = self.spawn({})

    def spawn(self, needs: dict[str, float]) -> Actor:
        others = dict(needs)
        return _REMOTE_ACTOR.options(
            num_cpus=others.pop("CPU", 0),
            num_gpus=others.pop("GPU", 0),
            memory=others.pop("memory", None),
            resources=others,
            # Ray repeats nothing by itself: an attempt that it ran twice would be paid for twice.
            max_restarts=0,
            max_task_retries=0,
            max_concurrency=1000,
            scheduling_strategy=NodeAffinitySchedulingStrategy(self.id, soft=False),
        ).remote(self._bundle.repository, self._bundle.config, self._bundle.tip, self.name)

    def prepare(self) -> None:
        """Brings its mirror up to the run's tip, and finds out which agents it has."""
        actor = self.node_actor
        theirs = ray.get(actor.release.remote(), timeout=ANSWER_TIMEOUT)
        if theirs != release():
            raise LanesError(f"it has lanes {theirs}, and this is {release()}. Install the same on both.")
        self.mirror = answer_to(actor.open.remote(self._bundle), actor)
        self._known.extend(packs.present(self._git, self.mirror.tips))
        self.send_commits(actor, "tip", [self._bundle.tip])
        self.availability = answer_to(actor.availability.remote(self._bundle), actor)

    def send_commits(self, actor: Actor, transfer: str, commits: Iterable[str]) -> None:
        with self._sending:
            if not (wanted := [commit for commit in dict.fromkeys(commits) if commit not in self._known]):
                return
            chunks, size = packs.make(self._git, wanted, list(self._known)), 0
            chunk = next(chunks)
            while chunk:
                following = next(chunks, b"")
                answer_to(
                    actor.receive.remote(transfer, chunk, not size, None if following else wanted), actor
                )
                chunk, size = following, size + len(chunk)
            self._known.extend(wanted)
        self._log_transfer("sent", size)

    def note_received(self, commits: Iterable[str], size: int) -> None:
        self._known.extend(commits)
        self._log_transfer("received", size)

    def _log_transfer(self, direction: str, size: int) -> None:
        line = {"schema_version": 1, "at": time.time(), "node": self.name, "direction": direction}
        with Path(self._bundle.config.logs, "packs.jsonl").open("ab") as file:
            file.write(msgspec.json.encode(line | {"bytes": size}) + b"\n")

    def is_alive(self) -> bool:
        """After an actor has died: whether its node still lives. It waits until Ray has found out."""
        with self._restarting:
            if self._pings():
                return True
            ray.kill(self.node_actor)
            if self._abandoned or self.id not in living_nodes():
                return False
            self.node_actor = self.spawn({})
            return self._pings()

    def _pings(self) -> bool:
        with suppress(RayError):
            return bool(ray.get(self.node_actor.release.remote(), timeout=ANSWER_TIMEOUT))
        return False

    def abandon(self) -> None:
        self._abandoned = True
        ray.kill(self.node_actor)
