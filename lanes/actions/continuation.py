"""Takes up an attempt's conversation again: in its lane, on its files, and through the usual gates."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from lanes.actions.saved_work import work_of_attempt
from lanes.actions.single_task import exit_code, repeat_hint, require_fitting_run, require_idle, run_or_wait
from lanes.actions.status import is_running, live_run
from lanes.agents import catalog
from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.lane.site import worker_name, worktrees_folder
from lanes.model.agents import Session
from lanes.model.attempts import Attempt, ManualRequest, Progress, Purpose, Stage
from lanes.model.errors import LanesError, UsageError
from lanes.model.events import Listener
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Status, Task
from lanes.model.text import one_line
from lanes.process.files import LockFile
from lanes.report.records.lookup import find_attempt
from lanes.run.startup.saved_flags import inherited_settings

_LONGEST_CONVERSATION = 12 * 3600.0
_LONGEST_SUBJECT = 72


class Continuation(NamedTuple):
    task: Task  # the attempt's own, or a new one if that is done
    progress: Progress
    settings: Settings


class Continued(NamedTuple):
    task: Task
    exit_code: int
    response: str | None  # What the agent said, if it got to answer.


def prepare(
    layout: Layout, any_id: str, message: str, flags: Mapping[str, object], terminal: str | None
) -> Continuation:
    """Changes nothing. The result's progress has no session if the conversation cannot be resumed."""
    with board_to_change(layout) as board:
        continuation = _continuation(board, any_id, message, flags, terminal)
        require_fitting_run(board, continuation.settings, flags)
    if terminal and (live := live_run(layout)) and live.executor != "local":
        raise LanesError("The run that is going on has its lanes on other machines. Give a prompt, or wait.")
    service, agents = continuation.settings.service, continuation.settings.agents
    if terminal and catalog.resolve(service, agents, layout.checkout).protocol:
        hint = repeat_hint(layout, "continue", flags, any_id, "TEXT")
        raise UsageError(hint.after(f"{service} runs through ACP, with no interface to open. Give a prompt:"))
    if not (message or terminal):
        hint = repeat_hint(layout, "continue", flags, any_id, "TEXT")
        raise UsageError(hint.after("There is no terminal to talk on. Give a prompt:"))
    return continuation


def carry_out(layout: Layout, continuation: Continuation, listeners: Sequence[Listener]) -> Continued:
    task, progress, settings = continuation
    with board_to_change(layout) as board:
        earlier = board.attempts(task.id, last=1, long_answers=False)
        with _lending_terminal(board, task.id, progress), _queued(board, task, progress):
            finished = run_or_wait(board, [task.id], settings, listeners)
        task, attempts = board.task(task.id), board.attempts(task.id, last=1)
    has_run = not finished or finished.exit_code in (0, 2)
    is_new = attempts and (
        progress.stage is not Stage.AGENT or attempts[0].id not in (each.id for each in earlier)
    )
    report = attempts[0].report if has_run and is_new else None
    return Continued(task, exit_code(task, finished), report.response if report else None)


def _continuation(
    board: Board, any_id: str, message: str, flags: Mapping[str, object], terminal: str | None
) -> Continuation:
    attempt = find_attempt(board, any_id)
    if message and (begun := _unfinished_follow_up(board, _origin(board, attempt), message)):
        require_idle(board, begun)
        settings = _settings(board, begun, attempt, flags, interactive=False)
        return Continuation(begun, board.progress(begun.id), settings)
    latest = find_attempt(board, attempt.session_id) if attempt.session_id else attempt
    if latest.agent != attempt.agent or _origin(board, latest) != _origin(board, attempt):
        latest = attempt  # A custom agent may give all of its sessions one ID.
    if board.task(attempt.task_id).status is Status.DONE:
        attempt = latest  # The newest attempt may be that of a follow-up that was parked.
    task = board.task(attempt.task_id)
    require_idle(board, task)
    settings = _settings(board, task, attempt, flags, interactive=terminal is not None)
    done = task.status is Status.DONE
    earlier = board.progress(task.id)
    # A merge, a pull request's branch and a fix by hand hold work that no attempt has.
    is_by_hand = earlier.work and earlier.work.is_by_hand
    shared = earlier.work if task.pull_request or task.merges_commit or is_by_hand else None
    progress = Progress(
        purpose=Purpose.CONTINUE,
        work=None if done else shared or work_of_attempt(Git(board.layout.checkout), attempt),
        feedback=earlier.feedback,
        failure=None if done else earlier.failure if is_by_hand else attempt.failure,
        lane=attempt.lane,
        session=_resumable(board, settings, latest, attempt.lane),
        exchanges=earlier.exchanges,
        manual_request=ManualRequest(
            message=message,
            may_only_answer=done,
            agent=settings.service,
            model=_model(board, settings, attempt, flags),
            timeout=settings.timeout if terminal or "timeout" in flags else None,
            terminal=terminal,
        ),
    )
    return Continuation(_follow_up(board, task, attempt, message) if done else task, progress, settings)


