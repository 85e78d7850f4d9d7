"""What a run needs of a way to land: the one seam between passed work and wherever it goes."""

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Protocol

from lanes.model.tasks import Task
from lanes.schedule.messages import Land, Landed, LandingBlocked, Published, TargetMoved

FindTask = Callable[[str], Task | None]


class Lander(Protocol):
    # If true, work is checked as merged with the target, and reaches `land` in batches from the merge queue.
    # If false, each task is checked as it stands and reaches `land` alone, and the answer is Published.
    merges: ClassVar[bool]

    def require_usable(self) -> None:
        """Raises LanesError if nothing could land this way, before any agent is paid."""

    def warnings(self, tip: str, tasks: Sequence[Task]) -> Iterator[str]:
        """What would surprise the user about a run of these tasks."""

    def base_for(self, task: Task, tip: str, find: FindTask) -> str:
        """The commit that an attempt starts from. It holds `tip` and the work of the task's blockers."""

    def land(self, land: Land) -> Landed | Published | TargetMoved | LandingBlocked:
        """Runs on a thread of its own. After a kill, it may be asked to land the same work again."""

    def in_the_way(self, paths: tuple[str, ...]) -> set[str]:
        """Which of the paths that blocked a landing would still do so."""
