"""The listener that ticks finished tasks in the files they came from."""

from collections.abc import Callable

from lanes.board.store import Board
from lanes.board.writeback import expect_ticks, is_to_tick, write_back
from lanes.landing.ticks import Ticks
from lanes.model.events import Event, RunStarted, TaskChanged
from lanes.model.tasks import Status, Task
from lanes.report.records.throttle import Throttle

_INTERVAL = 1.0


class WriteBackListener:
    def __init__(
        self, board: Board, task_ids: frozenset[str] | None, ticks: Ticks, warn: Callable[[str], None]
    ) -> None:
        self._board = board
        self._task_ids = task_ids
        self._ticks = ticks
        self._warn = warn
        self._new: set[str] = set()  # those that this run finished
        self._done: list[str] = []
        self._throttle = Throttle(_INTERVAL, self.write)

    def handle(self, event: Event) -> None:
        if isinstance(event, RunStarted):  # An earlier run may have died before it wrote these back.
            self._done += (task.id for task in self._all_done())
            self._throttle.request()
        elif isinstance(event, TaskChanged) and event.status is Status.DONE:
            self._done.append(event.task_id)
            self._new.add(event.task_id)
            self._throttle.request()

    def flush(self, now: float) -> float | None:
        return self._throttle.flush(now)

    def write(self) -> None:
        done, self._done = self._done, []
        tasks, committed = list(filter(None, map(self._board.get, done))), self._ticks.places
        expect_ticks(self._board, (task for task in tasks if task.source in committed and is_to_tick(task)))
        for warning in write_back(self._board, [task for task in tasks if task.source not in committed]):
            self._warn(warning)

    def finish(self) -> None:
        """Writes the last ticks. A file whose ticks are committed gets them only if it has other edits."""
        self.write()
        for name in self._ticks.places:
            tasks = self._all_done(name)
            if self._ticks.has_edits(self._board, name):
                warnings = write_back(self._board, tasks)
            else:
                warnings = list(self._ticks.warnings(self._board, name, tasks, self._new))
            for warning in warnings:
                self._warn(warning)

    def _all_done(self, source: str | None = None) -> list[Task]:
        done = self._board.tasks(status=Status.DONE, source=source, long_answers=False)
        return [task for task in done if self._task_ids is None or task.id in self._task_ids]
