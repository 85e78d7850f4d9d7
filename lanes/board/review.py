"""Finds everything on the board that needs a person, whichever run left it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from lanes.board.edits import is_accepted, is_held
from lanes.board.store import Board
from lanes.model.attempts import AGENT_OUTCOMES, WAIVABLE, Gate, Progress, Stage
from lanes.model.hints import id_argument, id_value
from lanes.model.review import Need, ReviewItem
from lanes.model.tasks import Status, Task
from lanes.model.text import listed, one_line
from lanes.process.files import is_locked

# Work that fails these is broken, leaks a secret or lacks a file, so no command suggests waiving them.
_SELDOM_WRONG = (Gate.TASK_CHECK, Gate.SECRETS, Gate.IGNORED, Gate.MARKERS)


def review_items(board: Board, *, trusts_blockers: bool = False) -> list[ReviewItem]:
    """The most pressing first. A task that only waits is folded under the first item that it waits for.

    With `trusts_blockers` it may skip the search for blockers that are not on the board, which reads every
    open task.
    """
    progress = defaultdict(Progress, board.progress_by_task())
    found = (
        _item(task, progress[task.id])
        for status in (Status.PARKED, Status.IN_PROGRESS, Status.BACKLOG)
        for task in board.tasks(status=status, long_answers=False)
    )
    items = {item.task_id: item for item in found if item}
    if not is_locked(board.layout.run_lock):
        for task in (board.task(name) for name, each in progress.items() if each.manual_request):
            if is_accepted(task, progress[task.id]) and task.id not in items:
                items[task.id] = _unlanded(task, progress[task.id])
    counts = board.counts()
    if trusts_blockers and not (items or counts[Status.BACKLOG] or counts[Status.CANCELLED]):
        return []
    dependents = board.open_dependents()
    for item in _stuck_blockers(board, dependents):
        items.setdefault(item.task_id, item)
    order = list(Need)
    seen = set(items)
    return [
        replace(item, waiting=_waiting(item.task_id, dependents, seen))
        for item in sorted(items.values(), key=lambda item: order.index(item.need))
    ]


def _item(task: Task, progress: Progress) -> ReviewItem | None:
    name = id_argument(task.id)
    if task.status is Status.PARKED:
        need, command = _next_step(task, progress)
        item = _new(task, need, task.reason or "parked", command)
    elif task.status is Status.BACKLOG:
        if not task.follow_up_of:
            return None
        return _new(
            task, Need.FOLLOW_UP, f"filed by the agent of {one_line(task.follow_up_of)}", _queue_command(task)
        )
    elif progress.stage is Stage.REVIEW:
        where = task.pull_request or task.reason or "not yet sent"
        return _new(task, Need.IN_REVIEW, f"in review: {where}", "lanes sync")
    elif is_held(task, progress):
        is_finished = progress.work and progress.stage is not Stage.AGENT
        item = _new(
            task, Need.HELD, str(task.reason), f"lanes {'accept' if is_finished else 'task retry'} {name}"
        )
    else:
        return None
    work, failure = progress.work, progress.failure if task.status is Status.PARKED else None
    return replace(
        item,
        gate=failure.gate if failure else None,
        said=failure.output if failure and failure.gate in AGENT_OUTCOMES else "",
        output=failure.output if failure and failure.gate not in AGENT_OUTCOMES else "",
        waive=_gates_to_waive(progress) if item.need is Need.REFUSED else (),
        commit=work.commit if work and work.paths and not progress.was_found_done else None,
    )


def _unlanded(task: Task, progress: Progress) -> ReviewItem:
    item = _new(task, Need.HELD, "accepted, and not yet landed", f"lanes accept {id_argument(task.id)}")
    return replace(item, commit=progress.work.commit if progress.work and progress.work.paths else None)


def _next_step(task: Task, progress: Progress) -> tuple[Need, str]:
    name, failure, work = id_argument(task.id), progress.failure, progress.work
    gate = failure.gate if failure else None
    if gate is Gate.QUESTION:
        return Need.QUESTION, f"lanes answer {name} TEXT"
    if gate is Gate.ALREADY_DONE or (failure and gate is Gate.NO_CHANGE and failure.final):
        return Need.ALREADY_DONE, f"lanes accept {name}"
    if gates := _gates_to_waive(progress):
        return Need.REFUSED, f"lanes accept {''.join(f'--waive {each} ' for each in gates)}{name}"
    if gate is Gate.CONFLICT and progress.manual_request and task.attempts:  # A retry would lose the work.
        return Need.PARKED, f"lanes continue {name} 'Resolve the conflict'"
    is_repaired = work and not failure and progress.stage is Stage.GATES and not progress.left_target
    return Need.PARKED, f"lanes {'accept' if is_repaired else 'task retry'} {name}"


def _gates_to_waive(progress: Progress) -> tuple[Gate, ...]:
    failure, work = progress.failure, progress.work
    if not (failure and work and (work.paths or progress.done_unchanged)) or failure.gate in _SELDOM_WRONG:
        return ()
    return tuple(dict.fromkeys((*work.waived, failure.gate))) if failure.gate in WAIVABLE else ()


def _stuck_blockers(board: Board, dependents: dict[str, list[str]]) -> Iterator[ReviewItem]:
    """An item for each blocker that no run will finish: it is in the backlog, cancelled or missing."""
    if not dependents:
        return
    statuses, find = board.statuses(), cache(board.task)
    for name, waiting in dependents.items():
        status = statuses.get(name)
        if status is Status.BACKLOG:
            yield _new(
                find(name),
                Need.BLOCKING,
                "in the backlog, and others wait for it",
                _queue_command(find(name)),
            )
        elif status is Status.CANCELLED:
            command = f"lanes task retry {id_argument(name)}"
            yield _new(find(name), Need.BLOCKING, "cancelled, and others wait for it", command)
        elif status is None and (bead := name.removeprefix("beads:")) != name:
            for task in map(find, waiting):  # Dropping this blocker would get round a gate.
                export = id_value(task.source or ".beads/issues.jsonl")
                command = f"bd close {id_argument(bead)} && bd export -o {export}"
                yield _new(task, Need.BLOCKING, f"waits until {one_line(bead)} is closed in Beads", command)
        elif status is None:
            for task in map(find, waiting):
                missing = [each for each in task.blocked_by if each not in statuses]
                kept = " ".join(
                    f"--blocked-by {id_value(each)}" for each in task.blocked_by if each in statuses
                )
                command = f"lanes task edit {kept or '--clear blocked_by'} {id_argument(task.id)}"
                yield _new(task, Need.BLOCKING, f"waits for {listed(missing)}, not on the board", command)


def _waiting(task_id: str, dependents: dict[str, list[str]], seen: set[str]) -> tuple[str, ...]:
    """The tasks that wait for this one, directly or not, and are not in `seen`. It adds them to that."""
    reached = [task_id]
    for name in reached:
        new = [each for each in dependents.get(name, ()) if each not in seen]
        seen.update(new)
        reached += new
    return tuple(reached[1:])


def _queue_command(task: Task) -> str:
    return f"lanes task edit --status todo {id_argument(task.id)}"


def _new(task: Task, need: Need, reason: str, command: str) -> ReviewItem:
    return ReviewItem(
        task_id=task.id,
        title=task.label,
        body=task.body,
        status=task.status,
        kind=task.kind,
        need=need,
        reason=reason,
        command=command,
    )
