"""Lands work on the target branch itself."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.landing.advance import Advancer
from lanes.landing.builder import Builder
from lanes.landing.protocol import FindTask
from lanes.landing.recognition import recognise, traces_of
from lanes.model.layout import Layout
from lanes.model.tasks import DoneHow, Status, Task
from lanes.model.text import one_line
from lanes.schedule.messages import Land, Landed, LandingBlocked, TargetMoved


class TargetLander:
    merges: ClassVar[bool] = True

    def __init__(self, layout: Layout, builder: Builder, target: str) -> None:
        self._git = Git(layout.checkout)
        self._layout = layout
        self._objects = builder.objects
        self._target = target
        self._advancer = Advancer(layout, builder.objects, target)

    def require_usable(self) -> None:
        """Whatever is in the way of the target may be gone by the time that work has passed."""

    def warnings(self, tip: str, tasks: Sequence[Task]) -> Iterator[str]:
        """One for each blocker whose work is on some other branch."""
        needed = {name for task in tasks if task.status is Status.TODO for name in task.blocked_by}
        delivered = (task for task in tasks if task.done_how in (DoneHow.LANDED, DoneHow.BRANCHED))
        if not (
            elsewhere := [task for task in delivered if task.id in needed and task.branch != self._target]
        ):
            return
        with Board(self._layout) as board:
            merged = recognise(self._git, self._objects, tip, traces_of(board, self._git, elsewhere))
        for task in elsewhere:
            if task.id not in merged:
                yield (
                    f"{one_line(task.id)} is done on {task.branch}, and {self._target} lacks its commit. "
                    "The tasks that wait for it will start without its work, unless you merge that first."
                )

    def base_for(self, task: Task, tip: str, find: FindTask) -> str:
        return tip

    def land(self, land: Land) -> Landed | TargetMoved | LandingBlocked:
        return self._advancer.land(land)

    def in_the_way(self, paths: tuple[str, ...]) -> set[str]:
        return self._advancer.in_the_way(paths)
