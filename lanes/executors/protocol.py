"""What the driver needs of whatever runs its lanes."""

from collections.abc import Callable
from typing import Protocol

from lanes.model.events import Notice
from lanes.model.jobs import Answer, CancelJob, Job, LaneConfig
from lanes.schedule.messages import CoresCounted, LaneClosed, LaneOpened, WorkerLost

# Called from any thread. An exception ends the run.
Deliver = Callable[[Answer | LaneOpened | LaneClosed | CoresCounted | WorkerLost | Notice | Exception], None]


class Executor(Protocol):
    """Only `close` waits for a worker."""

    name: str

    def start(self, config: LaneConfig, tip: str) -> None: ...

    def resize(self, lanes: int) -> None:
        """Delivers LaneOpened for each lane up to this number that can take a job."""

    def submit(self, lane: int, job: Job) -> None:
        """Delivers the job's result, or WorkerLost. A checker takes jobs without being opened."""

    def cancel(self, cancel: CancelJob) -> None: ...

    def close(self) -> None:
        """Ends any job that is still running, with its work saved, and waits until no process is left."""
