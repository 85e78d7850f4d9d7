"""Where in the merge queue to run the checks next. Positions count its cars from 0."""

from collections.abc import Sequence


def bisect(green: int, red: int, probing: Sequence[int], room: int) -> list[int]:
    """Cuts the cars between the last green and the first red evenly, once the last cuts have answered."""
    if any(green < position < red for position in probing):
        return []
    cuts = min(room, red - green - 1)
    return [green + (red - green) * step // (cuts + 1) for step in range(1, cuts + 1)]


def advance(furthest: int, cars: int, batch: int, room: int, *, eager: bool) -> list[int]:
    """A probe after each full batch. Cars short of one wait for company, unless `eager`."""
    positions = list(range(furthest + batch, cars, batch))
    if eager and max(positions, default=furthest) < cars - 1:
        positions.append(cars - 1)
    return positions[: max(0, room)]


class BatchSize:
    """Grows by one with each task that lands, and halves with each red batch."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.value = min(16, most)

    def landed(self, tasks: int) -> None:
        self.value = min(self._most, self.value + tasks)

    def red(self, tasks: int) -> None:
        self.value = max(1, min(self.value, max(tasks, 8)) // 2)
