"""Names the commits that reach the target from outside the run, and finds a lane's own work among them.

The reflog says whether a lane moved the target, which it never says of the user. The move stops the run if it
brings a commit that the lane made, or a change that its attempt made too, or if it takes commits away. A lane
that only pulled the commits of others is named.
"""

import shlex
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import Git, GitError
from lanes.lane.environment.committer import worker_named
from lanes.lane.site import worktrees_folder
from lanes.model.agents import Ending
from lanes.model.attempts import Assignment, Attempt
from lanes.model.jobs import AttemptResult
from lanes.model.text import listed, one_line
from lanes.model.workers import Worker
from lanes.run.outside.own_work import LaneWork

_MOST_READ = 200  # commits or reflog entries, for one move
_MOST_IN_A_WARNING = 10
_MOST_IN_A_RUN = 100


class _Commit(NamedTuple):
    id: str
    short: str
    author: str
    committer: str
    subject: str

    def __str__(self) -> str:
        return f'{self.short} {one_line(self.author, 40)}, "{one_line(self.subject, 80)}"'


class _Move(NamedTuple):
    """One move of the target that a lane made."""

    worker: Worker
    old: str
    new: str
    commits: list[_Commit]
    dropped: list[_Commit]


class OutsideCommits:
    def __init__(self, board: Board, target: str, tip: str, warn: Callable[[str], None]) -> None:
        self.stop_detail: str | None = None  # Set once a lane's own work is on the target.
        self._board = board
        self._git = Git(board.layout.checkout)
        self._target = target
        self._ref = f"refs/heads/{target}"
        self._tip = tip
        self._warn = warn
        self._count = 0
        self._under_way: dict[str, Assignment] = {}  # by job ID
        self._doubtful: dict[str, list[_Move]] = defaultdict(list)  # by job ID, to compare again at its end
        self._at_fault: set[str | None] = set()  # job IDs

    def begin(self, assignment: Assignment) -> None:
        self._under_way[assignment.job_id] = assignment

    def look(self, tip: str | None) -> None:
        """Examines a move of the target. Call it before `end`, while the lane still has its attempt."""
        if not tip or tip == self._tip:
            return
        old, self._tip, landing = self._tip, tip, self._board.landing
        if landing and tip == landing.new:
            return
        known = [f"^{old}", *([f"^{landing.new}"] if landing else ())]
        with suppress(GitError):  # git may have lost an object, which the run deals with elsewhere.
            moves = self._moves_by_lanes(old, known)
            if commits := self._read(tip, *known):
                self._warn_of(commits, int(self._git("rev-list", "--count", tip, *known, "--")), moves)
            for move in moves:
                job_id = self._job_in(move.worker)
                if move.dropped:
                    lost = listed([str(commit) for commit in move.dropped])
                    self._stop(job_id, move, f"took commits off {self._target}: {lost}")
                elif job_id:
                    self._stop_if_own_work(job_id, move)

    def end(self, result: AttemptResult) -> AttemptResult:
        """Returns the result to go on with. The pass that stops the run is not charged for failing."""
        job_id, failure = result.job_id, result.failure
        for move in self._doubtful.pop(job_id, ()):
            with suppress(GitError):
                self._stop_if_own_work(job_id, move)
        self._doubtful.pop(job_id, None)
        self._under_way.pop(job_id, None)
        if not (job_id in self._at_fault and failure and result.report):
            return result
        report = replace(result.report, ending=Ending.INTERRUPTED, detail=f"it moved {self._target} itself")
        return replace(result, report=report, failure=None)

    def _read(self, *revisions: str) -> list[_Commit]:
        """The newest first."""
        options = ("--no-commit-header", "--format=%H%x00%h%x00%an%x00%cn <%ce>%x00%s", f"-n{_MOST_READ}")
        text = self._git.raw("rev-list", "--topo-order", *options, *revisions, "--").decode(errors="replace")
        rows = (line.split("\0") for line in text.split("\n"))
        return [_Commit(*row) for row in rows if len(row) == len(_Commit._fields)]

    def _moves_by_lanes(self, old: str, known: list[str]) -> list[_Move]:
        options = ("-g", "--no-show-signature", f"-n{_MOST_READ}", "--format=%H %gn <%ge>")
        lines = (self._git.ask("log", *options, self._ref, "--") or "").split("\n")
        entries = list(takewhile(lambda entry: entry[0] != old, (line.partition(" ") for line in lines)))
        moves, before = [], old
        # If the reflog lacks the old commit, its earlier entries may be from before this run.
        for new, _, committer in reversed(entries if len(entries) < len(lines) else entries[:1]):
            if worker := worker_named(committer):
                brought, dropped = self._read(new, f"^{before}", *known), self._read(before, f"^{new}")
                moves.append(_Move(worker, before, new, brought, dropped))
            before = new or before
        return [move for move in moves if move.commits or move.dropped]

    def _warn_of(self, commits: list[_Commit], count: int, moves: list[_Move]) -> None:
        earlier, self._count = self._count, self._count + min(count, _MOST_IN_A_WARNING)
        if earlier >= _MOST_IN_A_RUN and not moves:
            return
        origins = {commit.id: f", from {self._who(move.worker)}" for move in moves for commit in move.commits}
        shown = sorted(commits, key=lambda commit: commit.id not in origins)[:_MOST_IN_A_WARNING]
        names = [f"{commit}{origins.get(commit.id, '')}" for commit in shown]
        names += [f"and {count - len(shown)} more"] if count > len(shown) else []
        what = "A commit" if count == 1 else f"{count} commits"
        last = " Further ones are named only if a lane made them." if self._count >= _MOST_IN_A_RUN else ""
        self._warn(f"{what} reached {self._target} from outside the run: {'; '.join(names)}.{last}")

    def _job_in(self, worker: Worker) -> str | None:
        return next((job for job, each in self._under_way.items() if each.lane == worker.number), None)

    def _attempt(self, job_id: str | None) -> Attempt | None:
        return self._board.attempt(self._under_way[job_id].attempt_id) if job_id else None

    def _who(self, worker: Worker) -> str:
        attempt = self._attempt(self._job_in(worker))
        return f"task {one_line(attempt.task_id)} in {worker.name}" if attempt else worker.name

    def _stop_if_own_work(self, job_id: str, move: _Move) -> None:
        if not (attempt := self._attempt(job_id)):
            return
        layout = self._board.layout
        work = LaneWork(layout.git_dir, worktrees_folder(layout) / move.worker.name, attempt)
        if commit := next(
            (each for each in move.commits if self._made_by_a_lane(each) or work.is_in(each.id)), None
        ):
            self._stop(job_id, move, f"put its own unchecked work on {self._target}: {commit}")
        else:
            self._doubtful[job_id].append(move)

    def _made_by_a_lane(self, commit: _Commit) -> bool:
        """A merge and an empty commit hold no work of their own."""
        return bool(worker_named(commit.committer) and self._git("diff-tree", commit.id))

    def _stop(self, job_id: str | None, move: _Move, action: str) -> None:
        self._at_fault.add(job_id)
        who = self._who(move.worker)
        text = (
            f"{f'The agent of {who}' if job_id else f'A command in {who}'} {action}. "
            f"Nothing more lands, and all work is saved. To undo it: `{self._undo_command(move)}`. "
            "Then run again. To keep it, just run again."
        )
        if self.stop_detail:
            self._warn(text)
        self.stop_detail = self.stop_detail or text

    def _undo_command(self, move: _Move) -> str:
        """Prefers a revert if the target is checked out, since others may commit before the user reads it."""
        old, new = move.old[:12], move.new[:12]
        if self._git.ask("symbolic-ref", "-q", "HEAD") == self._ref:
            # `update-ref` leaves the checkout with the files from before, and then git refuses to revert.
            has_files = self._git.ask("diff-index", "--cached", "--quiet", move.old, "--") is None
            if has_files and move.dropped:
                return f"git reset --keep {old}"
            if has_files:
                is_merge = bool(self._git.ask("rev-list", "--merges", f"{old}..{new}", "--"))
                return f"git revert --no-edit {f'-m 1 {new}' if is_merge else f'{old}..{new}'}"
        return f"git update-ref {shlex.quote(self._ref)} {old} {new}"
