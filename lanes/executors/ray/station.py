"""The actor. It runs lanes in the same worker processes as a local run, and they end when it does."""

import os
import threading
from contextlib import suppress
from functools import cached_property
from queue import Empty, SimpleQueue

from msgspec import Struct
from msgspec.structs import replace

from lanes.executors.local import LocalExecutor
from lanes.executors.ray.kit import Kit
from lanes.executors.ray.logs import Piece, Tail
from lanes.executors.ray.mirror import Mirror, Parcel, Stock, Survey
from lanes.executors.ray.release import release
from lanes.model.jobs import (
    Activity,
    AttemptResult,
    CancelJob,
    CheckResult,
    Job,
    LaneConfig,
    RecoverJob,
    Site,
)
from lanes.process.files import private_dir
from lanes.schedule.messages import WorkerLost

# An agent, or a test suite that uses Ray itself, has no business with this cluster.
_OF_THE_CLUSTER = ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "RAY_ADDRESS", "RAY_JOB_ID")
_LOG_INTERVAL = 0.5

Result = AttemptResult | CheckResult | WorkerLost


class News(Struct, frozen=True):
    activities: list[Activity]
    logs: list[Piece]
    result: Result | None = None  # comes with the last of the logs
    parcel: Parcel | None = None
    last_words: bytes = b""


class _Bay:
    """One lane's worker and logs."""

    def __init__(self, mirror: Mirror, config: LaneConfig, site: Site, lane: int) -> None:
        logs = private_dir(mirror.home / "logs" / str(lane))
        self.tail = Tail(logs)
        self.result: Result | None = None
        self.heard: SimpleQueue[object] = SimpleQueue()
        self.executor = LocalExecutor(mirror.layout, self.heard.put)
        self.executor.start_at(config, replace(site, logs=str(logs)))

    def listen(self) -> list[Activity]:
        activities: list[Activity] = []
        with suppress(Empty):
            while not self.result:
                heard = self.heard.get(timeout=0 if activities else _LOG_INTERVAL)
                if isinstance(heard, Exception):
                    raise heard
                if isinstance(heard, Activity):
                    activities.append(heard)
                elif isinstance(heard, Result):
                    self.result = heard
        return activities


class Station:
    def __init__(self, repository: str, config: LaneConfig, tip: str, node: str) -> None:
        self._repository = repository
        self._tip = tip
        self._node = node
        self._config = config
        self._bays: dict[int, _Bay] = {}
        self._turn = threading.Lock()

    @cached_property
    def _mirror(self) -> Mirror:
        return Mirror(self._repository)

    @cached_property
    def _site(self) -> Site:
        site = self._mirror.site(self._config, self._tip, self._node)
        for name in _OF_THE_CLUSTER:  # only now, so that the token is among the secrets to mask
            os.environ.pop(name, None)
        return site

    def release(self) -> str:
        return release()

    def open(self, kit: Kit) -> Stock:
        return self._mirror.open(kit)

    def receive(self, transfer: str, chunk: bytes, first: bool, commits: list[str] | None) -> None:
        """The last chunk of a pack names its commits."""
        self._mirror.receive(transfer, chunk, first=first)
        if commits:
            self._mirror.unpack(transfer, commits)

    def survey(self, kit: Kit) -> Survey:
        return self._mirror.survey(kit)

    def host(self, lane: int) -> None:
        with self._turn:
            if lane not in self._bays:
                self._bays[lane] = _Bay(self._mirror, self._config, self._site, lane)

    def begin(self, lane: int, job: Job) -> None:
        self.host(lane)
        bay = self._bays[lane]
        bay.result = None
        if not isinstance(job, RecoverJob):
            bay.tail.clear()
        bay.executor.submit(lane, job)

    def news(self, lane: int) -> News:
        bay = self._bays[lane]
        activities, logs = bay.listen(), bay.tail.read()
        if not bay.result:
            return News(activities, logs)
        if more := bay.tail.read():
            return News(activities, logs + more)
        work = bay.result.work if isinstance(bay.result, AttemptResult) else None
        last_words = bay.tail.last_words() if isinstance(bay.result, WorkerLost) else b""
        return News(activities, logs, bay.result, self._mirror.wrap(work) if work else None, last_words)

    def cancel(self, cancel: CancelJob) -> None:
        if bay := self._bays.get(cancel.lane):
            bay.executor.cancel(cancel)

    def dismiss(self, lane: int) -> None:
        """Frees the lane's lock on this node."""
        if bay := self._bays.pop(lane, None):
            bay.executor.close()

    def close(self) -> None:
        for lane in list(self._bays):
            self.dismiss(lane)
