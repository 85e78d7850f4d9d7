"""Agents' passes in words: many as a table, or one in full."""

import time
from collections.abc import Sequence

from lanes.model.attempts import AGENT_OUTCOMES, Attempt
from lanes.model.text import one_line
from lanes.report import tables
from lanes.report.failures import LOST_RACE, failed_test_line
from lanes.report.records.status import moment
from lanes.report.records.task_record import attempt_record
from lanes.report.wording import clock, dollars, duration

RUNNING = "running"


def state(attempt: Attempt) -> str:
    return attempt.outcome or RUNNING


def _took(attempt: Attempt) -> str:
    return "" if attempt.finished_at is None else duration(attempt.finished_at - attempt.started_at)


def _cost(attempt: Attempt) -> str:
    if not (report := attempt.report) or report.cost_usd is None:
        return "unknown"
    return dollars(report.cost_usd, report.estimated_cost_usd)


def table(attempts: Sequence[Attempt]) -> str:
    now = moment(time.time())
    header = ("TASK", "#", "AGENT", "STATUS", "STARTED", "TIME", "COST", "SESSION OR ATTEMPT")
    rows = [
        (
            one_line(attempt.task_id, 40),
            str(attempt.number),
            one_line(attempt.agent, 20),
            state(attempt),
            clock(moment(attempt.started_at), now),
            _took(attempt),
            _cost(attempt),
            one_line(attempt.session_id or attempt.id),
        )
        for attempt in attempts
    ]
    return tables.table(header, rows, left=len(header))


def description(attempt: Attempt) -> str:
    record = attempt_record(attempt)
    tokens = record.tokens
    gates = (f"{gate.command or gate.gate} {'passed' if gate.passed else 'FAILED'}" for gate in record.gates)
    facts = {
        "Session": record.session_id,
        "Task": record.task_id,
        "Attempt": f"{record.id} (number {record.number}, {record.purpose}, lane {record.lane})",
        "Run": record.run_id,
        "Agent": f"{record.agent}, {record.model}" if record.model else record.agent,
        "Status": state(attempt),
        "Started": f"{record.start_time:%Y-%m-%d %H:%M:%S}",
        "Time": _took(attempt),
        "Cost": _cost(attempt),
        "Turns": record.turns,
        "Tokens": tokens and f"{tokens.input:,} in, {tokens.output:,} out, {tokens.cache_read:,} from cache",
        "Gates": "; ".join(gates),
        "Landed as": record.landed_commit,
        "Ref": record.ref,
        "Directory": record.directory,
        "Log": record.log,
    }
    lines = [f"{name + ':':<11}{one_line(str(fact), 1000)}" for name, fact in facts.items() if fact]
    for section in ([record.response] if record.response else [], failure_lines(attempt)):
        lines += ["", *section] if section else []
    return "\n".join(lines)


def failure_lines(attempt: Attempt) -> list[str]:
    """Why the attempt failed, which the agent's own log seldom says."""
    if failure := attempt.failure:
        output = (f"  {line}" for line in failure.output.strip().splitlines())
        tests = (f"Failed test: {failed_test_line(test)}" for test in failure.tests)
        race = [LOST_RACE] if failure.lost_race else []
        lead = "The agent's outcome" if failure.gate in AGENT_OUTCOMES else "Failed"
        return [*tests, *race, f"{lead} ({failure.gate}): {failure.summary}", *output]
    if attempt.report and attempt.report.detail:
        return [f"Ended ({attempt.report.ending}): {attempt.report.detail}"]
    return []
