"""Takes up an attempt's conversation again: in its lane, on its files, and through the usual gates."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from lanes.actions.single_task import exit_code, is_proposed, repeat_hint
from lanes.actions.status import rerun_hint_of
from lanes.agents import catalog
from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.git.command import Git, split_paths
from lanes.lane.site import worker_name, worktrees_folder
from lanes.model.agents import Session
from lanes.model.attempts import Attempt, ManualRequest, Progress, Purpose, Work
from lanes.model.errors import LanesError, UsageError
from lanes.model.events import Listener
from lanes.model.hints import UNKNOWN_RUN, id_argument
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Status, Task
from lanes.model.text import listed, one_line
from lanes.process.files import is_locked
from lanes.report.diffs import exists
from lanes.report.records.lookup import find_attempt
from lanes.run.run import run_board
from lanes.run.startup.saved_flags import inherited_settings

_LONGEST_CONVERSATION = 12 * 3600.0


class Continuation(NamedTuple):
    task: Task  # the attempt's own, or a new one if that is done
    progress: Progress
    settings: Settings
    terminal: str | None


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
    if not (message or terminal):
        hint = repeat_hint(layout, "continue", flags, any_id, "TEXT")
        raise UsageError(hint.after("There is no terminal to talk on. Give a prompt:"))
    return continuation


def carry_out(layout: Layout, continuation: Continuation, listeners: Sequence[Listener]) -> Continued:
    task, progress, settings, terminal = continuation
    with board_to_change(layout) as board:
        with _queued(board, task, progress):
            finished = run_board(layout, settings, Selection(ids=(task.id,)), listeners, terminal=terminal)
        task, attempts = board.task(task.id), board.attempts(task.id, last=1)
    report = attempts[0].report if attempts and finished.exit_code in (0, 2) else None
    return Continued(task, exit_code(task, finished), report.response if report else None)


def _continuation(
    board: Board, any_id: str, message: str, flags: Mapping[str, object], terminal: str | None
) -> Continuation:
    attempt = find_attempt(board, any_id)
    if message and (begun := _cut_short(board, _origin(board, attempt), message)):
        _require_idle(board, begun)
        settings = _settings(board, begun, attempt, flags, interactive=False)
        return Continuation(begun, board.progress(begun.id), settings, terminal)
    latest = find_attempt(board, attempt.session_id) if attempt.session_id else attempt
    if latest.agent != attempt.agent or _origin(board, latest) != _origin(board, attempt):
        latest = attempt  # A custom agent may give all of its sessions one ID.
    if board.task(attempt.task_id).status is Status.DONE:
        attempt = latest  # The newest attempt may be that of a follow-up that was parked.
    task = board.task(attempt.task_id)
    _require_idle(board, task)
    settings = _settings(board, task, attempt, flags, interactive=terminal is not None)
    done = task.status is Status.DONE
    earlier = board.progress(task.id)
    # A merge, and a pull request's branch, hold other people's work too.
    shared = earlier.work if task.pull_request or task.merges_commit else None
    progress = Progress(
        purpose=Purpose.CONTINUE,
        work=None if done else shared or _saved_work(Git(board.layout.checkout), attempt),
        feedback=earlier.feedback,
        failure=None if done else attempt.failure,
        lane=attempt.lane,
        session=_resumable(board, settings, latest, attempt.lane),
        manual_request=ManualRequest(message=message, may_only_answer=done),
    )
    return Continuation(
        _follow_up(board, task, attempt, message) if done else task, progress, settings, terminal
    )


def _cut_short(board: Board, origin: str, message: str) -> Task | None:
    """The follow-up that this very command began. A repeat finishes it, and does not have it done twice."""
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
            edits.edit(board, task.id, status=Status.TODO, reason=None)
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


def _require_idle(board: Board, task: Task) -> None:
    name = one_line(task.id)
    if is_locked(board.layout.run_lock):
        raise LanesError(
            "A run is using the lanes. Continue after `lanes stop --wait`, or give that run a hint: "
            f"lanes task retry --note TEXT {id_argument(task.id)}"
        )
    if assignment := board.progress(task.id).assignment:
        attempt = board.attempt(assignment.attempt_id)
        hint = rerun_hint_of(board.layout, attempt.run_id) if attempt else UNKNOWN_RUN
        raise LanesError(hint.after(f"{name} was being worked on when its run died. Recover that first:"))
    blockers = {blocker: board.get(blocker) for blocker in task.blocked_by if task.status is not Status.DONE}
    if unmet := [
        key
        for key, each in blockers.items()
        if not (each and (each.status is Status.DONE or is_proposed(each)))
    ]:
        raise LanesError(f"{name} waits for {listed(unmet)}. Get that done first.")


def _settings(
    board: Board, task: Task, attempt: Attempt, flags: Mapping[str, object], *, interactive: bool
) -> Settings:
    settings = inherited_settings(board, task.id, flags)
    agent = task.agent or attempt.agent
    if attempt.model and agent == attempt.agent and "model" not in flags:
        settings = replace(settings, model=(*settings.model, f"{agent}={attempt.model}"))
    elif "model" in flags:
        settings = replace(settings, model=(f"{agent}={settings.model[-1].removeprefix(f'{agent}=')}",))
    if interactive and "timeout" not in flags:
        settings = replace(settings, timeout=max(settings.timeout, _LONGEST_CONVERSATION))
    # The run must have the attempt's own lane. Those before it cost nothing, since workers start on demand.
    return replace(
        settings,
        service=agent,
        lanes=attempt.lane,
        ray=None,
        idle_timeout=None if interactive else settings.idle_timeout,
    )


def _resumable(board: Board, settings: Settings, attempt: Attempt, lane: int) -> Session | None:
    spec = catalog.resolve(settings.service, settings.agents, board.layout.checkout)
    session = attempt.report.session if attempt.report else None
    directory = worktrees_folder(board.layout) / worker_name(lane)
    return session if session and catalog.can_resume(spec, session, directory) else None


def _saved_work(git: Git, attempt: Attempt) -> Work | None:
    if not attempt.commit:
        return None
    if not exists(git, attempt.commit):
        raise LanesError(
            f"The files of attempt {attempt.id} are no longer in this repository. "
            f"To start afresh: lanes task retry {id_argument(attempt.task_id)}"
        )
    paths = split_paths(git.raw("diff-tree", "-r", "-z", "--name-only", attempt.base, attempt.commit))
    return Work(
        # Work that once landed needs a new ID, or recovery would find the old one and call the task done.
        attempt_id=f"{attempt.id}-again" if attempt.landed_commit else attempt.id,
        base=attempt.base,
        commit=attempt.commit,
        paths=tuple(path.encode(errors="replace").decode() for path in paths),
        agent=attempt.agent,
    )


def _origin(board: Board, attempt: Attempt) -> str:
    return board.task(attempt.task_id).continues or attempt.task_id


def _follow_up(board: Board, done: Task, attempt: Attempt, message: str) -> Task:
    """A done task keeps its one commit. More work on it is a task of its own, behind the same gates."""
    origin = _origin(board, attempt)
    names = (f"{origin[:60]}-{number}" for number in count(2))
    subject = one_line(message.strip().partition("\n")[0], 72)
    return Task(
        id=next(name for name in names if not board.get(name)),
        title=subject or f'Continue "{one_line((board.get(origin) or done).label, 150)}"',
        body=f"This follows up task {done.id}, which is done: {done.label}\n\n{done.body}".strip(),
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
