"""Every change that a person, a file or an agent makes to a task, and what it means for saved work."""

from typing import Any

from msgspec.structs import replace

from lanes.board import graph, naming, typed_fields, validity
from lanes.board.store import Board
from lanes.model.attempts import Exchange, Gate, Progress, Purpose, Stage
from lanes.model.errors import LanesError
from lanes.model.hints import id_argument, id_value
from lanes.model.tasks import FINISHED, OPEN, DoneHow, Status, Task
from lanes.model.text import listed, one_line
from lanes.process.files import is_locked

_NO_RESULT = dict.fromkeys(
    ("response", "commit", "session_id", "done_how", "checked", "branch", "pull_request")
)


def create(board: Board, task: Task) -> Task:
    with board.transaction():
        if not task.id.strip():
            task = replace(task, id=naming.free_name(naming.slug(task.label), str(board.revision), board.get))
        if task.status is Status.DONE and not task.done_how:
            task = replace(task, done_how=DoneHow.MARKED)
        _validate(board, task, None)
        if board.get(task.id):
            raise LanesError(
                f"There is already a task {one_line(task.id)}. Change it with `lanes task edit`."
            )
        board.put(task)
    return typed_fields.with_typed_fields(task)


def edit(board: Board, task_id: str, **changes: Any) -> Task:
    with board.transaction():
        old = board.task(task_id)
        new = replace(old, **changes)
        _validate(board, new, old)
        return revise(board, old, new)


def retry(board: Board, task_id: str, note: str | None = None) -> Task:
    """Queues the task again, with all of its repairs. One that is queued or running only gets the note.

    A task that is held keeps its work.
    """
    with board.transaction():
        old = board.task(task_id)
        name = one_line(task_id)
        if old.status is Status.DONE:
            if note:
                raise LanesError(
                    f"It is too late for a note: {name} is done. "
                    f"To have it changed: lanes continue {id_argument(task_id)} TEXT"
                )
            raise LanesError(
                f"{name} is done. To reopen it: lanes task mark todo --id {id_value(task_id)} --response WHY"
            )
        is_running = old.status is Status.IN_PROGRESS and not is_held(old, board.progress(task_id))
        if is_running and note is None:
            raise LanesError(f"{name} is in progress. To start it afresh, cancel it and then retry it.")
        if note and old.note and old.note != note and board.progress(task_id).unread_note:
            note = f"{old.note}\n\n{note}"
        status = old.status if is_running else Status.TODO
        return edit(board, task_id, status=status, note=old.note if note is None else note or None)


def answer(board: Board, task_id: str, text: str, *, joins_live_run: bool = False) -> Task:
    """Queues a task whose agent asked a question, with its files and its conversation."""
    with board.transaction():
        task, progress = board.task(task_id), board.progress(task_id)
        asked = progress.failure
        if task.status is not Status.PARKED or not asked or asked.gate is not Gate.QUESTION:
            name, has_ended = id_argument(task_id), task.attempts and task.status not in OPEN
            command = f"continue {name} TEXT" if has_ended else f"task retry --note TEXT {name}"
            raise LanesError(
                f"{one_line(task_id)} has no open question: it is {task.status}. "
                f"To tell its agent something: lanes {command}"
            )
        task = edit(board, task_id, status=Status.TODO)
        exchanges = (*progress.exchanges, Exchange(asked.output, text))
        answered = replace(progress, purpose=Purpose.ANSWER, failure=None, exchanges=exchanges, repairs=0)
        board.set_progress(task_id, replace(answered, joins_live_run=joins_live_run))
    return task


def queue_with(board: Board, task: Task, progress: Progress) -> Task:
    """Queues a task with exactly this progress. A live run hears of it, even if it was queued already."""
    with board.transaction():
        if task.status is Status.TODO:  # A run hears only of changes to the task itself.
            edit(board, task.id, reason="a person has taken it up")
        task = edit(board, task.id, status=Status.TODO, reason=None)
        board.set_progress(task.id, progress)
    return task


