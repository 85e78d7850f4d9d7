"""How long a task is expected to take. The scheduler orders by it, and `lanes plan` predicts with it."""

from collections.abc import Iterable
from statistics import median

from msgspec import Struct

from lanes.model.tasks import Kind, Size, Task

_WEIGHTS: dict[Size, float] = {"S": 0.4, "M": 1.0, "L": 2.5}
_USUAL_SECONDS = 300.0
_ENOUGH_SAMPLES = 3
_INSTANT = 0.001  # never 0, so that a blocker's chain is longer than its dependent's


class Estimates(Struct, frozen=True):
    by_size: dict[Size, float]
    samples: int = 0

    def seconds(self, task: Task) -> float:
        if task.kind is Kind.CONTAINER:
            return _INSTANT
        if task.estimate_seconds is not None:
            return max(_INSTANT, task.estimate_seconds)
        return self.by_size[task.size or "M"]


def learn(durations: Iterable[tuple[Size | None, float]] = ()) -> Estimates:
    """A size with too few recorded durations is scaled from all of them."""
    samples = [(size or "M", seconds) for size, seconds in durations]
    unit = median(seconds / _WEIGHTS[size] for size, seconds in samples) if samples else _USUAL_SECONDS
    by_size = {}
    for size, weight in _WEIGHTS.items():
        own = [seconds for each, seconds in samples if each == size]
        by_size[size] = max(_INSTANT, median(own) if len(own) >= _ENOUGH_SAMPLES else unit * weight)
    return Estimates(by_size, len(samples))
