"""The Python interface. `import lanes` gives these names."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar, Unpack

import msgspec

from lanes.actions import control
from lanes.actions.accept import AcceptResult as AcceptResult
from lanes.actions.accept import land_accepted, request_accept
from lanes.actions.answer import answer
from lanes.actions.cancel import cancel
from lanes.actions.create import create
from lanes.actions.edit import edit
from lanes.actions.fields import LISTS, TaskFields
from lanes.actions.import_tasks import import_tasks
from lanes.actions.publish import PublishResult as PublishResult
from lanes.actions.publish import publish
from lanes.actions.retry import retry
from lanes.actions.revert import RevertResult as RevertResult
from lanes.actions.revert import land_revert, request_revert
from lanes.actions.review import review
from lanes.actions.run import resolve_run
from lanes.actions.status import read_status
from lanes.actions.sync import SyncResult as SyncResult
from lanes.actions.sync import sync
from lanes.board import store
from lanes.board.selection import Selection
from lanes.git.discover import find_layout
from lanes.model import events
from lanes.model.attempts import Attempt
from lanes.model.errors import LanesError
from lanes.model.events import Event, RunFinished
from lanes.model.events import StopReason as StopReason
from lanes.model.layout import Layout
from lanes.model.review import ReviewItem as ReviewItem
from lanes.model.tasks import Kind, Size, Status, Task
from lanes.report.follow import read_events
from lanes.report.records.long_answers import as_published
from lanes.report.records.overview import with_board_now
from lanes.report.records.run_list import RunSummary as RunSummary
from lanes.report.records.run_list import list_runs
from lanes.report.records.runs import find_folder
from lanes.report.records.status import RunStatus as RunStatus
from lanes.run.run import run_board

StrPath = str | os.PathLike[str]
T = TypeVar("T")


def open_board(path: StrPath = ".") -> "Board":
    """The board of the git repository that holds this folder."""
    folder = Path(path).resolve()
    if not folder.is_dir():
        raise LanesError(f"{folder} is not a folder.")
    return Board(find_layout(folder))


class Board:
    """It holds nothing open, so any thread may use it, also while a run is going on."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def add(
        self,
        title: str = "",
        *,
        id: str = "",
        body: str = "",
        status: Status = Status.TODO,
        blocked_by: Sequence[str] = (),
        checks: Sequence[str] = (),
        scope: Sequence[str] = (),
        locks: Sequence[str] = (),
        priority: int = 2,
        size: Size | None = None,
        agent: str | None = None,
        model: str | None = None,
        kind: Kind = Kind.CHANGE,
        tags: Sequence[str] = (),
        allow_test_changes: bool = False,
    ) -> Task:
        """As `lanes task create`. Without an `id`, one is made from the title."""
        fields = {name: value for name, value in locals().items() if name not in ("self", "id")}
        return create(self._layout, _checked("id", id, str), _require_no_blanks(fields)).task

    def import_file(self, path: StrPath) -> list[Task]:
        """As `lanes import`. Returns the file's tasks."""
        return import_tasks(self._layout, Path(path)).tasks

    def edit(self, task_id: str, **changes: Unpack[TaskFields]) -> Task:
        """As `lanes task edit`. A list replaces the old one, and an empty value clears a field."""
        return edit(self._layout, _checked("task_id", task_id, str), _require_no_blanks(changes))

    def retry(self, *task_ids: str, parked: bool = False, note: str | None = None) -> list[Task]:
        """As `lanes task retry`. `parked` adds every parked task."""
        return retry(
            self._layout,
            [_checked("task_ids", task_id, str) for task_id in task_ids],
            parked=_checked("parked", parked, bool),
            note=_checked("note", note, str | None),
        )

    def cancel(self, task_id: str, reason: str | None = None) -> Task:
        """As `lanes task cancel`."""
        task_id, reason = _checked("task_id", task_id, str), _checked("reason", reason, str | None)
        return cancel(self._layout, task_id, reason).task

    def review(self) -> list[ReviewItem]:
        """As `lanes review --json`."""
        return review(self._layout)

    def answer(self, task_id: str, text: str) -> Task:
        """As `lanes answer`."""
        return answer(self._layout, _checked("task_id", task_id, str), _checked("text", text, str)).task

    def accept(
        self, task_id: str, *, ref: str | None = None, waive: Sequence[str] = (), **settings: object
    ) -> AcceptResult:
        """As `lanes accept`, but it prints nothing. `ref` is its `--from`."""
        self._refuse_in_listener("An accept")
        task_id, ref = _checked("task_id", task_id, str), _checked("ref", ref, str | None)
        waive = _checked("waive", waive, list[str])
        return land_accepted(
            self._layout, request_accept(self._layout, task_id, _flags(settings), ref=ref, waive=waive)
        )

    def _refuse_in_listener(self, action: str) -> None:
        if (threading.get_ident(), self._layout.state) in _Relay.active:
            raise LanesError(
                f"{action} waits for the run, so `on_event` cannot call it. Call it from another thread."
            )

    def revert(self, task_id: str, **settings: object) -> RevertResult:
        """As `lanes revert`, but it prints nothing. `settings` win over those of the task's last run."""
        self._refuse_in_listener("A revert")
        request = request_revert(self._layout, _checked("task_id", task_id, str), _flags(settings))
        return land_revert(self._layout, request)

    def publish(self, *, target: str | None = None, base: str | None = None) -> PublishResult:
        """As `lanes publish`, but it prints nothing."""
        return publish(self._layout, _flags({"target": target, "base": base}))

    def sync(self, **settings: object) -> SyncResult:
        """As `lanes sync`, but it prints nothing, and trouble with the remote is in the result."""
        return sync(self._layout, _flags(settings))

    def task(self, task_id: str) -> Task:
        with store.Board(self._layout) as board:
            return board.task(_checked("task_id", task_id, str))

    def tasks(self, status: Status | None = None) -> list[Task]:
        """Oldest first."""
        with store.Board(self._layout) as board:
            return board.tasks(status=status)

    def attempts(self, task_id: str | None = None) -> list[Attempt]:
        """One task's, or all. Oldest first."""
        with store.Board(self._layout) as board:
            return board.attempts(None if task_id is None else self.task(task_id).id)

    def run(
        self,
        *,
        ids: Sequence[str] | None = None,
        on_event: Callable[[Event], object] | None = None,
        lanes: int | None = None,
        service: str | None = None,
        check: Sequence[str] | None = None,
        **settings: object,
    ) -> RunFinished:
        """As `lanes run`, but it prints nothing. `settings` are any other keys of `[run]` in lanes.toml.

        If `on_event` raises, the run stops as for `lanes stop`, and this raises that error.
        """
        if ids is not None and (not ids or isinstance(ids, str)):
            raise LanesError(
                "`ids` takes a list of one or more task IDs. Leave it out to run the whole board."
            )
        flags = _flags(settings | {"lanes": lanes, "service": service, "check": check})
        resolved, selection = resolve_run(self._layout, flags, Selection(ids=tuple(ids or ())))
        relays = [_Relay(self._layout, on_event)] if on_event else []
        finished = run_board(self._layout, resolved, selection, relays)
        if relays and relays[0].error:
            raise relays[0].error
        return finished

    def stop(self, *, now: bool = False) -> bool:
        """As `lanes stop`. It does not wait for the end. False if no run is going on."""
        return control.stop(self._layout, now=_checked("now", now, bool))

    def pause(self) -> None:
        control.pause(self._layout)

    def resume(self) -> None:
        control.resume(self._layout)

    def resize(self, lanes: int) -> None:
        control.resize(self._layout, lanes)

    def status(self, run: StrPath | None = None) -> RunStatus | None:
        """As `lanes status`. `run` is a run's ID or folder. None if there has been no run."""
        status = read_status(self._layout, _run_name(run))
        return status and with_board_now(self._layout, status)

    def runs(self) -> list[RunSummary]:
        """As `lanes runs`. Newest first."""
        return list_runs(self._layout)

    def events(self, run: StrPath | None = None) -> Iterator[Event]:
        """A run's events so far, in order. `run` is its ID or folder; the default is the newest."""
        return self._events(find_folder(self._layout, _run_name(run)))

    def _events(self, folder: Path) -> Iterator[Event]:
        for event in read_events(folder):
            yield as_published(event, self._layout)


