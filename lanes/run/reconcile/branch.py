"""A branch at one moment, and what its commits say of tasks."""

from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.landing.trailers import Mark, read_marks
from lanes.lane.message import request_digest, subject_title
from lanes.model.tasks import Task
from lanes.model.text import one_line

NOTE = "marks-1"  # The number is the format's version.
_MOST_COMMITS = 100_000  # that a first look goes back


class Seen(Struct, frozen=True):
    """How far the history has been read, so that a start reads only the new commits."""

    tip: str
    marks: list[Mark]


@dataclass
class Branch:
    board: Board
    git: Git
    objects: Objects
    name: str
    tip: str

    def holds(self, commit: str) -> bool:
        return commit == self.tip or self.git.contains(self.tip, commit)

    @cached_property
    def marks(self) -> list[Mark]:
        """What the branch's commits say of tasks, oldest first. The board caches it for the next start."""
        seen = self.board.note(NOTE, Seen)
        if seen and seen.tip == self.tip:
            return seen.marks
        if seen and self.holds(seen.tip):
            marks = seen.marks + read_marks(self.git, [self.tip, f"^{seen.tip}"])
        else:
            too_old = self.git("rev-list", f"--skip={_MOST_COMMITS}", "-n1", self.tip, "--").split()
            marks = read_marks(self.git, [self.tip, *(f"^{commit}" for commit in too_old)])
        self.board.set_note(NOTE, Seen(self.tip, marks))
        return marks

    @cached_property
    def by_attempt(self) -> dict[str, Mark]:
        return {mark.attempt_id: mark for mark in self.marks if mark.attempt_id}

    @cached_property
    def _by_request(self) -> dict[str, Mark]:
        return {mark.request: mark for mark in self.marks if mark.request}

    @cached_property
    def _without_request(self) -> dict[tuple[str, str], Mark]:
        """By the task's ID and title. A template such as `feat: {title_lower}` puts the title last."""
        return {
            (mark.task_id, title.casefold()): mark
            for mark in self.marks
            if mark.attempt_id and not mark.request
            for title in (mark.subject, mark.subject.partition(": ")[2])
        }

    def newest_for(self, task: Task) -> Mark | None:
        """The last commit that was made for this very task, by this board or any other."""
        if mark := self._by_request.get(request_digest(task)):
            return mark
        if not self._without_request:
            return None
        mark = self._without_request.get((one_line(task.id, 1000), subject_title(task).casefold()))
        # Each feature of spec-kit may begin with the same ID and title. A later one's file was not there yet.
        if mark and task.source and self._has(self.tip, task.source):
            return mark if self._has(mark.commit, task.source) else None
        return mark

    def last_deletion(self, path: str, *, since: int) -> int:
        """When the branch last lost this file, or 0. A file of that name that is there now is a new one."""
        log = (
            "log",
            "--no-show-signature",
            "-n1",
            "--diff-filter=D",
            "--format=%ct",
            f"--since=@{since - 1}",
        )
        return int(self.git.ask(*log, self.tip, "--", path) or 0)

    def _has(self, commit: str, path: str) -> bool:
        return self.objects.find(self.objects.tree_of(commit), path) is not None
