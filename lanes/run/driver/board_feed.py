"""Which of the board's tasks belong to this run, and what others have done to them since it last looked."""

from collections import Counter

from msgspec.structs import replace

from lanes.board import graph
from lanes.board.intake import joins_any_run, read_intake, write_intake
from lanes.board.store import Board
from lanes.landing.proposals import read_proposals
from lanes.model.attempts import Progress, Stage
from lanes.model.tasks import OPEN, Status, Task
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
        """All of them. A job that is still running, and a merge of the base, belong to every run."""
        with self._board.transaction():
            entries = self._board.entries()
            self.catch_up()
        if self._chosen is not None:
            running = (task.id for task, progress in entries if progress.assignment or task.merges_commit)
            self._chosen.update(graph.with_blockers(running, self._board.get))
            entries = [entry for entry in entries if entry[0].id in self._chosen]
        shown = self._without_repairs(entries)
        if waiting := [
            task.id for (task, own), (_, other) in zip(entries, shown, strict=True) if own is not other
        ]:
            self.warnings.append(
                f"These have pull requests, and wait for a run with --land pr: {listed(waiting)}."
            )
        return shown

    def _without_repairs(self, entries: list[tuple[Task, Progress]]) -> list[tuple[Task, Progress]]:
        """Work that is in review must not leave by another way."""
        if self._proposes or not (proposals := read_proposals(self._board)):
            return entries
        in_review = {name for name, each in proposals.items() if not each.is_closed}
        return [
            (task, Progress(stage=Stage.REVIEW) if task.id in in_review and task.status in OPEN else progress)
            for task, progress in entries
        ]

    def changes(self) -> list[tuple[Task, Progress]]:
        """Call first in a transaction, and `catch_up` last."""
        changed = self._changed()
        return changed and self._without_repairs(changed)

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
        self._revision = self._board.revision


def count(entries: list[tuple[Task, Progress]]) -> dict[Status, int]:
    return dict(Counter(task.status for task, _ in entries))
