"""session_history.json: the newest agent passes of all runs. The board keeps the older ones."""

from datetime import UTC, datetime

from orjson import Fragment

from lanes.board.store import Board
from lanes.model.attempts import Attempt
from lanes.model.text import one_line
from lanes.process.files import write_whole
from lanes.report.records.encoding import encode
from lanes.report.records.folder import SCHEMA_VERSION

KEPT = 1000


class SessionHistory:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._entries: dict[str, Fragment] | None = None  # oldest first
        self._changed: dict[str, Fragment] = {}

    def note(self, attempt: Attempt) -> None:
        self._changed[attempt.id] = self._entry(attempt)

    def write(self) -> None:
        if self._entries is None:
            # Starting from the board, and not from the file, fixes whatever a killed run left out.
            stored = self._board.attempts(last=KEPT, long_answers=False)
            self._entries = {each.id: self._entry(each) for each in stored}
        self._entries.update(self._changed)
        self._changed.clear()
        for attempt_id in list(self._entries)[:-KEPT]:
            del self._entries[attempt_id]
        sessions = list(reversed(self._entries.values()))
        history = {"schema_version": SCHEMA_VERSION, "version": 1, "sessions": sessions}
        write_whole(self._board.layout.session_history, encode(history) + b"\n")

    def _entry(self, attempt: Attempt) -> Fragment:
        task, report, end = self._board.get(attempt.task_id), attempt.report, attempt.finished_at
        session_id = attempt.session_id
        turns = report.turns if report else None
        entry = {
            "id": attempt.id,
            "status": attempt.outcome or "running",
            "initialMessage": one_line(task.label, 200) if task else "",
            "subagent": attempt.agent,
            "model": (report.model if report else None) or attempt.model,
            "initialMessageAt": datetime.fromtimestamp(attempt.started_at, UTC),
            "lastMessageAt": datetime.fromtimestamp(end or attempt.started_at, UTC),
            "completedAt": datetime.fromtimestamp(end, UTC) if end else None,
            "totalCostUsd": report.cost_usd if report else None,
            "turnCount": turns,
            "messageCount": None,
            "iterations": 1,
            "durationMs": round((end - attempt.started_at) * 1000) if end else None,
            "sessionIds": [session_id] if session_id else [],
            "settings": {"maxIterations": 1},
            "estimated_cost_usd": report.estimated_cost_usd if report else 0.0,
            "task_id": attempt.task_id,
            "run_id": attempt.run_id,
            "session_id": session_id,
            "directory": attempt.directory,
        }
        return Fragment(encode(entry))
