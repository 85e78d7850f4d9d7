"""Carries out the scheduler's git commands on threads of their own, so that it never waits for git."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lanes.git.command import Git
from lanes.git.identity import Identity
from lanes.git.objects import Objects
from lanes.landing.advance import Advancer
from lanes.landing.branch import Branches
from lanes.landing.builder import Builder
from lanes.model.layout import Layout
from lanes.schedule.messages import Branch, Build, Land, Message


class GitWorker:
    def __init__(
        self, layout: Layout, target: str, identity: Identity, deliver: Callable[[Message | Exception], None]
    ) -> None:
        git = Git(layout.checkout)
        self.objects = Objects(layout.git_dir)
        self.builder = Builder(git, self.objects, identity)
        self.branches = Branches(layout, self.builder)
        self.advancer = Advancer(layout, self.objects, target)
        self._deliver = deliver
        # Apart, so that a slow checkout holds up no merge.
        self._building = ThreadPoolExecutor(1, "build")
        self._landing = ThreadPoolExecutor(1, "land")

    def submit(self, command: Build | Land | Branch) -> None:
        (self._building if isinstance(command, Build) else self._landing).submit(self._carry_out, command)

    def close(self) -> None:
        self._building.shutdown(cancel_futures=True)
        self._landing.shutdown(cancel_futures=True)
        self.objects.close()

    def _carry_out(self, command: Build | Land | Branch) -> None:
        try:
            match command:
                case Build():
                    self._deliver(self.builder.build(command))
                case Land():
                    self._deliver(self.advancer.land(command))
                case Branch():
                    self._deliver(self.branches.publish(command))
        except Exception as error:
            self._deliver(error)
