"""`lanes continue` and `lanes revert`: go back to a task that has been worked on."""

import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import click
from msgspec.structs import replace

from lanes.actions import continuation as rework
from lanes.actions import revert
from lanes.board import graph
from lanes.board.access import board_to_change
from lanes.board.formats.reading import read_text
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.cli.flags import pop_flags, some_settings_options
from lanes.cli.output import json_option, warn
from lanes.cli.task_display import every_field, print_record
from lanes.git.command import Git
from lanes.model.errors import LanesError, UsageError
from lanes.model.events import AgentChanged, Event, Listener, RunFinished, StopReason
from lanes.model.settings import Settings
from lanes.model.tasks import OPEN, DoneHow, Status, Task
from lanes.model.text import listed, one_line, printable
from lanes.process.files import is_locked
from lanes.report.follow import POLL_INTERVAL
from lanes.report.records import runs
from lanes.report.terminal.view import open_view
from lanes.report.wording import typed
from lanes.run.listeners.reverts import settle_reverts
from lanes.run.run import run_board
from lanes.run.startup.repository import find_target
from lanes.run.startup.saved_flags import inherited_settings

_OF_THE_GATES = ("env", "check", "protect", "setup", "target", "land", "commit_hooks")
_OF_THE_AGENT = ("model", "subagent_args", "timeout", "max_turns", "max_attempt_cost", "allow_red")
_MOST_NAMED = 50


@click.command()
@click.argument("any_id", metavar="ID")
@click.argument("words", metavar="[PROMPT]", nargs=-1)
@click.option("-p", "--prompt", metavar="TEXT", help="The same as PROMPT; - is standard input.")
@some_settings_options(*_OF_THE_AGENT, *_OF_THE_GATES)
@json_option
def continue_command(
    any_id: str, words: tuple[str, ...], prompt: str | None, as_json: bool, **options: Any
) -> int:
    """Resume an agent's conversation, in its worktree, and land the result if it passes the gates.

    ID is a session's, an attempt's, or a task's for its newest. Without a PROMPT, the agent's own interface
    opens. The gates are those of the task's last run, unless a flag says otherwise.
    """
    message = _message(words, prompt)
    out = sys.stderr if as_json else sys.stdout
    with board_to_change() as board:
        terminal = os.ttyname(sys.stdin.fileno()) if not message and sys.stdin.isatty() else None
        planned = rework.plan(board, any_id, message, pop_flags(options), terminal)
        if not (message or terminal):
            raise UsageError(
                f'There is no terminal to talk on. Give a prompt: lanes continue {typed(any_id)} "TEXT"'
            )
        if not planned.progress.session:
            warn(
                f"{planned.settings.service} has no conversation that it can resume here. "
                "It starts a new one, with the task and the files."
            )
        with open_view(out, live=not terminal) as view:
            finished = rework.carry_out(board, planned, [view])
        task = board.task(planned.task.id)
        (attempt,) = board.attempts(task.id, last=1) or (None,)
    if as_json:
        print_record(every_field(task))
    elif message and finished.exit_code in (0, 2) and attempt and attempt.report and attempt.report.response:
        _tell(out, f"\n{attempt.agent} said:\n{attempt.report.response.rstrip()}")
    return _exit_code(task, finished)


def _message(words: tuple[str, ...], prompt: str | None) -> str:
    if words and prompt is not None:
        raise UsageError("Give PROMPT or --prompt, not both.")
    text = " ".join(words) if words else prompt
    if text == "-":
        text = read_text(Path(text))
    if text is not None and not text.strip():
        raise UsageError("The prompt is empty. Leave it out to talk to the agent yourself.")
    return (text or "").encode(errors="replace").decode()


