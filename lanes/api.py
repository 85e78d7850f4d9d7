"""The Python interface. `import lanes` gives these names."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from lanes.board import control, edits, importing, store
from lanes.board.access import board_to_change
from lanes.board.selection import Selection
from lanes.git.discover import find_layout
from lanes.model import events
from lanes.model.attempts import Attempt
from lanes.model.errors import LanesError
from lanes.model.events import Event, RunFinished
from lanes.model.events import StopReason as StopReason
from lanes.model.layout import Layout
from lanes.model.tasks import Kind, Size, Status, Task
from lanes.report.follow import read_events
from lanes.report.records.runs import find_folder
from lanes.run.run import run_board
from lanes.settings.resolve import load_settings
from lanes.settings.selection import with_settings

StrPath = str | os.PathLike[str]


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
        fields = {name: value for name, value in locals().items() if name != "self"}
        try:
            task = msgspec.convert(fields, Task)
        except msgspec.ValidationError as error:
            raise LanesError(f"Cannot add that task: {str(error).replace('`$.', '`')}.") from None
        with board_to_change(self._layout) as board:
            return edits.create(board, task)

    def import_file(self, path: StrPath) -> list[Task]:
        """As `lanes import`. Returns the file's tasks."""
        with board_to_change(self._layout) as board:
            return importing.import_file(board, Path(path)).tasks

    def task(self, task_id: str) -> Task:
        with store.Board(self._layout) as board:
            return board.task(task_id)

    def tasks(self, status: Status | None = None) -> list[Task]:
        """Oldest first."""
        with store.Board(self._layout) as board:
            return board.tasks(status=status)

    def attempts(self, task_id: str | None = None) -> list[Attempt]:
        """One task's, or all. Oldest first."""
        with store.Board(self._layout) as board:
            return board.attempts(None if task_id is None else board.task(task_id).id)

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
        given = settings | {"lanes": lanes, "service": service, "check": check}
        flags = {key: value for key, value in given.items() if value is not None}
        resolved = load_settings(self._layout, msgspec.to_builtins(flags, enc_hook=_as_text), os.environ)
        relays = [_Relay(on_event, self.stop)] if on_event else []
        selection = with_settings(Selection(ids=tuple(ids or ())), resolved, self._layout.checkout)
        finished = run_board(self._layout, resolved, selection, relays)
        if relays and relays[0].error:
            raise relays[0].error
        return finished

    def stop(self) -> bool:
        """Lets the running attempts finish and land, and ends the run. False if no run is listening."""
        return control.send(self._layout, control.Request("stop"))

    def events(self, run: str | None = None) -> Iterator[Event]:
        """A run's events so far, in order. `run` is its ID or folder; the default is the newest."""
        return read_events(find_folder(self._layout, run))


def _as_text(value: object) -> str:
    if isinstance(value, os.PathLike):
        return str(Path(value).absolute())
    raise LanesError(f"A setting cannot be a {type(value).__name__}.")


class _Relay:
    def __init__(self, on_event: Callable[[Event], object], stop: Callable[[], bool]) -> None:
        self.error: Exception | None = None
        self._on_event = on_event
        self._stop = stop

    def handle(self, event: events.Event) -> None:
        if self.error is None:
            try:
                self._on_event(event)
            except Exception as error:
                self.error = error
                self._stop()

    def flush(self, now: float) -> None:
        """Nothing is held back."""
