"""Sends a task's saved work, or a person's own, through the gates and the queue. No agent works on it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lanes.actions.saved_work import saved_work, work_at
from lanes.actions.single_task import exit_code, require_fitting_run, require_idle, run_or_wait
from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.model.attempts import WAIVABLE, Gate, ManualRequest, Progress, Stage, Work
from lanes.model.errors import LanesError, UsageError
from lanes.model.events import Listener
from lanes.model.hints import id_argument, id_value
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import OPEN, DoneHow, Kind, Status, Task
from lanes.model.text import listed, one_line
from lanes.run.startup.repository import find_target, find_tip
from lanes.run.startup.saved_flags import inherited_settings
from lanes.run.team.team import Team


class AcceptRequest(NamedTuple):
    task: Task  # It is now queued.
    settings: Settings


class AcceptResult(Struct, frozen=True, kw_only=True):
    task: Task  # It is done if the work landed, and parked again if it conflicts or fails a gate.
    exit_code: int
    detail: str  # Why the run ended early, if it did.


def request_accept(
    layout: Layout,
    task_id: str,
    flags: Mapping[str, object],
    *,
    ref: str | None = None,
    waive: Sequence[str] = (),
) -> AcceptRequest:
    waived = tuple(dict.fromkeys(map(_waivable, waive)))
    with board_to_change(layout) as board:
        task, before = board.task(task_id), board.progress(task_id)
        settings = replace(inherited_settings(board, task_id, flags), lanes=1, ray=None)
        require_fitting_run(board, settings, flags)
        if edits.is_accepted(task, before) and not (task.reason or waived) and ref is None:
            return AcceptRequest(task, settings)  # An earlier command was cut short.
        _require_acceptable(board, task, before)
        work = _work(board, task, settings, ref)
        if ref is None and before.failure and before.failure.gate is Gate.JUDGE and Gate.JUDGE not in waived:
            raise LanesError(
                f"The judge has refused exactly this work, and is not paid to see it again. "
                f"To overrule it: lanes accept --waive judge {id_argument(task_id)}"
            )
        is_unchanged = task.kind is Kind.CHANGE and not (work.paths or work.merges)
        progress = Progress(
            stage=Stage.GATES,
            # A task that was only held keeps the waivers under which it was accepted.
            work=replace(work, waived=waived or (work.waived if task.status is not Status.PARKED else ())),
            broke=before.broke,
            lane=before.lane,
            session=before.session,
            feedback=before.feedback,
            exchanges=before.exchanges,
            done_unchanged=before.done_unchanged or DoneHow.MARKED if is_unchanged else None,
            manual_request=ManualRequest(),
        )
        with board.transaction():
            if (board.task(task_id), board.progress(task_id)) != (task, before):
                raise LanesError(f"{one_line(task_id)} has just been changed. Look at it again: lanes review")
            task = edits.queue_with(board, task, progress)
    return AcceptRequest(task, settings)


def land_accepted(layout: Layout, request: AcceptRequest, listeners: Sequence[Listener] = ()) -> AcceptResult:
    with board_to_change(layout) as board:
        finished = run_or_wait(board, [request.task.id], request.settings, listeners)
        task = board.task(request.task.id)
    return AcceptResult(
        task=task, exit_code=exit_code(task, finished), detail=finished.detail if finished else ""
    )


def start_of(board: Board, settings: Settings) -> str:
    """The commit that a person's work is measured against."""
    git = Git(board.layout.checkout)
    target = find_target(git, settings.target)
    base_tip = Team(board.layout, settings, target).base_tip
    tip = find_tip(git, target, create=False, start=base_tip or "HEAD")
    return base_tip if base_tip and git.contains(base_tip, tip) else tip


def _waivable(name: str) -> Gate:
    word = name.strip().lower().replace("_", "-")
    if word in WAIVABLE:
        return Gate(word)
    why = f"There is no gate {one_line(name)} to waive"
    if word in (Gate.CHECK, "checks", Gate.HELD_OUT):
        why = "The run's checks cannot be waived, since they keep the target green"
    raise UsageError(f"{why}. --waive takes: {', '.join(WAIVABLE)}.")


def _require_acceptable(board: Board, task: Task, progress: Progress) -> None:
    name = one_line(task.id)
    if task.status is Status.DONE:
        raise LanesError(f"{name} is done already.")
    if task.kind is Kind.CONTAINER:
        raise LanesError(
            f"{name} is a container, which has no work of its own. It is done when its blockers are."
        )
    if progress.stage is Stage.REVIEW and task.status is Status.IN_PROGRESS:
        raise LanesError(f"{name} is in review. Merge its pull request, and then: lanes sync")
    require_idle(board, task)
    if progress.unread_note and task.status in OPEN:
        raise LanesError(
            f"No agent has read your note to {name} yet. To land the work all the same, first: "
            f"lanes task edit --clear note {id_argument(task.id)}"
        )


def _work(board: Board, task: Task, settings: Settings, ref: str | None) -> Work:
    """The work to accept: that at `ref`, or else the saved change, the saved response, or no change."""
    git, name, progress = Git(board.layout.checkout), one_line(task.id), board.progress(task.id)
    if ref is not None:
        if task.kind is not Kind.CHANGE:
            raise UsageError(
                f"The result of {name} is a response, and not a commit. "
                f"To give your own: lanes task mark done --id {id_value(task.id)} --response TEXT"
            )
        return work_at(git, ref, start_of(board, settings), task, progress.work)
    work, failure = saved_work(board, git, task), progress.failure
    if work and (work.paths or work.merges) and not progress.was_found_done:
        if work.left_out or (failure and failure.gate is Gate.FILES):
            raise LanesError(
                f"The saved work of {name} lacks files that could not be committed: "
                f"{listed(work.left_out) or (failure and failure.summary)}. Give your own with --from REF."
            )
        return work
    has_stopped = failure and failure.gate in (Gate.QUESTION, Gate.GAVE_UP, Gate.AGENT)
    if work and task.kind is Kind.RESPONSE and work.response and not has_stopped:
        return work
    if work and (
        progress.done_unchanged or (failure and failure.gate in (Gate.ALREADY_DONE, Gate.NO_CHANGE))
    ):
        # The attempt keeps its own outcome, since nothing of it lands.
        return work.emptied(f"{work.attempt_id.removesuffix('-confirmed')}-confirmed")
    way = "task edit --status todo" if task.status is Status.BACKLOG else "task retry"
    raise LanesError(
        f"{name} has no saved work to accept. Give your own with --from REF, "
        f"or have an agent do it: lanes {way} {id_argument(task.id)}"
    )
