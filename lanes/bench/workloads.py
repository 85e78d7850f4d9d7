"""Seeded boards of scripted tasks, and the least time in which any runner could drain one."""

import random
from enum import StrEnum
from math import isqrt
from typing import NamedTuple

from msgspec import Struct

from lanes.board.typed_fields import with_typed_fields
from lanes.model.tasks import Task

OUTPUT_FOLDER = "out"
SHARED_FILE = "shared.txt"

# A task's ID is its whole script, so this needs no file, and runs on any machine of a cluster.
AGENT = f"""\
IFS=_; set -- $LANES_TASK_ID
[ "$2" = 0 ] || sleep "$2"
case $3 in *f*) [ "$LANES_ATTEMPT" -gt 1 ] || exit 1;; esac
echo "$1" > "{OUTPUT_FOLDER}/$1"
case $3 in *s*)
    lines=$(grep -v -e '^[<=>|]' -e "^$1\\$" {SHARED_FILE})
    printf '%s\\n' "$lines" "$1" > {SHARED_FILE};;
esac
"""


class Shape(StrEnum):
    INDEPENDENT = "independent"
    CHAINS = "chains"
    FAN_IN = "fan-in"
    RANDOM = "random"


class ScriptedTask(NamedTuple):
    """A task whose agent sleeps, then writes a file of its own name."""

    name: str
    seconds: float = 0.0
    after: tuple[str, ...] = ()  # the names of earlier tasks
    fails: bool = False  # on its first attempt
    shares: bool = False  # it also appends its name to the one shared file

    @property
    def id(self) -> str:
        flags = ("f" if self.fails else "") + ("s" if self.shares else "")
        return f"{self.name}_{self.seconds:g}_w{flags}"

    @property
    def work(self) -> float:
        return 2 * self.seconds if self.fails else self.seconds


class Workload(Struct, frozen=True, kw_only=True):
    shape: Shape = Shape.INDEPENDENT
    tasks: int
    seconds: float = 0.0  # the median
    spread: float = 0.0  # the sigma of a log-normal
    failure_rate: float = 0.0
    conflict_rate: float = 0.0
    files: int = 100
    check_seconds: float | None = None
    estimates: bool = False  # whether the board states each task's duration
    seed: int = 1

    @property
    def check(self) -> str | None:
        return None if self.check_seconds is None else f"sleep {self.check_seconds:g}"

    def scripted_tasks(self) -> list[ScriptedTask]:
        # Each trait has a stream of its own, so that a sweep of one leaves the others as they were.
        graph, times, failing, sharing = (random.Random(f"{self.seed} {trait}") for trait in "gtfs")
        fails = set(failing.sample(range(self.tasks), round(self.tasks * self.failure_rate)))
        shares = set(sharing.sample(range(self.tasks), round(self.tasks * self.conflict_rate)))
        return [
            ScriptedTask(
                f"t{number}",
                round(self.seconds * times.lognormvariate(0, self.spread), 3),
                tuple(f"t{earlier}" for earlier in self._blockers(number, graph)),
                number in fails,
                number in shares,
            )
            for number in range(self.tasks)
        ]

    def _blockers(self, number: int, graph: random.Random) -> list[int]:
        group = max(2, isqrt(self.tasks))
        match self.shape:
            case Shape.INDEPENDENT:
                return []
            case Shape.CHAINS:
                return [number - 1] if number % group else []
            case Shape.FAN_IN:
                return list(range(number - group + 1, number)) if number % group == group - 1 else []
            case Shape.RANDOM:
                return sorted(graph.sample(range(number), min(number, graph.randint(0, 2))))


def board_of(scripted: list[ScriptedTask], *, estimates: bool = False) -> list[Task]:
    ids = {task.name: task.id for task in scripted}
    tasks = (
        Task(
            id=task.id,
            title=task.name,
            blocked_by=tuple(ids[name] for name in task.after),
            extra={"estimate_seconds": task.work} if estimates else {},
        )
        for task in scripted
    )
    return list(map(with_typed_fields, tasks))  # the simulator gets them without going through a board


def bound(scripted: list[ScriptedTask], lanes: int) -> float:
    """The least possible makespan: the work divided among the lanes, or the critical path if longer."""
    ends: dict[str, float] = {}
    for task in scripted:
        ends[task.name] = task.work + max(map(ends.__getitem__, task.after), default=0.0)
    return max(sum(task.work for task in scripted) / lanes, *ends.values())
