"""Where in the merge queue to run the checks next. Positions count its entries from 0."""

from collections.abc import Sequence


def bisect(green: int, red: int, probing: Sequence[int], room: int) -> list[int]:
    """Cuts the entries between the last green and the first red evenly, once the last cuts have answered."""
    if any(green < position < red for position in probing):
        return []
    cuts = min(room, red - green - 1)
    return [green + (red - green) * step // (cuts + 1) for step in range(1, cuts + 1)]


def advance(furthest: int, entries: int, batch: int, room: int, *, eager: bool) -> list[int]:
    """A probe after each full batch. Fewer than a batch wait for more, unless `eager`."""
    positions = list(range(furthest + batch, entries, batch))
    if eager and max(positions, default=furthest) < entries - 1:
        positions.append(entries - 1)
    return positions[: max(0, room)]


class BatchSize:
    """Half the usual distance between red batches, so that most batches are green."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._between_reds = 32.0
        self._since_red = 0

    @property
    def value(self) -> int:
        return max(1, min(self._most, int(max(self._between_reds, self._since_red) / 2)))

    def landed(self, tasks: int) -> None:
        self._since_red += tasks

    def red(self) -> None:
        self._between_reds = (self._between_reds + self._since_red) / 2
        self._since_red = 0