def is_accepted(task: Task, progress: Progress) -> bool:
    """Whether a person has asked for its work to land, and that has yet to happen."""
    is_finished = progress.stage in (Stage.GATES, Stage.LANDING)
    return task.status in OPEN and is_finished and progress.manual_request is not None


def is_held(task: Task, progress: Progress) -> bool:
    """Whether a run could do no more for the task, and left it in progress with a reason."""
    return task.status is Status.IN_PROGRESS and bool(task.reason) and progress.stage is not Stage.REVIEW


def cancel(board: Board, task_id: str, reason: str | None = None, *, unmerged: bool = False) -> Task:
    """A done task can be cancelled only if its work is `unmerged`, on a branch of its own."""
    with board.transaction():
        if board.task(task_id).status is Status.DONE and not unmerged:
            name = one_line(task_id)
            raise LanesError(
                f"{name} is done already. To undo its change: lanes revert {id_argument(task_id)}"
            )
        edit(board, task_id, status=Status.CANCELLED)
        return edit(board, task_id, reason=reason) if reason else board.task(task_id)


def mark(board: Board, task_id: str, status: Status, response: str, commit: str | None = None) -> Task:
    """Sets a task's status on a person's behalf, with their reason."""
    with board.transaction():
        if status is Status.TODO and board.progress(task_id).left_target:
            board.set_progress(task_id, replace(board.progress(task_id), stage=Stage.AGENT, work=None))
        task = edit(board, task_id, status=status)
        reason = one_line(response, 300) if status in (Status.PARKED, Status.CANCELLED) else task.reason
        return edit(board, task_id, response=response, commit=commit or task.commit, reason=reason)


def revise(board: Board, old: Task, new: Task) -> Task:
    """Stores a changed task, and decides how much of its saved work is still valid.

    If the request changed, a running attempt is marked as outdated and saved work goes back to an agent. If
    only the gates changed, work that was waiting to land goes through them again. Either change queues a
    parked task again. A new note keeps work from landing until an agent has read it. A task that is landing
    right now refuses all of these, and any change of status.
    """
    request_changed = old.request != new.request
    gates_changed = (old.checks, old.allow_test_changes) != (new.checks, new.allow_test_changes)
    if old.status is new.status is Status.PARKED and (request_changed or gates_changed):
        new = replace(new, status=Status.TODO)
    with board.transaction():
        progress = board.progress(old.id)
        if (new.status is not old.status or request_changed or gates_changed) and is_landing(board, old.id):
            name = one_line(old.id)
            raise LanesError(
                f"{name} is landing right now. To undo it afterwards: lanes revert {id_argument(old.id)}"
            )
        if new.status is not old.status:
            new, progress = _change_status(old, new, progress)
        if new.note and new.note != old.note and old.status in OPEN and new.status in OPEN:
            progress = _with_unread_note(board, old.id, new.note, progress)
        if not new.note:
            progress = replace(progress, unread_note=False)
        # A conversation that is continued gets only the person's last message, and would miss the change.
        if request_changed and progress.conversation:
            progress = replace(progress, purpose=Purpose.RESUME)
        if progress.done_unchanged and (request_changed or _loses_a_part(board, old, new)):
            progress = replace(progress, done_unchanged=None, stage=Stage.AGENT)
        if progress.assignment and request_changed:
            progress = replace(progress, assignment=replace(progress.assignment, outdated=True))
        is_asked_again = progress.stage is Stage.REVIEW and (
            new.status is Status.TODO or new.note != old.note
        )
        if progress.work and (request_changed or is_asked_again):
            progress = replace(progress, stage=Stage.AGENT, rejected=False)
        elif gates_changed and progress.stage in (Stage.LANDING, Stage.REVIEW):
            progress = replace(progress, stage=Stage.GATES)
        board.put(new)
        board.set_progress(new.id, progress)
    return typed_fields.with_typed_fields(new)


def _loses_a_part(board: Board, old: Task, new: Task) -> bool:
    dropped = filter(None, map(board.get, set(old.blocked_by).difference(new.blocked_by)))
    return any(each.part_of == old.id and each.status is not Status.DONE for each in dropped)


