"""Which of the board's tasks belong to this run, and what others have done to them since it last looked."""

from collections import Counter

from lanes.board import graph
from lanes.board.store import Board
from lanes.model.attempts import Progress
from lanes.model.tasks import Status, Task


class BoardFeed:
    def __init__(self, board: Board, task_ids: frozenset[str] | None) -> None:
        self._board = board
        self._chosen = None if task_ids is None else set(task_ids)
        self._revision = 0

    def read(self) -> list[tuple[Task, Progress]]:
        """All of them. A job that is still running, and a merge of the base, belong to every run."""
        with self._board.transaction():
            entries = self._board.entries()
            self.catch_up()
        if self._chosen is not None:
            running = (task.id for task, progress in entries if progress.assignment or task.merges_commit)
            self._chosen.update(graph.with_blockers(running, self._board.get))
            entries = [entry for entry in entries if entry[0].id in self._chosen]
        return entries

    def changes(self) -> list[tuple[Task, Progress]]:
        """Call first in a transaction, and `catch_up` last."""
        board = self._board
        if board.revision == self._revision:
            return []
        entries = board.entries(since=self._revision)
        if self._chosen is None:
            return entries
        self._chosen.update(
            task.id for task, progress in entries if progress.manual_request or task.merges_commit
        )
        entries = [entry for entry in entries if entry[0].id in self._chosen]
        blockers = (name for task, _ in entries for name in task.blocked_by if name not in self._chosen)
        joined = [name for name in graph.with_blockers(blockers, board.get) if name not in self._chosen]
        self._chosen.update(joined)
        return [(task, board.progress(task.id)) for task in filter(None, map(board.get, joined))] + entries

    def catch_up(self) -> None:
        self._revision = self._board.revision


def count(entries: list[tuple[Task, Progress]]) -> dict[Status, int]:
    return dict(Counter(task.status for task, _ in entries))
