"""Shows the three ways in which an unattended run ends."""

from typing import NamedTuple

from lanes.assist.demo.repository import DemoRepository
from lanes.model.errors import LanesError
from lanes.model.events import StopReason
from lanes.model.tasks import Task


class _Example(NamedTuple):
    name: str
    description: str
    tasks: list[Task]
    flags: dict[str, int]
    expected: StopReason


_EXAMPLES = (
    _Example("empty board", "With nothing to do, no agent starts.", [], {}, StopReason.DRAINED),
    _Example(
        "ceiling",
        "Five tasks and four lanes, but only two attempts are allowed.",
        [Task(id=f"easy-{number}", title="Write a file") for number in range(1, 6)],
        {"max_iterations": 2},
        StopReason.MAX_ITERATIONS,
    ),
    _Example(
        "stale",
        'The agent says "All done!" and changes nothing. After three such tasks, no other starts.',
        [Task(id=f"hard-{number}", title="Do the impossible", priority=0) for number in range(1, 5)],
        {"lanes": 1, "repairs": 0},
        StopReason.STALE,
    ),
)


def show_stops(repository: DemoRepository) -> None:
    print("Three stops, with scripted agents on a throwaway board. No model is called.")
    rows = []
    for number, example in enumerate(_EXAMPLES, 1):
        print(f"\n== {number}. {example.name.capitalize()}. {example.description}")
        repository.add(*example.tasks)
        finished = repository.run(**example.flags)
        if finished.stop_reason is not example.expected:
            raise LanesError(f"That run ended as {finished.stop_reason}, and not as {example.expected}.")
        print(f"\n$ echo $?\n{finished.exit_code}")
        rows.append(f"{example.name:<12} {finished.stop_reason:<15} exit {finished.exit_code}")
    print("", *rows, sep="\n")
