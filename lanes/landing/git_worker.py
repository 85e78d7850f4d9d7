"""Carries out the scheduler's git commands on threads of their own, so that it never waits for git."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lanes.landing.builder import Builder
from lanes.landing.protocol import Lander
from lanes.schedule.messages import Build, Land, Message


class GitWorker:
    def __init__(
        self, builder: Builder, lander: Lander, deliver: Callable[[Message | Exception], None]
    ) -> None:
        self._builder = builder
        self._lander = lander
        self._deliver = deliver
        # There are two threads, so that a slow checkout holds up no merge.
        self._building = ThreadPoolExecutor(1, "build")
        self._landing = ThreadPoolExecutor(1, "land")

    def submit(self, command: Build | Land) -> None:
        (self._building if isinstance(command, Build) else self._landing).submit(self._carry_out, command)

    def close(self) -> None:
        self._building.shutdown(cancel_futures=True)
        self._landing.shutdown(cancel_futures=True)

    def _carry_out(self, command: Build | Land) -> None:
        try:
            match command:
                case Build():
                    self._deliver(self._builder.build(command))
                case Land():
                    self._deliver(self._lander.land(command))
        except Exception as error:
            self._deliver(error)
