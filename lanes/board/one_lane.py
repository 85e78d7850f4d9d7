"""Says when a file's order leaves all but one lane idle."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator

from lanes.board import graph, sources
from lanes.board.store import Board
from lanes.model.tasks import OPEN, Kind, Task


def order_warnings(board: Board, tasks: Iterable[Task], lanes: int) -> Iterator[str]:
    """One for each file whose order, and not only its stated blockers, holds these tasks back."""
    if lanes <= 1:
        return
    by_source: dict[str, dict[str, Task]] = defaultdict(dict)
    for task in tasks:
        if task.source and task.status in OPEN:
            by_source[task.source][task.id] = task
    for name, own in by_source.items():
        count = sum(task.kind is not Kind.CONTAINER for task in own.values())
        read = board.note(sources.note_key(name), sources.Choices) if count > 1 else None
        if not (read and read.order):
            continue
        if _longest_chain(own) < count:
            yield f"{read.order} --independent drops that order."
            continue
        is_piped = name.startswith("stdin:")
        file = "FILE" if is_piped else shlex.quote(str(board.layout.checkout / name))
        yield (
            f"{'Standard input' if is_piped else name} keeps this run on one lane of {lanes}: its "
            f"{count} open tasks run one at a time, in file order. There are two ways out. With "
            "--independent, a task waits only for the blockers that the file states (in a checklist, "
            f"`- depends on: ID or title` under an item). "
            f"Or have an agent propose those: lanes plan {file} --infer"
        )


def _longest_chain(tasks: dict[str, Task]) -> int:
    length: dict[str, int] = {}
    for members in graph.components({task.id: task.blocked_by for task in tasks.values()}):
        for task in map(tasks.__getitem__, members):
            before = max((length.get(blocker, 0) for blocker in task.blocked_by), default=0)
            length[task.id] = before + (task.kind is not Kind.CONTAINER)
    return max(length.values())
