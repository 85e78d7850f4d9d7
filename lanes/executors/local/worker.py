"""One worker process. If the run dies, it finishes its current attempt, stores the result, and exits."""

import select
import signal
import socket
import threading
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue

import msgspec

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
from lanes.process.tree import adopt_orphans

_decode = msgspec.json.Decoder(Job | CancelJob).decode
_ACTION_BURST = 100
_ACTION_INTERVAL = 0.25


class _AnyJob(msgspec.Struct):
    type: str
    id: str


class Worker:
    def __init__(self, channel: socket.socket, config: LaneConfig, site: Site, number: int) -> None:
        self._channel = channel
        self._config = config
        self._site = site
        self._number = number
        self._lock = WorkerLock(layout_of(site), number)
        self._has_lock = False
        self._caught_up_at = 0.0  # When the actions sent so far would have been sent, at one per interval.
        self._jobs: SimpleQueue[tuple[Job, Cancel] | None] = SimpleQueue()
        self._current: tuple[Job, Cancel] | None = None

    def serve(self) -> None:
        adopt_orphans()
        signal.signal(signal.SIGTERM, lambda *_: self._terminate(at_once=False))
        signal.signal(signal.SIGUSR1, lambda *_: self._terminate(at_once=True))
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._lock.acquire()
            self._has_lock = True
            lane = Lane(self._config, self._site, self._number)
        except Exception as error:
            if not isinstance(error, OSError | LanesError):
                traceback.print_exc()
            self._refuse(f"A lane cannot be set up: {error}")
            return
        # If the run died while this waited, the next run may have given its job to somebody else.
        if not self._run_is_gone():
            while taken := self._jobs.get():
                self._send(lane.run(*taken, self._send_activity))
        lane.close()
        self._lock.release()

    def _refuse(self, why: str) -> None:
        while taken := self._jobs.get():
            self._send(broken(taken[0], why, unsaved=isinstance(taken[0], RecoverJob)))

    def _listen(self) -> None:
        # Python runs handlers on the main thread, which a signal taken here would not wake.
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGUSR1))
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
                    self._current = message, Cancel()
                    self._jobs.put(self._current)
                elif self._current and self._current[0].id == message.job_id:
                    self._current[1].request(at_once=message.at_once)
                    if not self._has_lock:
                        self._lock.interrupt_holder(at_once=message.at_once)
        # The run is gone. A check or a judge is ended, since nobody is left to take its result. An attempt
        # goes on, except on a cluster's node, where it must not outlive its actor.
        if self._current and (isinstance(self._current[0], CheckJob | JudgeJob) or self._site.node):
            self._current[1].request()
        self._jobs.put(None)

    def _fail_unreadable(self, line: bytes, error: msgspec.ValidationError) -> None:
        """Types are checked only on decoding, so a job with a value of the wrong type gets this far."""
        traceback.print_exception(error)
        job = msgspec.json.decode(line, type=_AnyJob)
        failure = internal_failure(self._config, f"its job cannot be read: {error}")
        self._send(RESULT_TYPES[job.type](job_id=job.id, failure=failure))

    def _terminate(self, *, at_once: bool) -> None:
        if self._current:
            self._current[1].request(at_once=at_once)
        self._jobs.put(None)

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
        with suppress(ConnectionError):
            self._channel.sendall(msgspec.json.encode(answer) + b"\n")
