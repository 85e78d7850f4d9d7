"""The aggregation file: a finished run's totals, and the record of each task that it worked on."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile

from msgspec import Struct

from lanes.board.store import Board
from lanes.model.agents import Tokens
from lanes.model.attempts import Attempt, Outcome, Phase
from lanes.process.files import writing_whole
from lanes.report.records.answers import Answers
from lanes.report.records.encoding import encode, encode_nested
from lanes.report.records.folder import SCHEMA_VERSION, FileNames
from lanes.report.records.tally import Spend, Tally
from lanes.report.records.task_record import task_record

# A conflict counts as passed, because the work had passed its gates before it conflicted.
_PASSED = (
    Outcome.LANDED,
    Outcome.BRANCHED,
    Outcome.PROPOSED,
    Outcome.ANSWERED,
    Outcome.HELD,
    Outcome.CONFLICT,
)
_SESSION_FIELDS = ("task_id", "session_id", "total_cost_usd", "estimated_cost_usd", "exit_code")
_SPOOLED_IN_MEMORY = 4 << 20


class AgentTotals(Struct, kw_only=True):
    attempts: int = 0
    passed: int = 0
    failed: int = 0
    gave_up: int = 0  # These count as failed too.
    # These three neither pass nor fail.
    questions: int = 0
    already_done: int = 0
    split: int = 0
    agent_seconds: float = 0.0
    tokens: Tokens | None = None
    total_cost_usd: float | None = None
    estimated_cost_usd: float = 0.0
    unknown_cost_passes: int = 0

    def add(self, attempt: Attempt) -> None:
        self.attempts += 1
        if attempt.outcome in _PASSED:
            self.passed += 1
        elif attempt.outcome in (Outcome.FAILED, Outcome.GAVE_UP):
            self.failed += 1
        self.gave_up += attempt.outcome is Outcome.GAVE_UP
        self.questions += attempt.outcome is Outcome.QUESTION
        self.already_done += attempt.outcome is Outcome.ALREADY_DONE
        self.split += attempt.outcome is Outcome.SPLIT
        self.agent_seconds = round(self.agent_seconds + attempt.seconds_in(Phase.AGENT), 3)
        if attempt.report and attempt.report.tokens:
            self.tokens = (self.tokens or Tokens()) + attempt.report.tokens

    def add_spend(self, spend: Spend) -> None:
        if spend.total_cost_usd is not None:
            self.total_cost_usd = round((self.total_cost_usd or 0) + spend.total_cost_usd, 9)
        self.estimated_cost_usd = round(self.estimated_cost_usd + spend.estimated_cost_usd, 9)
        self.unknown_cost_passes += spend.unknown_cost_passes


def totals_by_agent(tallies: Iterable[Tally], attempts: Iterable[Attempt]) -> dict[str, AgentTotals]:
    totals: dict[str, AgentTotals] = {}
    for tally in tallies:
        for agent, spend in tally.spend_by_agent.items():
            totals.setdefault(agent, AgentTotals()).add_spend(spend)
    for attempt in attempts:
        totals.setdefault(attempt.agent, AgentTotals()).add(attempt)
    return totals


def write_aggregation(
    board: Board,
    folder: Path,
    tally: Tally,
    task_ids: Iterable[str],
    attempt_ids: Iterable[str],
    names: FileNames,
    chosen: Iterable[str],
) -> None:
    """No more than one task's answers are in memory at a time."""
    status, answers = tally.status(), Answers(board)
    sessions: list[dict[str, object]] = []
    stamp = f"{status.updated_at:%Y%m%d_%H%M%S}"
    # The records come last in the file, but the totals before them are counted from them.
    with SpooledTemporaryFile(_SPOOLED_IN_MEMORY, dir=str(folder)) as records:
        for task in filter(None, map(board.get, sorted(task_ids))):
            record = task_record(task, board.attempts(task.id))
            records.write(b"%s\n    %s: " % (b"," if sessions else b"", encode(task.id)))
            records.write(encode_nested(record, depth=2))
            sessions.append({field: getattr(record, field) for field in _SESSION_FIELDS})
            answers.add(task)
        for task in filter(None, map(board.get, chosen)):
            answers.add(task)
        answers.write(folder, stamp, names)
        totals = _totals(tally, sessions, filter(None, map(board.attempt, attempt_ids)))
        with writing_whole(folder / f"aggregation_{stamp}.json") as file:
            file.write(encode(totals, indent=True).removesuffix(b"\n}") + b',\n  "merged_extracted": ')
            file.writelines(_json_string(answers.merged()))
            file.write(b',\n  "tasks": {')
            records.seek(0)
            shutil.copyfileobj(records, file)
            file.write(b"\n  }\n}\n" if sessions else b"}\n}\n")


def _json_string(pieces: Iterator[str]) -> Iterator[bytes]:
    """Encodes the pieces as one JSON string without joining them, or as null if there are none."""
    if (first := next(pieces, None)) is None:
        yield b"null"
        return
    yield encode(first)[:-1]
    yield from (encode(piece)[1:-1] for piece in pieces)
    yield b'"'


def _totals(
    tally: Tally, sessions: list[dict[str, object]], attempts: Iterable[Attempt]
) -> dict[str, object]:
    status = tally.status()
    seconds = (status.updated_at - status.started_at).total_seconds()
    succeeded = sum(session["exit_code"] == 0 for session in sessions)
    meta = {
        "created_at": status.updated_at,
        "run_id": status.run_id,
        "mode": status.mode,
        "session_name": None,
        "stop_reason": status.stop_reason,
        "exit_code": status.exit_code,
        "target": status.target,
        "base": status.base,
        "tip": status.tip,
        "parallelism": status.parallelism,
        "total_tasks": len(sessions),
        "succeeded": succeeded,
        "failed": len(sessions) - succeeded,
        "questions": status.questions,
        "counts": status.counts,
        "attempts": status.attempts,
        "wall_time_seconds": round(seconds, 2),
        "tasks_per_hour": round(succeeded * 3600 / seconds, 1) if seconds > 0 else None,
        "lane_utilisation": tally.utilisation,
        "total_cost_usd": status.total_cost_usd,
        "estimated_cost_usd": status.estimated_cost_usd,
        "unknown_cost_passes": status.unknown_cost_passes,
        "agents": totals_by_agent([tally], attempts),
        "flaky_checks": status.flaky_checks,
        "flaky_tests": dict(tally.findings.flaky_tests.most_common()),
        "known_failures": status.known_failures,
        "known_tests": status.known_tests,
        "limits": status.limits,
    }
    return {
        "schema_version": SCHEMA_VERSION,
        "meta": meta,
        "needs_person": tally.finished.needs_person if tally.finished else {},
        "worth_a_look": tally.findings.worth_a_look,
        "session_summary": {
            "total_cost_usd": status.total_cost_usd,
            "estimated_cost_usd": status.estimated_cost_usd,
            "tasks": sessions,
        },
    }
