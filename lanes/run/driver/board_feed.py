"""Which of the board's tasks belong to this run, and what others have done to them since it last looked."""

from msgspec.structs import replace

from lanes.board import graph
from lanes.board.intake import joins_any_run, read_intake, write_intake
from lanes.board.store import Board
from lanes.landing.proposals import read_proposals
from lanes.model.attempts import Progress, Stage
from lanes.model.tasks import OPEN, Task
from lanes.model.text import listed


class BoardFeed:
    def __init__(self, board: Board, task_ids: frozenset[str] | None, *, proposes: bool = False) -> None:
        self.warnings: list[str] = []  # of `read`
        self._proposes = proposes
        self._board = board
        self._chosen = None if task_ids is None else set(task_ids)
        self._revision = 0

    @property
    def task_ids(self) -> frozenset[str] | None:
        """None is the whole board."""
        return None if self._chosen is None else frozenset(self._chosen)

    def read(self) -> list[tuple[Task, Progress]]:
        """Reads all of the run's tasks. Those with a job still running, and merges of the base, join it."""
        with self._board.transaction():
            entries = self._board.entries()
            self.catch_up()
        if self._chosen is not None:
            running = (task.id for task, progress in entries if progress.assignment or task.merges_commit)
            self._chosen.update(graph.with_blockers(running, self._board.get))
            entries = [entry for entry in entries if entry[0].id in self._chosen]
        shown = self._keep_in_review(entries)
        pairs = zip(entries, shown, strict=True)
        if waiting := [task.id for (task, stored), (_, progress) in pairs if progress is not stored]:
            self.warnings.append(
                f"These have pull requests, and wait for a run with --land pr: {listed(waiting)}."
            )
        return shown

    def _keep_in_review(self, entries: list[tuple[Task, Progress]]) -> list[tuple[Task, Progress]]:
        """Shows each task with an open pull request as in review, unless the run has --land pr.

        Otherwise the run would repair such a task, and land it by another way than its pull request.
        """
        if self._proposes or not (proposals := read_proposals(self._board)):
            return entries
        in_review = {name for name, each in proposals.items() if not each.is_closed}
        return [
            (task, Progress(stage=Stage.REVIEW) if task.id in in_review and task.status in OPEN else progress)
            for task, progress in entries
        ]

    def changes(self) -> list[tuple[Task, Progress]]:
        """The run's tasks that others have changed. Call it first in a transaction, and `catch_up` last."""
        changed = self._changed()
        return changed and self._keep_in_review(changed)

    def _changed(self) -> list[tuple[Task, Progress]]:
        board = self._board
        if board.revision == self._revision:
            return []
        entries = board.entries(since=self._revision)
        if self._chosen is None:
            return entries
        known = len(self._chosen)
        self._chosen.update(task.id for task, progress in entries if joins_any_run(task, progress))
        entries = [entry for entry in entries if entry[0].id in self._chosen]
        blockers = (name for task, _ in entries for name in task.blocked_by if name not in self._chosen)
        joined = [name for name in graph.with_blockers(blockers, board.get) if name not in self._chosen]
        self._chosen.update(joined)
        if len(self._chosen) > known and (intake := read_intake(board)):
            write_intake(board, replace(intake, task_ids=self.task_ids))
        return [(task, board.progress(task.id)) for task in filter(None, map(board.get, joined))] + entries

    def catch_up(self) -> None:
        """Counts all changes so far as seen, so that the run's own do not come back to it."""
        self._revision = self._board.revision
