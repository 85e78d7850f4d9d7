"""The actor. It runs lanes in the same worker processes as a local run, and they end when it does."""

import os
import threading
from contextlib import suppress
from functools import cached_property
from queue import Empty, SimpleQueue

from msgspec import Struct
from msgspec.structs import replace

from lanes.executors.local.executor import LocalExecutor
from lanes.executors.ray.bundle import Bundle
from lanes.executors.ray.logs import LogChunk, Tail
from lanes.executors.ray.mirror import AgentAvailability, Mirror, MirrorState, PackedWork
from lanes.executors.ray.release import release
from lanes.model.jobs import (
    Activity,
    AttemptResult,
    CancelJob,
    CheckResult,
    Job,
    JudgeResult,
    LaneConfig,
    RecoverJob,
    Site,
)
from lanes.process.files import private_dir
from lanes.schedule.messages import WorkerLost

# An agent, or a test suite that uses Ray itself, has no business with this cluster.
_OF_THE_CLUSTER = ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "RAY_ADDRESS", "RAY_JOB_ID")
_LOG_INTERVAL = 0.5

Result = AttemptResult | CheckResult | JudgeResult | WorkerLost


class JobUpdate(Struct, frozen=True):
    activities: list[Activity]
    logs: list[LogChunk]
    result: Result | None = None  # comes with the last of the logs
    packed: PackedWork | None = None
    workers_log: bytes = b""


class _HostedLane:
    """One lane's worker and logs."""

    def __init__(self, mirror: Mirror, config: LaneConfig, site: Site, lane: int) -> None:
        logs = private_dir(mirror.home / "logs" / str(lane))
        self.tail = Tail(logs)
        self.result: Result | None = None
        self.messages: SimpleQueue[object] = SimpleQueue()
        self.executor = LocalExecutor(mirror.layout, config.settings, self.messages.put)
        self.executor.start_at(config, replace(site, logs=str(logs)))

    def listen(self) -> list[Activity]:
        activities: list[Activity] = []
        with suppress(Empty):
            while not self.result:
                message = self.messages.get(timeout=0 if activities else _LOG_INTERVAL)
                if isinstance(message, Exception):
                    raise message
                if isinstance(message, Activity):
                    activities.append(message)
                elif isinstance(message, Result):
                    self.result = message
        return activities


class LaneActor:
    def __init__(self, repository: str, config: LaneConfig, tip: str, node: str) -> None:
        self._repository = repository
        self._tip = tip
        self._node = node
        self._config = config
        self._hosted: dict[int, _HostedLane] = {}
        self._mutex = threading.Lock()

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

    def open(self, bundle: Bundle) -> MirrorState:
        return self._mirror.open(bundle)

    def receive(self, transfer: str, chunk: bytes, first: bool, commits: list[str] | None) -> None:
        """The last chunk of a pack names its commits."""
        self._mirror.receive(transfer, chunk, first=first)
        if commits:
            self._mirror.unpack(transfer, commits)

    def availability(self, bundle: Bundle) -> AgentAvailability:
        return self._mirror.availability(bundle)

    def host(self, lane: int) -> None:
        with self._mutex:
            if lane not in self._hosted:
                self._hosted[lane] = _HostedLane(self._mirror, self._config, self._site, lane)

    def begin(self, lane: int, job: Job) -> None:
        self.host(lane)
        hosted = self._hosted[lane]
        hosted.result = None
        if not isinstance(job, RecoverJob):
            hosted.tail.clear()
        hosted.executor.submit(lane, job)

    def poll(self, lane: int) -> JobUpdate:
        hosted = self._hosted[lane]
        activities, logs = hosted.listen(), hosted.tail.read()
        if not hosted.result:
            return JobUpdate(activities, logs)
        if more := hosted.tail.read():
            return JobUpdate(activities, logs + more)
        work = hosted.result.work if isinstance(hosted.result, AttemptResult) else None
        workers_log = hosted.tail.take_workers_log()
        return JobUpdate(
            activities, logs, hosted.result, self._mirror.pack_work(work) if work else None, workers_log
        )

    def cancel(self, cancel: CancelJob) -> None:
        if hosted := self._hosted.get(cancel.lane):
            hosted.executor.cancel(cancel)

    def release_lane(self, lane: int) -> None:
        """Frees the lane's lock on this node."""
        if hosted := self._hosted.pop(lane, None):
            hosted.executor.close()

    def close(self) -> None:
        for lane in list(self._hosted):
            self.release_lane(lane)