def _unfinished_follow_up(board: Board, origin: str, message: str) -> Task | None:
    """The follow-up that an earlier command with this message began, so that a repeat finishes it."""
    for task in board.tasks(status=Status.IN_PROGRESS):
        request = board.progress(task.id).manual_request
        if task.continues == origin and request and request.message == message:
            return task
    return None


@contextmanager
def _queued(board: Board, task: Task, progress: Progress) -> Iterator[None]:
    """Queues the task. If no agent starts, that is undone, so that no later run pays for it unasked."""
    with board.transaction():
        before, earlier = board.get(task.id), board.progress(task.id)
        attempts = len(board.attempts(task.id))
        if before:
            require_idle(board, before)
            edits.queue_with(board, before, progress)
        else:
            edits.create(board, task)
            board.set_progress(task.id, progress)
    try:
        yield
    finally:
        with board.transaction():
            if len(board.attempts(task.id)) == attempts and board.task(task.id).status is not Status.DONE:
                board.put(before or replace(task, status=Status.CANCELLED, reason="it never started"))
                board.set_progress(task.id, earlier)


@contextmanager
def _lending_terminal(board: Board, task_id: str, progress: Progress) -> Iterator[None]:
    """Holds the terminal's lock, since a live run's agent may use it only while this command waits."""
    if not (terminal := progress.manual_request and progress.manual_request.terminal):
        yield
        return
    with LockFile(board.layout.terminal_lock(terminal)):
        try:
            yield
        finally:
            left = board.progress(task_id)
            if left.assignment and left.stage is Stage.AGENT and is_running(board.layout):
                edits.edit(board, task_id, status=Status.PARKED, reason="its conversation was interrupted")


def _model(board: Board, settings: Settings, attempt: Attempt, flags: Mapping[str, object]) -> str | None:
    if "model" in flags:
        spec = catalog.resolve(settings.service, settings.agents, board.layout.checkout)
        return catalog.model_for(spec, settings.model[-1].removeprefix(f"{settings.service}="))
    return attempt.model if settings.service == attempt.agent else None


def _settings(
    board: Board, task: Task, attempt: Attempt, flags: Mapping[str, object], *, interactive: bool
) -> Settings:
    settings = inherited_settings(board, task.id, flags)
    if interactive and "timeout" not in flags:
        settings = replace(settings, timeout=max(settings.timeout, _LONGEST_CONVERSATION))
    # The run must have the attempt's own lane. Those before it cost nothing, since workers start on demand.
    return replace(settings, service=task.agent or attempt.agent, escalate=(), lanes=attempt.lane, ray=None)


def _resumable(board: Board, settings: Settings, attempt: Attempt, lane: int) -> Session | None:
    spec = catalog.resolve(settings.service, settings.agents, board.layout.checkout)
    session = attempt.report.session if attempt.report else None
    directory = worktrees_folder(board.layout) / worker_name(lane)
    return session if session and catalog.can_resume(spec, session, directory) else None


def _origin(board: Board, attempt: Attempt) -> str:
    """The ID of the first task, in a chain of follow-ups."""
    return board.task(attempt.task_id).continues or attempt.task_id


def _follow_up(board: Board, done: Task, attempt: Attempt, message: str) -> Task:
    """A done task keeps its one commit. More work on it is a task of its own, behind the same gates."""
    origin = _origin(board, attempt)
    number = next(number for number in count(2) if not board.get(f"{origin[:60]}-{number}"))
    # The message is a part of a conversation, such as "yes, do that", and would make a poor subject.
    ending = " (follow-up)" if number == 2 else f" (follow-up {number - 1})"
    first, asked = board.get(origin) or done, message and f"## What the user asks for now\n\n{message}"
    return Task(
        id=f"{origin[:60]}-{number}",
        title=one_line(first.label or first.id, _LONGEST_SUBJECT - len(ending)) + ending,
        body="\n\n".join(
            filter(None, (f"This follows up task {done.id}, which is done: {done.label}", done.body, asked))
        ),
        blocked_by=(*(done.blocked_by if done.continues else ()), done.id),
        checks=done.checks if done.kind is Kind.CHANGE else (),
        scope=done.scope,
        locks=done.locks,
        agent=done.agent,
        kind=done.kind,
        tags=done.tags,
        allow_test_changes=done.allow_test_changes,
        extra={"continues": origin},
    )
