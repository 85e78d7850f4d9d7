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
_TRIES_OF_A_BATCH = 3
_MOST_REFUSED_ALONE = 3
_ADVICE = " (for a protected branch, use --land pr)"


class PushingLander(TargetLander):
    def __init__(self, layout: Layout, builder: Builder, target: str, remote: Remote) -> None:
        super().__init__(layout, builder, target)
        self._remote = remote
        self._failure: LandingBlocked | None = None
        self._tried = ""  # the commit of the last push
        self._pause = self._retry_at = 0.0
        self._refusals = self._refused_alone = 0  # in a row

    def land(self, land: Land) -> Landed | TargetMoved | LandingBlocked:
        if obstacle := self._advancer.precheck(land):
            return obstacle
        failure = self._push(land)
        # The next merge has to build on the one that a task has just made, so that one lands here anyway.
        if failure and not (failure.remote_moved and any(work.merges for work in land.works.values())):
            return failure
        landed = super().land(land)
        if isinstance(landed, LandingBlocked):
            return replace(landed, paths=())  # The remote has the whole batch, so it must not be split.
        if isinstance(landed, Landed):
            return replace(landed, rest=_REST, pushed=None if failure else land.new)
        return landed

    def _push(self, land: Land) -> LandingBlocked | None:
        """Returns why the remote did not take the commit, if it did not.

        After a failure the remote is left alone for a pause, which doubles each time. If it keeps refusing,
        the work itself may break a rule, and the queue is told so. But once several tasks have been refused
        singly, the rule must be about the branch, and no more work is suspected.
        """
        failure, is_new = self._failure, land.new != self._tried
        if failure and time.monotonic() < self._retry_at and not (is_new and failure.remote_moved):
            return failure
        self._failure, self._tried = None, land.new
        try:
            self._remote.push(land.new, self._target, must_exist=True)
        except RemoteMoved as error:
            return self._pause_after(LandingBlocked(str(error), remote_moved=True))
        except PushRefused as error:
            self._refusals += 1
            if self._refusals < _TRIES_OF_A_BATCH or self._refused_alone >= _MOST_REFUSED_ALONE:
                return self._pause_after(LandingBlocked(f"{error}{_ADVICE}"))
            self._refused_alone += len(land.works) == 1
            return LandingBlocked(f"{error}{_ADVICE}", may_be_its_work=True)
        except RemoteError as error:
            return self._pause_after(LandingBlocked(str(error)))
        self._pause, self._refusals, self._refused_alone = 0.0, 0, 0
        return None

    def _pause_after(self, failure: LandingBlocked) -> LandingBlocked:
        self._pause = min(max(_PAUSES[0], 2 * self._pause), _PAUSES[1])
        self._failure, self._retry_at = failure, time.monotonic() + self._pause
        return failure
