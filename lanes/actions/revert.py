"""Lands the inverse of a landed task, as a task that needs no agent, and then cancels the original."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lanes.actions.single_task import exit_code, repeat_hint, require_fitting_run, run_or_wait
from lanes.board import edits, graph, naming
from lanes.board.access import board_to_change
from lanes.board.selection import Selection
from lanes.board.splitting import parts_of
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.identity import find_identity
from lanes.git.objects import Objects
from lanes.landing.contribution import Contribution, contribution
from lanes.landing.reverted_ticks import TICKS_FROM, with_ticks_of
from lanes.model.attempts import ATTEMPT_REFS, ManualRequest, Progress, Stage, Work
from lanes.model.errors import LanesError
from lanes.model.events import Listener
from lanes.model.hints import UNKNOWN_RUN, Hint, id_argument
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import OPEN, DoneHow, Status, Task
from lanes.model.text import listed, one_line, safe_name
from lanes.run.listeners.reverts import finish_reverts, pending_reverts, set_pending_reverts
from lanes.run.rerun import rerun_hint
from lanes.run.startup.repository import find_target, find_tip
from lanes.run.startup.saved_flags import inherited_settings, standing_settings
from lanes.run.team.team import Team


class RevertRequest(NamedTuple):
    task: Task  # The revert, which is now queued.
    dependents: tuple[Task, ...]
    settings: Settings
    run_hint: Hint  # Lets an agent do the revert, once it has been retried.
    revert_hint: Hint  # Asks for the same revert again.


class RevertResult(Struct, frozen=True, kw_only=True):
    task: Task  # The revert. It is done if the inverse landed, and parked if it conflicts or fails a gate.
    dependents: tuple[Task, ...]  # The tasks that depend on the reverted one, directly or not.
    exit_code: int
    detail: str  # Why the run ended early, if it did.


def request_revert(layout: Layout, task_id: str, flags: Mapping[str, object]) -> RevertRequest:
    with board_to_change(layout) as board:
        original = board.task(task_id)
        # A red target is the usual reason for a revert.
        settings = replace(inherited_settings(board, task_id, flags), allow_red=True, lanes=1, ray=None)
        if original.done_how is DoneHow.LANDED and "target" not in flags:
            settings = replace(settings, target=original.branch)
        target = find_target(Git(layout.checkout), settings.target)
        require_fitting_run(board, settings)
        task = _file_revert(board, task_id, target, settings)
        return RevertRequest(
            task=task,
            dependents=tuple(graph.dependents(board.tasks(), task_id)),
            settings=settings,
            run_hint=_run_hint(board, task.id, target, settings),
            revert_hint=repeat_hint(layout, "revert", flags, task_id),
        )


def land_revert(layout: Layout, request: RevertRequest, listeners: Sequence[Listener] = ()) -> RevertResult:
    """A run that is going on lands the revert, and this waits for it. Otherwise this runs that one task."""
    task_id = request.task.id
    with board_to_change(layout) as board:
        finished = run_or_wait(board, [task_id], request.settings, listeners)
        finish_reverts(board)
        task = board.task(task_id)
    return RevertResult(
        task=task,
        dependents=request.dependents,
        exit_code=exit_code(task, finished),
        detail=finished.detail if finished else "",
    )


def _run_hint(board: Board, task_id: str, target: str, settings: Settings) -> Hint:
    standing, selection = standing_settings(board.layout), Selection(ids=(task_id,))
    hint = rerun_hint(
        board, settings, standing, target=target, selection=selection, task_ids=frozenset(selection.ids)
    )
    return hint or UNKNOWN_RUN


def _file_revert(board: Board, task_id: str, target: str, settings: Settings) -> Task:
    """If an earlier revert of the same commit has not landed, that one is queued again."""
    git, original = Git(board.layout.checkout), board.task(task_id)
    if not original.commit and (parts := [each.id for each in parts_of(board, original) if each.commit]):
        raise LanesError(
            f"{one_line(task_id)} was split. Revert its parts, the last first: {listed(parts, 100)}"
        )
    _require_commit(original)
    with closing(Objects(board.layout.git_dir)) as objects:
        change = _change_on(target, settings, board, objects, original)
        work, ticks_from = _inverse(board, objects, original, change, settings)
    with board.transaction():
        pending = pending_reverts(board)
        wanted = _revert_task(board, original, change, ticks_from)
        same = (task for task in pending if task.reverts == original.id)
        earlier = next((task for task in same if task.reverted_commit == original.commit), None)
        if earlier and earlier.status in OPEN:
            if board.progress(earlier.id).stage is Stage.AGENT:
                lead = (
                    f"{one_line(earlier.id)} was given to an agent. To try without one, repeat this after: "
                    f"lanes task cancel {id_argument(earlier.id)}\nTo start the agent:"
                )
                raise LanesError(_run_hint(board, earlier.id, target, settings).after(lead))
            return edits.edit(board, earlier.id, reason=None)
        if earlier:
            task = edits.edit(board, earlier.id, status=Status.TODO)
        else:
            task = edits.create(board, wanted)
            set_pending_reverts(board, [*pending, task])
        git("update-ref", ATTEMPT_REFS + work.attempt_id, work.commit)
        board.set_progress(task.id, Progress(stage=Stage.GATES, work=work, manual_request=ManualRequest()))
    return task


def _require_commit(task: Task) -> None:
    name = one_line(task.id)
    if task.status is not Status.DONE:
        state = task.reason if task.status is Status.CANCELLED and task.reason else task.status
        advice = (
            ""
            if task.status is Status.CANCELLED
            else f" To drop it: lanes task cancel {id_argument(task.id)}"
        )
        raise LanesError(f"{name} is not done ({one_line(state)}), so there is nothing to revert.{advice}")
    if task.merges_commit:
        raise LanesError(
            f"{name} merged the team's commits, so a revert would undo them. Revert those singly."
        )
    if not task.commit:
        raise LanesError(f"{name} has no commit, so there is nothing to revert.")


def _change_on(target: str, settings: Settings, board: Board, objects: Objects, task: Task) -> Contribution:
    """The base counts too, since the revert's run brings the target up to date, or starts from the base."""
    git, name = Git(board.layout.checkout), one_line(task.id)
    base_tip = Team(board.layout, settings, target).base_tip
    for tip in filter(None, (find_tip(git, target, create=False), base_tip)):
        if change := contribution(board, git, objects, task, tip):
            return change
    where = f" It was made on {one_line(task.branch)}." if task.branch not in (None, target) else ""
    advice = "Pull, or give --target a branch that has it."
    if task.done_how is DoneHow.BRANCHED:
        advice += f" To reject its branch: lanes task cancel {id_argument(task.id)}"
    raise LanesError(
        f"{target} does not have {name}'s commit {one_line(task.commit or '', 13)}.{where} {advice}"
    )


