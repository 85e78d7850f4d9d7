"""The listener that ticks finished tasks in the files they came from."""

from collections.abc import Callable

from lanes.board.store import Board
from lanes.board.writeback import write_back
from lanes.model.events import Event, RunStarted, TaskChanged
from lanes.model.tasks import Status
from lanes.report.records.throttle import Throttle

_INTERVAL = 1.0


class WriteBackListener:
    def __init__(self, board: Board, task_ids: frozenset[str] | None, warn: Callable[[str], None]) -> None:
        self._board = board
        self._task_ids = task_ids
        self._warn = warn
        self._done: list[str] = []
        self._throttle = Throttle(_INTERVAL, self.write)

    def handle(self, event: Event) -> None:
        if isinstance(event, RunStarted):  # An earlier run may have died before it wrote these back.
            done = (task.id for task in self._board.tasks(status=Status.DONE))
            self._done += (name for name in done if self._task_ids is None or name in self._task_ids)
            self._throttle.request()
        elif isinstance(event, TaskChanged) and event.status is Status.DONE:
            self._done.append(event.task_id)
            self._throttle.request()

    def flush(self, now: float) -> float | None:
        return self._throttle.flush(now)

    def write(self) -> None:
        done, self._done = self._done, []
        for warning in write_back(self._board, list(filter(None, map(self._board.get, done)))):
            self._warn(warning)
