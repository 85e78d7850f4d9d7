"""Brings the board up to date with the base and the forge. It starts no agent, and moves no branch."""

import os
import time
from collections.abc import Mapping
from contextlib import closing

from msgspec import Struct
from msgspec.structs import replace

from lanes.actions.status import is_running
from lanes.board.access import board_to_change
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.remote import default_base
from lanes.landing.proposals import read_proposals
from lanes.model.events import Event, HookFinished, RunFinished, StopReason, TaskChanged
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.process.cancel import Cancel
from lanes.process.files import private_dir
from lanes.run.listeners.hooks import Hooks
from lanes.run.listeners.reverts import finish_reverts
from lanes.run.reconcile import landed, lost
from lanes.run.reconcile.branch import Branch
from lanes.run.startup.repository import find_target
from lanes.run.startup.saved_flags import inherited_settings
from lanes.run.startup.startup import Startup
from lanes.run.team.sync import Syncer
from lanes.schedule.messages import Sync

_MOST_ROUNDS = 100  # Each merge is followed by another look.


class SyncResult(Struct, frozen=True, kw_only=True):
    base: str
    changed: tuple[Task, ...]  # in their status, their reason or their pull request
    in_review: tuple[Task, ...]
    notes: tuple[str, ...]
    trouble: str | None  # why it could not do everything


def sync(layout: Layout, flags: Mapping[str, object]) -> SyncResult:
    with board_to_change(layout) as board:
        settings, notes = _settings(board, flags), list[str]()
        before = {task.id: task for task in board.tasks(long_answers=False)}
        revision, was_running = board.revision, is_running(layout)
        with closing(Startup(layout, settings, Selection())) as startup:
            team = startup.team
            team.require_forge()
            team.reach(Cancel())
            syncer = Syncer(team, startup.builder, notes.append)
            for _ in range(_MOST_ROUNDS):
                if not (synced := syncer.exchange(Sync(poll=True))).poll_again:
                    break
            if not was_running:
                notes += _reconcile(board, startup)
        edited = (task for task, _ in board.entries(since=revision))
        changed = tuple(task for task in edited if _state(task) != _state(before.get(task.id)))
        if not was_running:  # A run hears of these changes, and calls the hooks itself.
            notes += _call_hooks(layout, settings, changed, before)
        with_proposal = map(board.task, read_proposals(board))
        return SyncResult(
            base=str(team.base),
            changed=changed,
            in_review=tuple(task for task in with_proposal if task.status is Status.IN_PROGRESS),
            notes=tuple(notes),
            trouble=synced.trouble,
        )


def _settings(board: Board, flags: Mapping[str, object]) -> Settings:
    """The settings of the last run that had an attempt, adapted to a sync."""
    proposals, git = read_proposals(board), Git(board.layout.checkout)
    settings = inherited_settings(board, next(reversed(proposals), ""), flags)
    target = find_target(git, settings.target)
    base = settings.base or str(default_base(git, target))
    land = "pr" if proposals or settings.auto_merge else settings.land
    # A sync pushes no target. With `push`, what the target's own base has counts as done.
    return replace(settings, base=base, land=land, push=land == "target" and base.endswith(f"/{target}"))


def _reconcile(board: Board, startup: Startup) -> list[str]:
    tip = startup.team.newest(startup.find_tip())
    branch = Branch(board, startup.git, startup.builder.objects, startup.target, tip)
    with board.transaction():
        notes = lost.recheck_done(branch) + landed.record(branch, landed.find_unrecorded(branch))
        finish_reverts(board)
    return notes


def _state(task: Task | None) -> object:
    return task and (task.status, task.reason, task.pull_request)


def _call_hooks(
    layout: Layout, settings: Settings, changed: tuple[Task, ...], before: dict[str, Task]
) -> list[str]:
    of_tasks = {name: commands for name, commands in settings.hooks.items() if name in ("ON_LAND", "ON_PARK")}
    if not (of_tasks and changed):
        return []
    folder, events, now = layout.state / "sync", list[Event](), time.time()
    private_dir(folder / "logs")
    hooks = Hooks(replace(settings, hooks=of_tasks), layout, folder, os.environ, events.append)
    for task in changed:
        previous = before[task.id].status if task.id in before else None
        hooks.handle(
            TaskChanged(
                at=now,
                task_id=task.id,
                title=task.label,
                status=task.status,
                previous=previous,
                reason=task.reason,
                commit=task.commit,
                done_how=task.done_how,
            )
        )
    hooks.finish(RunFinished(at=now, stop_reason=StopReason.DRAINED, exit_code=0), Cancel())
    failed = (each for each in events if isinstance(each, HookFinished) and not each.ok)
    return [f"An {each.hook} hook {each.detail} ({each.log})." for each in failed]
