"""The Ray driver of one run, which owns all its actors: Ray ends them when this process is gone.

If the run dies, the bridge stays until the running attempts are finished, as a local worker does.
"""

import os
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

# Ray reads these as it loads.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"  # under `uv run` it would upload the working directory

import ray

from lanes.executors.ray import connect
from lanes.executors.ray.fleet import Fleet
from lanes.executors.ray.remote_job import RemoteJob
from lanes.executors.ray.wire import Close, Ready, Resize, Start, Submit
from lanes.model.errors import LanesError
from lanes.model.jobs import CancelJob, CheckJob, JudgeJob

_CLOSE_TIMEOUT = 30.0


class Bridge:
    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._sending = threading.Lock()
        self._job_ended = threading.Condition()
        self._remote_jobs: dict[int, RemoteJob] = {}
        self._sessions: dict[str, str] = {}
        self._orphaned = False

    def deliver(self, message: object) -> None:
        if isinstance(message, Exception):
            if not isinstance(message, LanesError):
                traceback.print_exception(message)
            # Not every exception survives pickling.
            message = LanesError(str(message) or type(message).__name__)
        with self._sending, suppress(OSError):
            self._channel.send(message)

    def serve(self, address: str) -> None:
        self._start: Start = self._channel.recv()
        connect.join(address)
        self._fleet = fleet = Fleet(self._start, self.deliver, self._remote_jobs.__contains__)
        if connect.is_open_to_anyone():
            fleet.tell("warning", "The cluster has no token: whoever reaches its ports can run code on it.")
        fleet.launch()
        self.deliver(Ready())
        try:
            while not isinstance(message := self._channel.recv(), Close):
                self._handle(message)
        except (EOFError, OSError):
            self._finish_without_the_run()
        else:
            self._shut_down()

    def _handle(self, message: Resize | Submit | CancelJob) -> None:
        match message:
            case Resize():
                self._fleet.limit = message.lanes
            case Submit(lane=lane, job=job):
                remote_job = RemoteJob(self._start, self._fleet, self.deliver, self._sessions, lane, job)
                self._remote_jobs[lane] = remote_job
                threading.Thread(target=self._run_job, args=(remote_job,), daemon=True).start()
            case CancelJob():
                if (under_way := self._remote_jobs.get(message.lane)) and under_way.job.id == message.job_id:
                    under_way.cancel(message)

    def _run_job(self, remote_job: RemoteJob) -> None:
        try:
            outcome: object = remote_job.run()
        except Exception as error:
            outcome = error
        with self._job_ended:
            del self._remote_jobs[remote_job.lane]
            self.deliver(outcome)
            if self._orphaned:
                self._fleet.abandon()
            self._job_ended.notify_all()

    def _shut_down(self) -> None:
        with self._job_ended:
            for remote_job in self._remote_jobs.values():
                remote_job.cancel(CancelJob(remote_job.lane, remote_job.job.id))
            self._job_ended.wait_for(lambda: not self._remote_jobs, _CLOSE_TIMEOUT)
        self._fleet.close(_CLOSE_TIMEOUT)

    def _finish_without_the_run(self) -> None:
        with self._job_ended:
            self._orphaned = True
            for remote_job in self._remote_jobs.values():
                remote_job.prevent_start()
                if isinstance(remote_job.job, CheckJob | JudgeJob):
                    remote_job.cancel(CancelJob(remote_job.lane, remote_job.job.id))
            self._fleet.abandon()
            self._job_ended.wait_for(lambda: not self._remote_jobs)


def main() -> None:
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    bridge = Bridge(Connection(descriptor))
    try:
        bridge.serve(sys.argv[2])
    except Exception as error:
        bridge.deliver(error)
    if ray.is_initialized():
        ray.shutdown()
    sys.stderr.flush()
    os._exit(0)  # a thread may still wait on a node that is gone


if __name__ == "__main__":
    main()
