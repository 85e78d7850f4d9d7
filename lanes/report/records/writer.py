"""The listener that keeps a run's files up to date."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.board.store import Board
from lanes.model import events
from lanes.model.attempts import Verdict
from lanes.model.tasks import Status
from lanes.report.records.aggregation import write_aggregation
from lanes.report.records.encoding import encode
from lanes.report.records.folder import (
    EVENTS_FILE,
    SCHEMA_VERSION,
    STATUS_FILE,
    FileNames,
    prepare_run_folder,
    write_json,
)
from lanes.report.records.history import SessionHistory
from lanes.report.records.long_answers import as_stored
from lanes.report.records.tally import Tally
from lanes.report.records.task_record import task_record
from lanes.report.records.throttle import Throttle

_STATUS_INTERVAL = 0.5
_HISTORY_INTERVAL = 5.0
_OPEN_VERDICTS = 1024
_EVENT_START = b'{"schema_version":%d,' % SCHEMA_VERSION


class Records:
    _tally: Tally

    def __init__(self, board: Board, folder: Path) -> None:
        self.chosen: frozenset[str] = frozenset()  # their answers are written, whichever run got them
        self._board = board
        self._folder = folder
        self._names = FileNames()
        self._verdicts: dict[str, dict[str | None, Verdict]] = {}  # of the newest files
        self._lines: list[bytes] = []
        self._task_ids: set[str] = set()
        self._attempt_ids: set[str] = set()
        self._stale_tasks: set[str] = set()
        self._recorded: set[str] = set()
        self._history = SessionHistory(board)
        self._status_file = Throttle(_STATUS_INTERVAL, lambda: self._try(self._write_status))
        self._history_file = Throttle(_HISTORY_INTERVAL, lambda: self._try(self._history.write))
        self._warned = False

    def handle(self, event: events.Event) -> None:
        self._lines.append(_EVENT_START + encode(as_stored(event))[1:] + b"\n")
        if isinstance(event, events.RunStarted):
            self._tally = Tally(event)
            self._try(self._write_events)
            self._try(self._write_status)
            return
        self._tally.add(event)
        self._status_file.request(at_once=isinstance(event, events.RunAdjusted))
        match event:
            case events.AttemptStarted(attempt=attempt):
                self._task_ids.add(attempt.task_id)
                self._attempt_ids.add(attempt.id)
            case events.AttemptFinished(attempt=attempt):
                self._stale_tasks.add(attempt.task_id)
                self._attempt_ids.add(attempt.id)
                self._history.note(attempt)
                self._history_file.request()
            case events.TaskChanged() if self._changes_record(event):
                self._stale_tasks.add(event.task_id)
            case events.GateFinished() if not event.verdict.retest:
                self._try(lambda: self._write_gate(event))
            case events.RunFinished():
                self._finish(event)
            case _:
                pass

    def flush(self, now: float) -> float | None:
        if self._lines:
            self._try(self._write_events)
        if self._stale_tasks:
            self._try(self._write_tasks)
        return min(filter(None, (self._status_file.flush(now), self._history_file.flush(now))), default=None)

    def _changes_record(self, event: events.TaskChanged) -> bool:
        if event.status is Status.IN_PROGRESS:
            return bool(event.reason)  # held
        has_ended = event.status in (Status.DONE, Status.PARKED) and event.previous is not None
        return has_ended or event.task_id in self._task_ids

    def _finish(self, event: events.RunFinished) -> None:
        self._stale_tasks |= self._task_ids - self._recorded
        self._try(self._write_events)
        self._try(self._write_tasks)
        self._history_file.request(at_once=True)
        self._history_file.flush(event.at)
        self._try(
            lambda: write_aggregation(
                self._board,
                self._folder,
                self._tally,
                self._task_ids,
                self._attempt_ids,
                self._names,
                self.chosen,
            )
        )
        # Last, so that whoever sees `completed` finds the other files.
        self._status_file.request(at_once=True)
        self._status_file.flush(event.at)

    def _try(self, write: Callable[[], None]) -> None:
        """Writes a record. The board holds everything that matters, so a failure only gives a warning."""
        try:
            try:
                write()
            except FileNotFoundError:  # as after `git clean -x`
                prepare_run_folder(self._board.layout, self._folder)
                self._recorded.clear()
                self._status_file.request()
                write()
        except OSError as error:
            if not self._warned:
                self._warned = True
                with suppress(OSError):
                    print(f"Warning: the records in {self._folder} are incomplete: {error}", file=sys.stderr)

    def _write_events(self) -> None:
        if not self._folder.is_dir():
            raise FileNotFoundError(self._folder)  # before the lines are taken, so that they are written then
        lines, self._lines = self._lines, []
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with open(os.open(self._folder / EVENTS_FILE, flags, 0o600), "ab") as file:
            file.write(b"".join(lines))

    def _write_tasks(self) -> None:
        stale, self._stale_tasks = self._stale_tasks, set()
        self._task_ids |= stale
        self._recorded |= stale
        for task in filter(None, map(self._board.get, sorted(stale))):
            record = task_record(task, self._board.attempts(task.id))
            write_json(self._folder / self._names.claim(task.id, "json", f"task {task.id}"), record)

    def _write_gate(self, event: events.GateFinished) -> None:
        """Writes one file for a gate and a commit. If a command failed, its verdict is the file's."""
        name = f"{event.verdict.gate}-{event.verdict.sha}.json"
        by_command = self._verdicts.pop(name, {}) | {event.verdict.command: event.verdict}
        self._verdicts[name] = by_command
        if len(self._verdicts) > _OPEN_VERDICTS:
            del self._verdicts[next(iter(self._verdicts))]
        verdict = next((each for each in by_command.values() if not each.passed), event.verdict)
        commands = [each for each in by_command.values() if each.command]
        about = {"task_ids": event.task_ids, "lane": event.lane, "commands": commands}
        record = {"schema_version": SCHEMA_VERSION, **msgspec.structs.asdict(verdict), **about}
        write_json(self._folder / "gates" / name, record)

    def _write_status(self) -> None:
        path = self._folder / STATUS_FILE
        paths = {"status_path": str(path), "log_path": str(self._folder / EVENTS_FILE)}
        write_json(path, replace(self._tally.status(), **paths))