def _with_unread_note(board: Board, task_id: str, note: str, progress: Progress) -> Progress:
    # Even if its run has died, the target may have moved.
    if board.landing and task_id in board.landing.task_ids:
        raise LanesError(
            f"It is too late for a note: {one_line(task_id)} is landing. "
            f"To have it changed afterwards: lanes continue {id_argument(task_id)} TEXT"
        )
    if progress.work and progress.stage in (Stage.GATES, Stage.LANDING):
        return replace(progress.for_note(None), unread_note=True)
    # An agent that continues is sent only the request's message, so the note is added to that.
    if (request := progress.manual_request) and progress.purpose is Purpose.CONTINUE:
        message = f"{request.message}\n\n{note}".strip()
        progress = replace(progress, manual_request=replace(request, message=message))
    return replace(progress, unread_note=True) if progress.assignment else progress


def is_landing(board: Board, task_id: str) -> bool:
    landing = board.landing
    return landing is not None and task_id in landing.task_ids and is_locked(board.layout.run_lock)


def file_once(board: Board, key: str, task: Task) -> Task | None:
    """Files a warning as a task, unless the last one filed under that key is still open."""
    with board.transaction():
        filed = board.note(f"filed:{key}", str)
        if filed and board.task(filed).status not in FINISHED:
            return None
        task = create(board, replace(task, id=task.id and naming.free_name(task.id, key, board.get)))
        board.set_note(f"filed:{key}", task.id)
    return task


def _change_status(old: Task, new: Task, progress: Progress) -> tuple[Task, Progress]:
    """Clears what the old status leaves behind: the reason, and a reopened task's result and progress."""
    if new.reason == old.reason:
        new = replace(new, reason=None)
    if progress.left_target:
        new = replace(new, commit=None if new.commit == old.commit else new.commit, branch=None, checked=None)
        if new.status not in FINISHED:  # Its work can land again, with no agent.
            stage = progress.stage if new.note == old.note else Stage.AGENT
            return new, replace(progress, stage=stage, left_target=False)
        progress = Progress()
    if new.status is Status.DONE:
        return replace(new, done_how=new.done_how or DoneHow.MARKED), progress
    # A cancelled task's pull request stays open until the next sync, so its work is still of use.
    if old.status is Status.CANCELLED and old.pull_request and progress.work:
        return new, Progress(work=progress.work, feedback=progress.feedback, assignment=progress.assignment)
    if old.status in FINISHED:
        return replace(new, **_NO_RESULT), Progress(assignment=progress.assignment)
    if old.status is Status.PARKED:
        again = Progress(
            failure=progress.failure,
            broke=progress.broke,
            exchanges=progress.exchanges,
            assignment=progress.assignment,
        )
        work = progress.work
        if work and (work.merges or work.is_by_hand or old.pull_request):  # It holds people's work.
            is_sound = progress.stage is Stage.GATES and not progress.failure and new.note == old.note
            stage = Stage.GATES if is_sound else Stage.AGENT
            again = replace(again, stage=stage, work=progress.work, feedback=progress.feedback)
        return new, again
    return new, progress


def _validate(board: Board, task: Task, old: Task | None) -> None:
    if fault := validity.fault(task) or validity.new_fault(task, old):
        raise LanesError(f"Cannot store task {one_line(task.id)}: {fault}.")
    new_blockers = set(task.blocked_by).difference(old.blocked_by if old else ())
    if unknown := sorted(
        blocker for blocker in new_blockers if blocker != task.id and not board.get(blocker)
    ):
        raise LanesError(
            f"{one_line(task.id)} cannot wait for {listed(unknown)}: there is no such task. "
            "`lanes task list` shows the board."
        )
    unblocked = replace(task, blocked_by=())
    if task.id in graph.with_blockers(
        new_blockers, lambda name: unblocked if name == task.id else board.get(name)
    ):
        raise LanesError(
            f"{one_line(task.id)} cannot wait for {listed(sorted(new_blockers))}: that would make a cycle."
        )
