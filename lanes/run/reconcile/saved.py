"""Takes up work that was paid for and saved under a ref, if the board has no record of it."""

from contextlib import suppress

from msgspec.structs import replace

from lanes.git.command import Git, GitError
from lanes.landing.trailers import Mark, marks_in, read_marks
from lanes.lane.journal import Journal
from lanes.lane.message import request_digest
from lanes.model.attempts import ATTEMPT_REFS, Assignment, Purpose, Stage, Work
from lanes.model.layout import Layout
from lanes.model.tasks import OPEN
from lanes.model.text import listed
from lanes.run.reconcile.branch import Branch

_DAY = 86_400


def take_saved_work(branch: Branch) -> list[str]:
    """Gives open tasks the unrecorded work that was done for them. Returns the notices for a person."""
    board, progresses = branch.board, branch.board.progress_by_task()
    overtaken = {
        task_id: progress.assignment.attempt_id
        for task_id, progress in progresses.items()
        if progress.assignment and _is_overtaken(board.layout, progress.assignment, progress.work)
    }
    begun = {name for name, each in progresses.items() if each.work or each.assignment or each.tried}
    marks = _unrecorded_work(branch, set(overtaken.values()))
    found = {
        task.id: mark
        for task in (board.tasks(long_answers=False) if marks else ())
        if task.status in OPEN and not task.reverts and (task.id in overtaken or task.id not in begun)
        if (mark := marks.get(request_digest(task)))
    }
    # A task that was parked or done after that work, and is queued again, is meant to start afresh.
    afresh = {
        entry.task_id
        for entry in board.history_of(found)
        if "status" in entry.changes and "id" not in entry.changes
        if found[entry.task_id].precedes(entry.at)
    }
    taken = []
    for task_id, mark in found.items():
        if task_id not in afresh and (work := work_of(branch, mark.commit)):
            progress = replace(board.progress(task_id), work=work, assignment=None)
            next_step = {"purpose": Purpose.RESUME} if mark.unfinished else {"stage": Stage.GATES}
            board.set_progress(task_id, replace(progress, **next_step))
            if not mark.unfinished:  # That pass was paid for, and the next one is a later attempt.
                task = board.task(task_id)
                board.put(replace(task, attempts=task.attempts + 1))
            taken.append(task_id)
    return [f"These go on from work that an earlier run saved: {listed(taken)}."] if taken else []


def _is_overtaken(layout: Layout, assignment: Assignment, work: Work | None) -> bool:
    """Whether a pass's lane has gone on to another job, so that it can no longer tell of this one."""
    if work and work.attempt_id == assignment.attempt_id:
        return False  # No agent ran.
    begun = Journal(layout, assignment.lane).read().begun
    return begun is not None and begun.job.id != assignment.job_id


def _unrecorded_work(branch: Branch, overtaken: set[str]) -> dict[str, Mark]:
    """The newest saved work that neither the board nor the branch has, by the digest of its request."""
    saved = set((branch.git.ask("for-each-ref", "--format=%(refname:lstrip=3)", ATTEMPT_REFS) or "").split())
    recorded = branch.by_attempt.keys() | (branch.board.attempt_ids() - overtaken) if saved else set()
    marks = []
    if refs := [ATTEMPT_REFS + attempt_id for attempt_id in saved - recorded]:
        with suppress(GitError):  # A damaged object must not stop the run.
            marks = _never_delivered(branch.git, read_marks(branch.git, refs, walk=False))
    # Within a second, the attempts of one run are in the order of the numbers that end their IDs.
    marks.sort(key=lambda mark: (mark.authored_at, len(mark.attempt_id), mark.attempt_id))
    return {mark.request: mark for mark in marks if mark.request}


def _never_delivered(git: Git, marks: list[Mark]) -> list[Mark]:
    """Work that is or was on some branch has been seen by a person, who may have thrown it away."""
    if not marks:
        return []
    tips = git("rev-list", "--walk-reflogs", "--branches").split() + git("rev-parse", "--branches").split()
    since = min(mark.authored_at for mark in marks) - _DAY
    delivered = {mark.attempt_id for mark in read_marks(git, tips, since=since)}
    return [mark for mark in marks if mark.attempt_id not in delivered]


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
