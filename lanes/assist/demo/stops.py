"""Rehearses the three ways in which an unattended run ends."""

from typing import NamedTuple

from lanes.assist.demo.stage import Stage
from lanes.model.errors import LanesError
from lanes.model.events import StopReason
from lanes.model.tasks import Task


class _Scene(NamedTuple):
    name: str
    story: str
    tasks: list[Task]
    flags: dict[str, int]
    expected: StopReason


_SCENES = (
    _Scene("empty board", "With nothing to do, no agent starts.", [], {}, StopReason.DRAINED),
    _Scene(
        "ceiling",
        "Five tasks and four lanes, but only two attempts are allowed.",
        [Task(id=f"easy-{number}", title="Write a file") for number in range(1, 6)],
        {"max_iterations": 2},
        StopReason.MAX_ITERATIONS,
    ),
    _Scene(
        "stale",
        'The agent says "All done!" and changes nothing. After three such tasks, no other starts.',
        [Task(id=f"hard-{number}", title="Do the impossible", priority=0) for number in range(1, 5)],
        {"lanes": 1, "repairs": 0},
        StopReason.STALE,
    ),
)


def rehearse_stops(stage: Stage) -> None:
    print("Three stops, with scripted agents on a throwaway board. No model is called.")
    rows = []
    for number, scene in enumerate(_SCENES, 1):
        print(f"\n== {number}. {scene.name.capitalize()}. {scene.story}")
        stage.add(*scene.tasks)
        finished = stage.run(**scene.flags)
        if finished.stop_reason is not scene.expected:
            raise LanesError(f"That run ended as {finished.stop_reason}, and not as {scene.expected}.")
        print(f"\n$ echo $?\n{finished.exit_code}")
        rows.append(f"{scene.name:<12} {finished.stop_reason:<15} exit {finished.exit_code}")
    print("", *rows, sep="\n")
