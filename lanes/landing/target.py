"""Lands work on the target branch itself."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from lanes.landing.advance import Advancer
from lanes.landing.builder import Builder
from lanes.landing.missing_blockers import missing_blocker_warnings
from lanes.landing.protocol import FindTask
from lanes.model.layout import Layout
from lanes.model.tasks import Task
from lanes.schedule.messages import Land, Landed, LandingBlocked, TargetMoved


class TargetLander:
    merges: ClassVar[bool] = True

    def __init__(self, layout: Layout, builder: Builder, target: str) -> None:
        self._layout = layout
        self._objects = builder.objects
        self._target = target
        self._advancer = Advancer(layout, builder.objects, target)

    def require_usable(self) -> None:
        """Whatever is in the way of the target may be gone by the time that work has passed."""

    def warnings(self, tip: str, tasks: Sequence[Task]) -> Iterator[str]:
        return missing_blocker_warnings(self._layout, self._objects, tasks, self._target, tip)

    def base_for(self, task: Task, tip: str, find: FindTask) -> str:
        return tip

    def land(self, land: Land) -> Landed | TargetMoved | LandingBlocked:
        return self._advancer.land(land)

    def in_the_way(self, paths: tuple[str, ...]) -> set[str]:
        return self._advancer.in_the_way(paths)
