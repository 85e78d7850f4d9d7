"""Lands work on the remote's branch first, and on the target only once the remote has taken it."""

import time

from msgspec.structs import replace

from lanes.git.remote import PushRefused, Remote, RemoteError, RemoteMoved
from lanes.landing.builder import Builder
from lanes.landing.target import TargetLander
from lanes.model.layout import Layout
from lanes.schedule.messages import Land, Landed, LandingBlocked, TargetMoved

_REST = 3.0  # Each push may start the team's CI, so a busy run lets a batch gather.
_PAUSES = (1.0, 60.0)  # the shortest and the longest, before a remote that has failed is tried again


class PushingLander(TargetLander):
    def __init__(self, layout: Layout, builder: Builder, target: str, remote: Remote) -> None:
        super().__init__(layout, builder, target)
        self._remote = remote
        self._failure: LandingBlocked | None = None
        self._pause = self._retry_at = 0.0

    def land(self, land: Land) -> Landed | TargetMoved | LandingBlocked:
        if obstacle := self._advancer.foresee(land):
            return obstacle
        failure = self._push(land)
        # The next merge has to build on the one that a task has just made, so that one lands here anyway.
        if failure and not (failure.remote_moved and any(work.merges for work in land.works.values())):
            return failure
        landed = super().land(land)
        if isinstance(landed, LandingBlocked):
            return replace(landed, paths=())  # The remote has the whole batch, so it must not be split.
        return (
            replace(landed, rest=_REST, pushed=None if failure else land.new)
            if isinstance(landed, Landed)
            else landed
        )

    def _push(self, land: Land) -> LandingBlocked | None:
        if self._failure and time.monotonic() < self._retry_at:
            return self._failure
        self._failure = None
        try:
            self._remote.push(land.new, self._target)
        except RemoteMoved as error:
            return LandingBlocked(str(error), remote_moved=True)
        except RemoteError as error:
            is_refused = isinstance(error, PushRefused)
            self._failure = LandingBlocked(f"{error}{' (--land pr opens pull requests)' * is_refused}")
            self._pause = min(max(_PAUSES[0], 2 * self._pause), _PAUSES[1])
            self._retry_at = time.monotonic() + self._pause
            return self._failure
        self._pause = 0.0
        return None
