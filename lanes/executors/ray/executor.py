"""The run's side of a cluster.

Ray stays in a process of its own, the bridge: it takes over signals, and exits when it loses its head.
"""

import math
import os
import re
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing import Pipe
from pathlib import Path

import lanes
from lanes.executors.protocol import Deliver
from lanes.executors.ray.bundle import resolve_agents
from lanes.executors.ray.wire import Close, Ready, Resize, Start, Submit
from lanes.lane.environment.run_tokens import lane_settings, without_run_tokens
from lanes.model.errors import LanesError, UsageError
from lanes.model.jobs import CancelJob, Job, LaneConfig
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.text import one_line
from lanes.process.cancel import Cancel
from lanes.process.child import AS_THE_USER, DEVNULL, Child, Process, start
from lanes.process.frozen import TICK, Silence, is_stopped
from lanes.process.shutdown import SHUTDOWN_GRACE

_CLOSE_TIMEOUT = 90.0
_TICKS_TO_END_AT_ONCE = 15  # The nodes take ten to end their own workers.


class RayExecutor:
    name = "ray"

    def __init__(
        self,
        layout: Layout,
        settings: Settings,
        deliver: Deliver,
        interrupt: Cancel,
        *,
        lane_count: int,
        mix: tuple[str, ...],
        judges: tuple[str, ...],
    ) -> None:
        self._address = _read_address(str(settings.ray))
        self._needs = _read_needs(settings.ray_resources)
        if settings.live:
            raise UsageError("--live needs this terminal, which a node does not have. Leave out --ray.")
        if not find_spec("ray"):
            raise LanesError(
                "--ray needs Ray, which is not installed. In the checkout of lanes, run: pip install '.[ray]'"
            )
        self._layout = layout
        self._deliver = deliver
        self._interrupt = interrupt
        self._lane_count = lane_count
        self._agents = resolve_agents(layout, lane_settings(settings), mix, judges)
        self._ready = self._closing = False
        self._failure: Exception | None = None
        self._started = threading.Event()  # it is ready, or never will be
        self._bridge: Process | None = None
        self._reader = threading.Thread(target=self._read, name="bridge", daemon=True)

    def start(self, config: LaneConfig, tip: str) -> None:
        """Waits for the lanes that fit, so that the scheduler begins with all the agents that there are."""
        self._log = Path(config.logs, "ray.log")
        self._channel, theirs = Pipe()
        with theirs, self._log.open("ab") as log:
            bridge = Child(
                argv=[
                    sys.executable,
                    "-m",
                    "lanes.executors.ray.bridge",
                    str(theirs.fileno()),
                    self._address,
                ],
                env=without_run_tokens(os.environ, config.settings),
                directory=Path(lanes.__file__).parent.parent,
                timeout=None,
                access=AS_THE_USER,
            )
            self._bridge = start(bridge, stdin=DEVNULL, stdout=log, stderr=log, keep_fd=theirs.fileno())
        self._reader.start()
        self._send(
            Start(
                layout=self._layout,
                config=config,
                tip=tip,
                lanes=self._lane_count,
                needs=self._needs,
                agents=self._agents,
            )
        )
        while not (self._started.wait(0.1) or self._interrupt.requested):
            pass
        if self._failure:
            raise self._failure

    def resize(self, lanes: int) -> None:
        self._send(Resize(lanes))

    def submit(self, lane: int, job: Job) -> None:
        self._send(Submit(lane, job))

    def cancel(self, cancel: CancelJob) -> None:
        self._send(cancel)

    def close(self) -> None:
        if self._closing or not self._bridge:
            return
        self._closing = True
        self._send(Close())
        self._bridge.exits_within(_CLOSE_TIMEOUT if self._ready else 0)
        self._bridge.kill()  # Ray ends the actors of a driver that is gone
        self._bridge.wait()
        self._reader.join()
        self._channel.close()

    def _send(self, message: Start | Resize | Submit | CancelJob | Close) -> None:
        with suppress(OSError):  # the reader reports a dead bridge
            self._channel.send(message)

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._wait_for_message()
                message = self._channel.recv()
                if isinstance(message, Ready):
                    self._ready = True
                    self._started.set()
                elif isinstance(message, Exception):
                    self._fail(message)
                else:
                    self._deliver(message)
        if not self._closing:
            # A shutdown may reach the bridge before it reaches the run.
            self._interrupt.wait(SHUTDOWN_GRACE if self._ready else 0)
            self._fail(
                LanesError(
                    f"The Ray cluster at {self._address} was lost: its head or this machine's node is gone. "
                    f"{self._log} may say why. Run again once it is back: finished work is kept on its nodes."
                )
            )

    def _wait_for_message(self) -> None:
        """Ends a bridge that stays stopped, or that still waits for an actor after a second Ctrl-C."""
        assert self._bridge
        silence, ticks_since_at_once = Silence(), 0
        while not self._channel.poll(TICK):
            if self._interrupt.at_once:
                ticks_since_at_once += 1
            if ticks_since_at_once >= _TICKS_TO_END_AT_ONCE:
                self._bridge.kill()
            elif not is_stopped(self._bridge.pid):
                silence.end()
            elif silence.tick(self._bridge.pid, in_a_hurry=self._closing or self._interrupt.requested):
                self._bridge.kill()

    def _fail(self, error: Exception) -> None:
        if self._ready or self._interrupt.requested:
            self._deliver(error)
        self._failure = self._failure or error
        self._started.set()


def _read_address(address: str) -> str:
    found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
    if not (found and 0 < int(found[2]) < 65536):
        raise UsageError(
            f"--ray takes the HOST:PORT of a cluster's head, such as head:6379, not {one_line(address)!r}. "
            "lanes neither starts a cluster nor looks for one."
        )
    return address


def _read_needs(resources: tuple[str, ...]) -> dict[str, float]:
    needs = {"CPU": 1.0}
    for text in resources:
        name, _, written = text.partition("=")
        amount = math.nan
        with suppress(ValueError):
            amount = float(written)
        if not (name.strip() and 0.001 <= amount < math.inf and (amount < 1 or amount.is_integer())):
            raise UsageError(
                "--ray-resources takes NAME=AMOUNT, with a whole amount or a fraction of one, "
                f"such as CPU=0.5 or GPU=1, not {one_line(text)!r}."
            )
        needs[name.strip()] = amount
    return needs