def _checked(name: str, value: T, kind: Any) -> T:
    """Click checks the types of a command's arguments. This does the same for a caller's."""
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise LanesError(f"`{name}` has the wrong type: {error}.") from None
    return value


def _require_no_blanks(fields: Mapping[str, object]) -> Mapping[str, object]:
    """A command drops an empty entry, but from a program it is a slip, and may be a missing blocker."""
    for name in LISTS:
        if isinstance(entries := fields.get(name), list | tuple) and "" in entries:
            raise LanesError(f"`{name}` has an empty entry. Fill it in, or leave it out.")
    return fields


def _run_name(run: StrPath | None) -> str | None:
    return os.fspath(run) if isinstance(run, os.PathLike) else _checked("run", run, str | None)


def _flags(settings: Mapping[str, object]) -> dict[str, object]:
    given = {key: value for key, value in settings.items() if value is not None}
    flags: dict[str, object] = msgspec.to_builtins(given, enc_hook=_as_text)
    return flags


def _as_text(value: object) -> str:
    if isinstance(value, os.PathLike):
        return str(Path(value).absolute())
    raise LanesError(f"A setting cannot be a {type(value).__name__}.")


class _Relay:
    """Passes a run's events to the caller's function, and stops the run if that raises."""

    active: ClassVar[set[tuple[int, Path]]] = set()  # Each thread that is in such a function, with its board.

    def __init__(self, layout: Layout, on_event: Callable[[Event], object]) -> None:
        self.error: Exception | None = None
        self._layout = layout
        self._on_event = on_event

    def handle(self, event: events.Event) -> None:
        if self.error is not None:
            return
        self.active.add(call := (threading.get_ident(), self._layout.state))
        try:
            self._on_event(event)
        except Exception as error:
            self.error = error
            control.stop(self._layout)
        finally:
            self.active.discard(call)

    def flush(self, now: float) -> None:
        """Nothing is held back."""
