"""One row for each run of the board."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from lanes.model.errors import LanesError
from lanes.model.events import StopReason
from lanes.model.layout import Layout
from lanes.report.records.runs import read_status, run_folders
from lanes.report.records.status import parked_by_run


class RunSummary(Struct, frozen=True, kw_only=True):
    """If its record is `damaged`, `error` says how, and the figures are None."""

    run_id: str
    folder: str
    state: Literal["running", "completed", "died", "damaged"]
    error: str | None = None
    stop_reason: StopReason | None = None
    exit_code: int | None = None
    target: str | None = None
    started_at: datetime | None = None
    seconds: float | None = None  # For a run that died, this is up to its last record.
    done: int | None = None  # by this run
    parked: int | None = None  # by this run
    attempts: int | None = None
    total_cost_usd: float | None = None
    estimated_cost_usd: float | None = None
    unknown_cost_passes: int | None = None


def list_runs(layout: Layout) -> list[RunSummary]:
    """Newest first."""
    return [_summary(layout, folder) for folder in reversed(run_folders(layout))]


def _summary(layout: Layout, folder: Path) -> RunSummary:
    try:
        status = read_status(layout, folder)
    except (LanesError, OSError) as error:
        return RunSummary(run_id=folder.name, folder=str(folder), state="damaged", error=str(error))
    end = datetime.now().astimezone() if status.state == "running" else status.updated_at
    return RunSummary(
        run_id=folder.name,
        folder=str(folder),
        state=status.state,
        error=status.error or None,
        stop_reason=status.stop_reason,
        exit_code=status.exit_code,
        target=status.target,
        started_at=status.started_at,
        seconds=round(end.timestamp() - status.started_at.timestamp(), 2),
        done=sum(status.done.values()),
        parked=parked_by_run(status),
        attempts=status.attempts,
        total_cost_usd=status.total_cost_usd,
        estimated_cost_usd=status.estimated_cost_usd,
        unknown_cost_passes=status.unknown_cost_passes,
    )
