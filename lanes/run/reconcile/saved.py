"""Takes up work that was paid for and saved under a ref, if the board has no record of it."""

from contextlib import suppress

from lanes.git.command import GitError
from lanes.landing.trailers import Mark, marks_in, read_marks
from lanes.lane.message import request_digest
from lanes.model.attempts import ATTEMPT_REFS, Progress, Purpose, Stage, Work
from lanes.model.tasks import Status
from lanes.model.text import listed
from lanes.run.reconcile.branch import Branch


def take_saved_work(branch: Branch) -> list[str]:
    """Returns what to tell a person."""
    board, marks = branch.board, _unknown_work(branch)
    queued = board.tasks(status=Status.TODO, long_answers=False) if marks else ()
    found = {
        task.id: mark
        for task in queued
        if (mark := marks.get(request_digest(task))) and not task.reverts
        if not ((progress := board.progress(task.id)).work or progress.assignment or progress.tried)
    }
    # A task that was parked or done after that work, and is queued again, is meant to start afresh.
    for entry in list(board.history_of(found)):
        mark = found.get(entry.task_id)
        if (
            mark
            and "id" not in entry.changes
            and "status" in entry.changes
            and entry.at >= mark.authored_at + 1
        ):
            del found[entry.task_id]
    taken = []
    for task_id, mark in found.items():
        if work := work_of(branch, mark.commit):
            unfinished, finished = (
                Progress(purpose=Purpose.RESUME, work=work),
                Progress(stage=Stage.GATES, work=work),
            )
            board.set_progress(task_id, unfinished if mark.unfinished else finished)
            taken.append(task_id)
    return [f"These go on from work that an earlier run saved: {listed(taken)}."] if taken else []


def _unknown_work(branch: Branch) -> dict[str, Mark]:
    """The newest for each request."""
    saved = (branch.git.ask("for-each-ref", "--format=%(refname:lstrip=3)", ATTEMPT_REFS) or "").split()
    unknown = set(saved) - branch.by_attempt.keys() - branch.board.attempt_ids() if saved else ()
    marks = []
    with suppress(GitError):  # A damaged object costs only the saving.
        marks = (
            read_marks(branch.git, [ATTEMPT_REFS + name for name in unknown], walk=False) if unknown else []
        )
    # Within a second, the attempts of one run are in the order of the numbers that end their IDs.
    marks.sort(key=lambda mark: (mark.authored_at, len(mark.attempt_id), mark.attempt_id))
    return {mark.request: mark for mark in marks if mark.request}


def work_of(branch: Branch, commit: str) -> Work | None:
    """The work that one attempt's commit holds. None if it cannot be read, or is a squash of several."""
    objects = branch.objects
    with suppress(GitError):
        message = objects.read(commit).partition(b"\n\n")[2].decode(errors="replace")
        marks, base = list(marks_in(commit, 0, message)), objects.resolve(f"{commit}^")
        if len(marks) == 1 and marks[0].attempt_id and base:
            changes = objects.changes(objects.tree_of(base), objects.tree_of(commit))
            return Work(
                attempt_id=marks[0].attempt_id,
                base=base,
                commit=commit,
                paths=tuple(change.path for change in changes),
                agent=marks[0].agent,
                message=message,
            )
    return None
