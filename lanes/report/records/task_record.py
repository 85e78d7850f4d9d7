"""One task's record: what came of it, and every pass that it took."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lanes.model.agents import AgentReport, Ending, Tokens
from lanes.model.attempts import Attempt, Failure, Outcome, Purpose, Span, Verdict
from lanes.model.fences import last_fence
from lanes.model.tasks import DoneHow, Kind, Status, Task
from lanes.report.records.folder import SCHEMA_VERSION
from lanes.report.records.long_answers import as_repeat
from lanes.report.records.status import moment
from lanes.report.records.tally import Spend

_NO_REPORT = AgentReport(ending=Ending.INTERRUPTED)


class AttemptRecord(Struct, frozen=True, kw_only=True):
    id: str
    task_id: str
    run_id: str
    number: int
    purpose: Purpose
    charged: bool
    outcome: Outcome | None
    lane: int
    node: str | None
    directory: str | None
    agent: str
    model: str | None
    session_id: str | None
    start_time: datetime
    end_time: datetime | None
    wall_time_seconds: float | None
    ending: Ending | None
    detail: str
    exit_code: int | None
    response: str
    turns: int | None
    tokens: Tokens | None
    total_cost_usd: float | None
    estimated_cost_usd: float
    judge_cost_usd: float | None
    judge_estimated_cost_usd: float
    base: str
    commit: str | None
    ref: str | None
    landed_commit: str | None
    gates: tuple[Verdict, ...]
    failure: Failure | None
    spans: tuple[Span, ...]
    prompt: str
    log: str


class BackendResult(Struct, frozen=True, kw_only=True, tag_field="type", tag="result"):
    subtype: str
    is_error: bool
    session_id: str | None
    total_cost_usd: float | None
    estimated_cost_usd: float
    result: str


class TaskRecord(Struct, frozen=True, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    task_id: str
    title: str
    kind: Kind
    status: Status
    reason: str | None
    done_how: DoneHow | None
    checked: bool | None
    commit: str | None
    branch: str | None
    pull_request: str | None
    blocked_by: tuple[str, ...]
    item: Any
    response: str | None
    extracted_response: str | None
    extraction_error: str | None
    session_id: str | None
    agent: str | None
    model: str | None
    worker_id: int
    exit_code: int
    start_time: datetime | None
    end_time: datetime | None
    wall_time_seconds: float
    total_cost_usd: float | None
    estimated_cost_usd: float
    unknown_cost_passes: int
    backend_result: BackendResult | None
    attempts: tuple[AttemptRecord, ...]


def attempt_record(attempt: Attempt) -> AttemptRecord:
    report = attempt.report or _NO_REPORT
    end = attempt.finished_at
    return AttemptRecord(
        id=attempt.id,
        task_id=attempt.task_id,
        run_id=attempt.run_id,
        number=attempt.number,
        purpose=attempt.purpose,
        charged=attempt.charged,
        outcome=attempt.outcome,
        lane=attempt.lane,
        node=attempt.node,
        directory=attempt.directory,
        agent=attempt.agent,
        model=report.model or attempt.model,
        session_id=attempt.session_id,
        start_time=moment(attempt.started_at),
        end_time=None if end is None else moment(end),
        wall_time_seconds=None if end is None else round(end - attempt.started_at, 2),
        ending=report.ending if attempt.report else None,
        detail=report.detail,
        exit_code=report.exit_code,
        response=report.response,
        turns=report.turns,
        tokens=report.tokens,
        total_cost_usd=report.cost_usd,
        estimated_cost_usd=report.estimated_cost_usd,
        judge_cost_usd=attempt.judge_cost_usd,
        judge_estimated_cost_usd=attempt.judge_estimated_cost_usd,
        base=attempt.base,
        commit=attempt.commit,
        ref=attempt.ref,
        landed_commit=attempt.landed_commit,
        gates=attempt.gates,
        failure=attempt.failure,
        spans=attempt.spans,
        prompt=attempt.prompt,
        log=attempt.log,
    )


def attempt_records(attempts: Iterable[Attempt], response: str | None) -> tuple[AttemptRecord, ...]:
    """For a place beside the task's `response`, which they need not repeat whole."""
    return tuple(
        replace(record, response=as_repeat(record.response)) if record.response == response else record
        for record in map(attempt_record, attempts)
    )


def last_response(attempts: Sequence[Attempt]) -> str | None:
    return (attempts[-1].report or _NO_REPORT).response if attempts else None


def spend_of(attempts: Iterable[Attempt]) -> Spend:
    spend = Spend()
    for attempt in attempts:
        if attempt.report:
            spend.add(attempt.report.cost_usd, attempt.report.estimated_cost_usd)
        if attempt.judge_cost_usd is not None:
            spend.add(attempt.judge_cost_usd, attempt.judge_estimated_cost_usd)
    return spend


def extract(task: Task, response: str | None) -> tuple[str | None, str | None]:
    """The answer inside a response, or why there is none."""
    language = task.file_format
    if language and (block := last_fence(response or "", language)) is not None:
        return block, None
    if language and task.strict:
        return None, f"The response has no ```{language} block."
    block = last_fence(response or "", None)
    return (response or None if block is None else block), None


def task_record(task: Task, attempts: Sequence[Attempt]) -> TaskRecord:
    response = task.response or last_response(attempts)
    passes = attempt_records(attempts, response)
    last = passes[-1] if passes else None
    spend = spend_of(attempts)
    extracted, extraction_error = extract(task, response)
    return TaskRecord(
        task_id=task.id,
        title=task.label,
        kind=task.kind,
        status=task.status,
        reason=task.reason,
        done_how=task.done_how,
        checked=task.checked,
        commit=task.commit,
        branch=task.branch,
        pull_request=task.pull_request,
        blocked_by=task.blocked_by,
        item=task.item,
        response=response,
        extracted_response=extracted,
        extraction_error=extraction_error,
        session_id=task.session_id or (last.session_id if last else None),
        agent=last.agent if last else None,
        model=last.model if last else None,
        worker_id=last.lane if last else -1,
        exit_code={Status.DONE: 0, Status.PARKED: 1}.get(task.status, -1),
        start_time=passes[0].start_time if passes else None,
        end_time=last.end_time if last else None,
        wall_time_seconds=round(sum(each.wall_time_seconds or 0.0 for each in passes), 2),
        total_cost_usd=spend.total_cost_usd,
        estimated_cost_usd=spend.estimated_cost_usd,
        unknown_cost_passes=spend.unknown_cost_passes,
        backend_result=_backend_result(last) if last and last.ending else None,
        attempts=passes,
    )


def _backend_result(attempt: AttemptRecord) -> BackendResult:
    failed = attempt.ending is not Ending.FINISHED
    return BackendResult(
        subtype="error" if failed else "success",
        is_error=failed,
        session_id=attempt.session_id,
        total_cost_usd=attempt.total_cost_usd,
        estimated_cost_usd=attempt.estimated_cost_usd,
        result=attempt.response,
    )
