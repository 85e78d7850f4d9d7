"""Warns of done blockers whose work is not on the branch that their dependents will start from."""

from collections.abc import Iterator, Sequence

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.landing.recognition import recognise, traces_of
from lanes.model.layout import Layout
from lanes.model.tasks import OPEN, DoneHow, Task
from lanes.model.text import one_line


def missing_blocker_warnings(
    layout: Layout, objects: Objects, tasks: Sequence[Task], branch: str, tip: str
) -> Iterator[str]:
    needed = {name for task in tasks if task.status in OPEN for name in task.blocked_by}
    delivered = (task for task in tasks if task.done_how in (DoneHow.LANDED, DoneHow.BRANCHED))
    if not (elsewhere := [task for task in delivered if task.id in needed and task.branch != branch]):
        return
    git = Git(layout.checkout)
    with Board(layout) as board:
        merged = recognise(git, objects, tip, traces_of(board, git, elsewhere))
    for task in elsewhere:
        if task.id not in merged:
            yield (
                f"{one_line(task.id)} is done on {task.branch}, and {branch} lacks its commit. "
                "The tasks that wait for it will start without its work, unless you merge that first."
            )