@click.command()
@click.argument("task_id", metavar="ID")
@some_settings_options(*_OF_THE_GATES)
@json_option
def revert_command(task_id: str, as_json: bool, **options: Any) -> int:
    """Land the inverse of a task through the checks and the queue, and cancel that task.

    No agent runs: if the inverse conflicts or fails a check, it is parked and this exits 2. The gates are
    those of the task's last run, unless a flag says otherwise. A run that is going on lands it under its own.
    """
    out, flags = sys.stderr if as_json else sys.stdout, pop_flags(options)
    tell = partial(_tell, out)
    with board_to_change() as board:
        original = board.task(task_id)
        # A red target is the usual reason for a revert.
        settings = replace(inherited_settings(board, task_id, flags), allow_red=True, lanes=1, ray=None)
        if original.done_how is DoneHow.LANDED and "target" not in flags:
            settings = replace(settings, target=original.branch)
        target = find_target(Git(board.layout.checkout), settings.target)
        _require_same_target(board, target)
        task = revert.file_revert(board, task_id, target)
        dependents = graph.dependents(board.tasks(), task_id)
        for line in _about_dependents(task_id, dependents):
            tell(line)
        finished = _land(board, task.id, settings, out)
        settle_reverts(board)
        task = board.task(task.id)
    tell(_about_the_end(task_id, task))
    if as_json:
        affected = [{"id": each.id, "status": each.status} for each in dependents]
        print_record(every_field(task) | {"reverts": task_id, "dependents": affected})
    return _exit_code(task, finished)


def _require_same_target(board: Board, target: str) -> None:
    folder = runs.newest_folder(board.layout)
    status = runs.read_status(board.layout, folder) if folder else None
    if status and status.state == "running" and status.target != target:
        raise LanesError(
            f"A run is landing on {status.target}, not on {target}. Revert after `lanes stop --wait`."
        )


def _land(board: Board, task_id: str, settings: Settings, out: TextIO) -> RunFinished | None:
    """None if a run that was going on saw to it."""

    def is_queued() -> bool:
        task = board.task(task_id)
        return task.status in OPEN and not task.reason

    if is_locked(board.layout.run_lock):
        _tell(out, f"Queued {one_line(task_id)} for the run that is going on. Ctrl-C only ends this wait.")
        while is_queued() and is_locked(board.layout.run_lock):
            time.sleep(POLL_INTERVAL)
    if not is_queued():
        return None
    with open_view(out) as view:
        finished = run_board(board.layout, settings, Selection(ids=(task_id,)), [_StepsOnly(view)])
    if finished.detail:
        _tell(out, finished.detail)
    return finished


class _StepsOnly:
    """A revert has no use for agents, and the run's summary would speak of one."""

    def __init__(self, view: Listener) -> None:
        self._view = view

    def handle(self, event: Event) -> None:
        if not isinstance(event, AgentChanged | RunFinished):
            self._view.handle(event)

    def flush(self, now: float) -> float | None:
        return self._view.flush(now)


def _about_dependents(task_id: str, dependents: list[Task]) -> list[str]:
    name = one_line(task_id)
    done = [task.id for task in dependents if task.status is Status.DONE]
    undone = [task.id for task in dependents if task.status is not Status.DONE]
    lines = [f"Built on {name}, and staying as they are: {listed(done, _MOST_NAMED)}."] if done else []
    if undone:
        lines.append(f"Depending on {name}, and not done yet: {listed(undone, _MOST_NAMED)}.")
    return lines or [f"No task depends on {name}."]


def _about_the_end(task_id: str, inverse: Task) -> str:
    name, again = one_line(task_id), f"lanes task retry {typed(task_id)}"
    if inverse.done_how is DoneHow.BRANCHED:
        return f"The inverse of {name} is on the branch {inverse.branch}. {name} stays done."
    if inverse.status is Status.DONE:
        return f"Reverted {name} in {str(inverse.commit)[:8]}, and cancelled it. To have it redone: {again}"
    why = f"{name} was not reverted, and stays done: {inverse.reason or f'the revert is {inverse.status}'}"
    if inverse.status is Status.PARKED:
        return f"{why}\nTo have an agent do it: lanes task retry {typed(inverse.id)} && lanes run"
    return f"{why}\nTo try again: lanes revert {typed(task_id)}"


def _exit_code(task: Task, finished: RunFinished | None) -> int:
    if task.status is Status.DONE:
        return 0
    return (finished and finished.exit_code) or StopReason.STUCK.exit_code


def _tell(out: TextIO, text: str) -> None:
    click.echo(printable(text), file=out)