def _inverse(
    board: Board, objects: Objects, original: Task, change: Contribution, settings: Settings
) -> tuple[Work, str | None]:
    """Makes a child of the change that has the earlier files. A lane rebases that, like any saved work.

    If the task's tick is left for the merge queue to take back, the commit before the change is returned too.
    """
    git, name, commit = Git(board.layout.checkout), one_line(original.id), change.after
    if not (before := objects.resolve(change.before)):
        raise LanesError(f"{name}'s commit is the first of its branch, so it cannot be reverted.")
    earlier, later = objects.tree_of(before), objects.tree_of(commit)
    tree = with_ticks_of(board, objects, earlier, later) if settings.land == "target" else earlier
    if tree == later:  # The ticks were all that it changed.
        tree = earlier
    paths = tuple(each.path for each in objects.changes(later, tree))
    if not paths:
        raise LanesError(f"{name}'s commit changed no file, so there is nothing to revert.")
    work = Work(
        attempt_id=f"revert-{safe_name(original.id)[:50].rstrip('.')}-{os.urandom(4).hex()}",
        base=commit,
        commit=objects.commit(tree, (commit,), f"Revert {commit}\n", find_identity(git).author),
        paths=paths,
        agent="lanes",
        response=f"Reverted commit {commit} of task {original.id}.",
    )
    return work, before if tree != earlier or settings.commit_ticks else None


def _revert_task(board: Board, original: Task, change: Contribution, ticks_from: str | None) -> Task:
    ticks = {TICKS_FROM: ticks_from} if ticks_from else {}
    return Task(
        id=naming.free_name(f"revert-{original.id[:60].rstrip()}", change.after, board.get),
        title=f'Revert "{one_line(original.label or original.id, 150)}"',
        body=f"Undo what `git diff {change.before} {change.after}` prints. Keep all later work working.",
        priority=0,
        locks=original.locks,
        allow_test_changes=True,
        extra={"reverts": original.id, "reverted_commit": original.commit, **ticks},
    )
