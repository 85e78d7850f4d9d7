"""The aggregation file: a finished run's totals, and the record of each task that it worked on."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from lanes.board.store import Board
from lanes.model.agents import Tokens
from lanes.model.attempts import Attempt, Outcome, Phase
from lanes.model.tasks import Status
from lanes.report.records.answers import answering_tasks, merged, write_answers
from lanes.report.records.encoding import fragment
from lanes.report.records.folder import SCHEMA_VERSION, FileNames, write_json
from lanes.report.records.tally import Tally
from lanes.report.records.task_record import task_record

# A conflict counts as passed, because the work had passed its gates before it conflicted.
_PASSED = (Outcome.LANDED, Outcome.BRANCHED, Outcome.ANSWERED, Outcome.HELD, Outcome.CONFLICT)


class AgentTotals(Struct, kw_only=True):
    attempts: int = 0
    passed: int = 0
    failed: int = 0
    agent_seconds: float = 0.0
    tokens: Tokens | None = None
    total_cost_usd: float | None = None
    unknown_cost_passes: int = 0

    def add(self, attempt: Attempt) -> None:
        self.attempts += 1
        if attempt.outcome in _PASSED:
            self.passed += 1
        elif attempt.outcome is Outcome.FAILED:
            self.failed += 1
        self.agent_seconds = round(self.agent_seconds + attempt.seconds_in(Phase.AGENT), 3)
        if attempt.report and attempt.report.tokens:
            self.tokens = (self.tokens or Tokens()) + attempt.report.tokens


def totals_by_agent(tally: Tally, attempts: Iterable[Attempt]) -> dict[str, AgentTotals]:
    totals = {
        agent: AgentTotals(total_cost_usd=spend.total_cost_usd, unknown_cost_passes=spend.unknown_cost_passes)
        for agent, spend in tally.spend_by_agent.items()
    }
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
    status = tally.status()
    stamp = f"{status.updated_at:%Y%m%d_%H%M%S}"
    seconds = (status.updated_at - status.started_at).total_seconds()
    tasks = [task for task in map(board.get, sorted(task_ids)) if task]
    records, sessions = {}, []
    for task in tasks:
        record = task_record(task, board.attempts(task.id))
        records[task.id] = fragment(record, depth=2)
        fields = ("task_id", "session_id", "total_cost_usd", "exit_code")
        sessions.append({field: getattr(record, field) for field in fields})
    succeeded = sum(task.status is Status.DONE for task in tasks)
    answering = answering_tasks(board, [*tasks, *filter(None, map(board.get, chosen))])
    write_answers(folder, stamp, answering, names)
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
        "total_tasks": len(tasks),
        "succeeded": succeeded,
        "failed": len(tasks) - succeeded,
        "counts": status.counts,
        "attempts": status.attempts,
        "wall_time_seconds": round(seconds, 2),
        "tasks_per_hour": round(succeeded * 3600 / seconds, 1) if seconds > 0 else None,
        "lane_utilisation": tally.utilisation,
        "total_cost_usd": status.total_cost_usd,
        "unknown_cost_passes": status.unknown_cost_passes,
        "agents": totals_by_agent(tally, filter(None, map(board.attempt, attempt_ids))),
        "flaky_checks": status.flaky_checks,
        "flaky_tests": dict(tally.findings.flaky_tests.most_common()),
        "known_failures": status.known_failures,
        "known_tests": status.known_tests,
        "limits": status.limits,
    }
    aggregation = {
        "schema_version": SCHEMA_VERSION,
        "meta": meta,
        "needs_person": tally.finished.needs_person if tally.finished else {},
        "worth_a_look": tally.findings.worth_a_look,
        "session_summary": {"total_cost_usd": status.total_cost_usd, "tasks": sessions},
        "merged_extracted": merged(answering),
        "tasks": records,
    }
    write_json(folder / f"aggregation_{stamp}.json", aggregation)
