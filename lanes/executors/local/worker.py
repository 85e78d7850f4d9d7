"""One worker process. If the run dies, it finishes its current attempt, stores the result, and exits.

While it has a job, a timer makes it beat, for its run and for any successor. The beat comes from the thread
that does the work, so it stops when that thread is stuck in the kernel.
"""

import select
import signal
import socket
import threading
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import NamedTuple

import msgspec

from lanes.executors.local.orphan import OrphanWatch
from lanes.lane.lane import Lane, broken, internal_failure
from lanes.lane.lock import WorkerLock
from lanes.lane.site import layout_of
from lanes.model.errors import LanesError
from lanes.model.jobs import (
    RESULT_TYPES,
    Activity,
    Answer,
    CancelJob,
    CheckJob,
    Job,
    JudgeJob,
    LaneConfig,
    RecoverJob,
    Site,
)
from lanes.process.cancel import Cancel
from lanes.process.frozen import BEAT_INTERVAL
from lanes.process.shutdown import SHUTDOWN_GRACE, SHUTDOWN_SIGNALS, handle_shutdown
from lanes.process.tree import adopt_orphans

_decode = msgspec.json.Decoder(Job | CancelJob).decode
_ACTION_BURST = 100
_ACTION_INTERVAL = 0.25


class _AnyJob(msgspec.Struct):
    type: str
    id: str


class _Taken(NamedTuple):
    job: Job
    cancel: Cancel  # A signal requests it too.
    unwanted: threading.Event  # The run has cancelled it, or is gone.


class Worker:
    def __init__(self, channel: socket.socket, config: LaneConfig, site: Site, number: int) -> None:
        self._channel = channel
        self._config = config
        self._site = site
        self._number = number
        self._lock = WorkerLock(layout_of(site), number)
        self._has_lock = False
        self._orphan_watch = OrphanWatch(self._lock)
        self._sending = threading.Lock()
        self._caught_up_at = 0.0  # When the actions sent so far would have been sent, at one per interval.
        self._jobs: SimpleQueue[_Taken | None] = SimpleQueue()
        self._current: _Taken | None = None

    def serve(self) -> None:
        adopt_orphans()
        handle_shutdown(lambda *_: self._end_job(at_once=False))
        signal.signal(signal.SIGUSR1, lambda *_: self._end_job(at_once=True))
        signal.signal(signal.SIGALRM, lambda *_: self._beat())
        _beat_every(BEAT_INTERVAL)
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._lock.acquire(self._orphan_watch.end_if_frozen)
            self._has_lock = True
            self._beat()
            lane = Lane(self._config, self._site, self._number)
        except Exception as error:
            if not isinstance(error, OSError | LanesError):
                traceback.print_exc()
            self._refuse(f"A lane cannot be set up: {error}")
            return
        # If the run died while this waited, the next run may have given its job to somebody else.
        if not self._run_is_gone():
            self._run_jobs(lane)
        lane.close()
        _beat_every(0)
        self._lock.release()

    def _run_jobs(self, lane: Lane) -> None:
        while taken := self._next_job():
            result = lane.run(taken.job, taken.cancel, self._send_activity)
            # In a shutdown, the run is about to cancel the job. Otherwise this worker leaves as one that was
            # killed, which bounds a task that signals its worker every time.
            if taken.cancel.requested and not taken.unwanted.wait(SHUTDOWN_GRACE):
                return
            self._send(result)

    def _next_job(self) -> _Taken | None:
        _beat_every(0)
        taken = self._jobs.get()
        _beat_every(BEAT_INTERVAL)
        return taken

    def _beat(self) -> None:
        if self._has_lock:
            with suppress(OSError):
                self._lock.beat()
        if self._sending.acquire(blocking=False):  # This may have interrupted the sending of a line.
            with suppress(OSError):
                self._channel.send(b"\n", socket.MSG_DONTWAIT)
            self._sending.release()

    def _refuse(self, why: str) -> None:
        while taken := self._next_job():
            self._send(broken(taken.job, why, unsaved=isinstance(taken.job, RecoverJob)))

    def _listen(self) -> None:
        # Python runs handlers on the main thread, which a signal taken here would not wake.
        signal.pthread_sigmask(signal.SIG_BLOCK, (*SHUTDOWN_SIGNALS, signal.SIGUSR1, signal.SIGALRM))
        with suppress(ConnectionError), self._channel.makefile("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                try:
                    message = _decode(line)
                except msgspec.ValidationError as error:
                    self._fail_unreadable(line, error)
                    continue
                if not isinstance(message, CancelJob):
                    self._current = _Taken(message, Cancel(), threading.Event())
                    self._jobs.put(self._current)
                elif self._current and self._current.job.id == message.job_id:
                    self._current.unwanted.set()
                    self._current.cancel.request(at_once=message.at_once)
                    if not self._has_lock:
                        self._orphan_watch.in_a_hurry = True
                        self._lock.interrupt_holder(at_once=message.at_once)
        # The run is gone. A check or a judge is ended, since nobody is left to take its result. An attempt
        # goes on, except on a cluster's node, where it must not outlive its actor.
        if self._current:
            self._current.unwanted.set()
            if isinstance(self._current.job, CheckJob | JudgeJob) or self._site.node:
                self._current.cancel.request()
        self._jobs.put(None)

    def _fail_unreadable(self, line: bytes, error: msgspec.ValidationError) -> None:
        """Types are checked only on decoding, so a job with a value of the wrong type gets this far."""
        traceback.print_exception(error)
        job = msgspec.json.decode(line, type=_AnyJob)
        failure = internal_failure(self._config, f"its job cannot be read: {error}")
        self._send(RESULT_TYPES[job.type](job_id=job.id, failure=failure))

    def _end_job(self, *, at_once: bool) -> None:
        """An idle worker stays as long as its run, which may be sending it a job at this moment."""
        if self._current:
            self._current.cancel.request(at_once=at_once)

    def _run_is_gone(self) -> bool:
        poller = select.poll()
        poller.register(self._channel, select.POLLHUP)
        return bool(poller.poll(0))

    def _send_activity(self, activity: Activity) -> None:
        """Limits the rate of actions, so that an agent cannot flood the run. Its log has them all."""
        if activity.action:
            now = time.monotonic()
            self._caught_up_at = max(self._caught_up_at, now)
            if self._caught_up_at - now > _ACTION_BURST * _ACTION_INTERVAL:
                return
            self._caught_up_at += _ACTION_INTERVAL
        self._send(activity)

    def _send(self, answer: Answer) -> None:
        with self._sending, suppress(ConnectionError):
            self._channel.sendall(msgspec.json.encode(answer) + b"\n")


def _beat_every(seconds: float) -> None:
    """Sets the timer, or stops it for 0. All workers beat at the same moments, so the run wakes once."""
    signal.setitimer(signal.ITIMER_REAL, seconds and seconds - time.monotonic() % seconds, seconds)
