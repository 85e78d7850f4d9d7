"""What `accept`, `continue` and `revert` share: each queues a task, and waits until a run has done it."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from lanes.actions.status import is_running, live_run, rerun_hint_of
from lanes.board.run_commands import writes_back
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.model.attempts import Stage
from lanes.model.errors import LanesError
from lanes.model.events import Listener, RunFinished, StopReason
from lanes.model.hints import UNKNOWN_RUN, Hint, id_argument
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import OPEN, Status, Task
from lanes.model.text import listed, one_line
from lanes.report.follow import POLL_INTERVAL
from lanes.run.command_line import command_line
from lanes.run.run import run_board
from lanes.run.startup.lock import RunIsLive
from lanes.run.startup.repository import find_target
from lanes.run.startup.saved_flags import INHERITED, settings_of_run
from lanes.settings.resolve import load_settings

# A request carries its own model and timeout, and a live run is past the check that `allow_red` lifts.
_FIT_ANY_RUN = ("model", "timeout", "allow_red")


def run_or_wait(
    board: Board, task_ids: Collection[str], settings: Settings, listeners: Sequence[Listener]
) -> RunFinished | None:
    """Waits while a live run has the tasks, and starts a run for any that are left. None if none was."""
    while queued := tuple(task_id for task_id in task_ids if _is_queued(board, task_id)):
        if not is_running(board.layout):
            write_back = settings.commit_ticks or writes_back(board, queued)
            selection = Selection(ids=queued, inherits_settings=True, write_back=write_back)
            with suppress(RunIsLive):  # Another command was quicker, and its run may take these too.
                return run_board(board.layout, settings, selection, listeners)
        time.sleep(POLL_INTERVAL)
    return None


def _is_queued(board: Board, task_id: str) -> bool:
    task = board.task(task_id)
    return task.status in OPEN and not task.reason and board.progress(task_id).stage is not Stage.REVIEW


def require_fitting_run(board: Board, settings: Settings, flags: Collection[str] = ()) -> None:
    """A live run does the work under its own settings, so those must be what the person asks for."""
    if not (live := live_run(board.layout)):
        return
    if live.target != (target := find_target(Git(board.layout.checkout), settings.target)):
        raise LanesError(
            f"A run is landing on {live.target}, not on {target}. Repeat this after `lanes stop --wait`."
        )
    own = settings_of_run(board, live.run_id, {})
    if differing := [
        f"--{key.replace('_', '-')}"
        for key in flags
        if key not in _FIT_ANY_RUN and not (key in INHERITED and getattr(own, key) == getattr(settings, key))
    ]:
        raise LanesError(
            f"A run is going on, and would do this under its own settings. Leave out {listed(differing)}, "
            "or repeat this after `lanes stop --wait`."
        )


def require_idle(board: Board, task: Task) -> None:
    """Refuses a task that has a job under way, or that still waits for a blocker."""
    name, progress = one_line(task.id), board.progress(task.id)
    is_moving = task.status is Status.IN_PROGRESS and _is_queued(board, task.id)
    if is_running(board.layout) and (is_moving or progress.assignment):
        raise LanesError(
            f"The run is working on {name}. To have its agent told something: "
            f"lanes task retry --note TEXT {id_argument(task.id)}"
        )
    if progress.assignment:
        attempt = board.attempt(progress.assignment.attempt_id)
        hint = rerun_hint_of(board.layout, attempt.run_id) if attempt else UNKNOWN_RUN
        raise LanesError(hint.after(f"{name} was being worked on when its run died. Recover that first:"))
    if task.status is not Status.DONE and (unmet := unmet_blockers(board, task)):
        raise LanesError(f"{name} waits for {listed(unmet)}. Get that done first.")


def unmet_blockers(board: Board, task: Task) -> list[str]:
    found = {name: board.get(name) for name in task.blocked_by}
    return [
        name
        for name, each in found.items()
        if not (each and (each.status is Status.DONE or is_proposed(each)))
    ]


def exit_code(task: Task, finished: RunFinished | None) -> int:
    """Only a task that is done or in review is a success, even if its run ended well."""
    if task.status is Status.DONE:
        return 0
    if finished and (finished.exit_code or task.id in finished.in_review):
        return finished.exit_code
    return 0 if is_proposed(task) and not finished else StopReason.STUCK.exit_code


def is_proposed(task: Task) -> bool:
    return task.status is Status.IN_PROGRESS and task.pull_request is not None


def repeat_hint(layout: Layout, command: str, flags: Mapping[str, object], *arguments: str) -> Hint:
    """The same command with the same flags. It finds the inherited ones again by itself."""
    settings = load_settings(layout, flags, {})
    given = {key: getattr(settings, key) for key in Settings.__struct_fields__ if key in flags}
    last = ("--", *arguments) if arguments[0].startswith("-") else arguments
    return command_line(layout, settings, [command], given, last)
