"""Records work that is on the target, but that the board does not have as done.

The board may have been lost, or be an older copy, or its run died just after a landing. The trailers of the
target's commits name each one's attempt, and a digest of what its task asked for. A task is matched by its
current attempt, or else by that digest. It stays open if a person has asked for it again since.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.landing.proposals import read_proposals
from lanes.landing.trailers import Mark, reverted
from lanes.model.attempts import ATTEMPT_REFS, Outcome, Progress
from lanes.model.hints import id_value
from lanes.model.tasks import DoneHow, Status, Task
from lanes.model.text import listed
from lanes.run.reconcile.branch import Branch


class Unrecorded(NamedTuple):
    task: Task  # Read without its long answer.
    mark: Mark
    revert: Mark | None
    in_flight: bool  # It is the task's current attempt, so the board has only missed its landing.


def find_unrecorded(branch: Branch) -> list[Unrecorded]:
    board = branch.board
    in_flight = {
        task_id: mark
        for task_id, progress in board.progress_by_task().items()
        for held in (progress.work, progress.assignment)
        if held and not progress.left_target and (mark := branch.by_attempt.get(held.attempt_id))
    }
    unknown = branch.by_attempt.keys() - board.attempt_ids() if branch.by_attempt else set()
    if not (in_flight or unknown):
        return []
    found = list(_candidates(branch, in_flight, unknown))
    in_review = read_proposals(board)  # The forge says what has become of these.
    found = [each for each in found if each.task.id not in in_review]
    doubtful = (each for each in found if not (each.in_flight or each.task.done_how is DoneHow.LANDED))
    asked_again = _asked_again(branch, {each.task.id: each.mark for each in doubtful})
    return [each for each in found if each.task.id not in asked_again]


def _candidates(branch: Branch, in_flight: dict[str, Mark], unknown: set[str]) -> Iterator[Unrecorded]:
    board, reverts = branch.board, reverted(branch.marks)
    for task in board.tasks(long_answers=False):
        own = in_flight.get(task.id)
        if task.done_how is DoneHow.LANDED:
            # A person's `git revert` leaves a task done, and so does a revert that the board knows of.
            mark = branch.newest_for(task) if reverts and task.branch == branch.name else None
            if mark and (revert := reverts.get(mark)) and revert.task_id and not board.get(revert.task_id):
                yield Unrecorded(task, mark, revert, False)
        elif task.status is not Status.DONE or task.done_how is DoneHow.IMPORTED:  # The tick may be ours.
            newest = branch.newest_for(task)
            if mark := (newest if newest and newest.attempt_id in unknown else own):
                yield Unrecorded(task, mark, reverts.get(mark), mark == own)


def _asked_again(branch: Branch, marks: dict[str, Mark]) -> set[str]:
    """The tasks that a person has reopened since that commit, or asked for anew in another clone."""
    done, again = set(), set()
    since = min((mark.authored_at for mark in marks.values()), default=0)
    deleted_at = cache(partial(branch.last_deletion, since=since))

    def asks_anew(source: str | None, mark: Mark) -> bool:
        return not source or source.startswith("items:") or deleted_at(source) >= mark.authored_at

    for entry in branch.board.history_of(marks):
        mark, status = marks[entry.task_id], entry.changes.get("status")
        left_later = status and entry.task_id in done and mark.precedes(entry.at)
        if left_later or entry.changes.get("commit") == mark.commit:
            again.add(entry.task_id)
        is_new = "id" in entry.changes and entry.at >= mark.authored_at
        if (
            is_new
            and asks_anew(entry.changes.get("source"), mark)
            and not branch.objects.resolve(ATTEMPT_REFS + mark.attempt_id)
        ):
            again.add(entry.task_id)
        if status == Status.DONE:
            done.add(entry.task_id)
        elif status:
            done.discard(entry.task_id)
    return again


def record(branch: Branch, unrecorded: list[Unrecorded]) -> list[str]:
    """Marks the tasks as done or reverted, as the branch has them. Returns the notices for a person."""
    board = branch.board
    for each in unrecorded:
        task, progress = board.task(each.task.id), board.progress(each.task.id)
        task = replace(task, status=Status.DONE, done_how=DoneHow.LANDED, reason=None)
        if each.in_flight and progress.work and progress.work.attempt_id == each.mark.attempt_id:
            task = replace(task, response=progress.work.response, session_id=progress.work.session_id)
        board.put(replace(task, commit=each.mark.commit, branch=branch.name))
        board.set_progress(task.id, Progress())
        _conclude_attempts(board, task.id, each.mark)
        if each.revert:  # It was done first, so that its history says that this commit is accounted for.
            reason = f"reverted by {each.revert.task_id or each.revert.commit[:8]}"
            undone = {"done_how": None, "commit": None, "branch": None, "checked": None}
            board.put(replace(task, status=Status.CANCELLED, reason=reason, **undone))
    notices = []
    if done := [each.task.id for each in unrecorded if not each.revert]:
        notices.append(
            f"These have already landed on {branch.name}, and are now done: {listed(done)}. "
            f"To have one done again: lanes task mark todo --id {id_value(done[0])} --response WHY"
        )
    if cancelled := [each.task.id for each in unrecorded if each.revert]:
        notices.append(
            f"These were reverted on {branch.name}, and are now cancelled: {listed(cancelled)}. "
            "`lanes task retry ID` has one redone."
        )
    return notices


def _conclude_attempts(board: Board, task_id: str, mark: Mark) -> None:
    for attempt in board.attempts(task_id):
        if attempt.id == mark.attempt_id:
            board.put_attempt(replace(attempt, outcome=Outcome.LANDED, landed_commit=mark.commit))
        elif attempt.outcome is None:
            board.put_attempt(replace(attempt, outcome=Outcome.INTERRUPTED))
