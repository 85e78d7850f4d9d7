"""The board's runs, as a table."""

from collections.abc import Sequence

from lanes.report import tables
from lanes.report.records.run_list import RunSummary
from lanes.report.wording import cost_cell, duration

_HEADER = ("RUN", "STARTED", "STATE", "TIME", "DONE", "PARKED", "ATTEMPTS", "COST")


def table(runs: Sequence[RunSummary]) -> str:
    return tables.table(_HEADER, [_row(run) for run in runs], left=3)


def _row(run: RunSummary) -> tuple[str, ...]:
    if run.started_at is None:
        return (run.run_id, "", run.state, "", "", "", "", "")
    return (
        run.run_id,
        f"{run.started_at.astimezone():%b %d %H:%M}",
        run.stop_reason or run.state,
        duration(run.seconds or 0),
        *(f"{number:,}" for number in (run.done, run.parked, run.attempts)),
        _cost(run),
    )


def _cost(run: RunSummary) -> str:
    # A run that died may have paid for passes since its last record.
    unknown = run.unknown_cost_passes or run.state == "died"
    return cost_cell(run.total_cost_usd, run.estimated_cost_usd or 0.0, unknown)
