"""Carries out the scheduler's git commands on threads of their own, so that it never waits for git."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from lanes.git.command import GitError, GitTimeout
from lanes.landing.advance import Advancer
from lanes.landing.builder import Builder
from lanes.landing.protocol import Lander
from lanes.model.errors import LanesError
from lanes.schedule.messages import Build, Inspect, Inspected, Land, MergeUpstream, Message

if TYPE_CHECKING:
    from lanes.landing.upstream import UpstreamMerger

GitCommand = Build | Land | Inspect | MergeUpstream
_TRIES = 3


class CommandFailed(LanesError):
    def __init__(self, command: Build | Land, error: GitError) -> None:
        super().__init__(str(error))
        self.command = command


class GitWorker:
    def __init__(
        self,
        builder: Builder,
        lander: Lander,
        advancer: Advancer,
        merger: "UpstreamMerger | None",
        deliver: Callable[[Message | Exception], None],
    ) -> None:
        self._advancer = advancer
        self._merger = merger
        self._builder = builder
        self._lander = lander
        self._deliver = deliver
        # There are two threads, so that a slow checkout holds up no merge.
        self._building = ThreadPoolExecutor(1, "build")
        self._landing = ThreadPoolExecutor(1, "land")

    def submit(self, command: GitCommand) -> None:
        (self._building if isinstance(command, Build) else self._landing).submit(self._carry_out, command)

    def close(self) -> None:
        self._building.shutdown(cancel_futures=True)
        self._landing.shutdown(cancel_futures=True)

    def _carry_out(self, command: GitCommand) -> None:
        try:
            # A git may be killed, or `git gc` may take an object that a merge has just written.
            for _ in range(_TRIES):
                try:
                    return self._deliver(self._answer(command))
                except GitTimeout:
                    raise
                except GitError as error:
                    failed = error
            self._deliver(CommandFailed(command, failed) if isinstance(command, Build | Land) else failed)
        except Exception as error:
            self._deliver(error)

    def _answer(self, command: GitCommand) -> Message:
        match command:
            case Build():
                return self._builder.build(command)
            case Land():
                return (self._lander if command.works else self._advancer).land(command)
            case MergeUpstream():
                assert self._merger
                return self._merger.merge(command)
            case Inspect(paths=paths):
                return Inspected(frozenset(paths) - self._lander.in_the_way(paths))
