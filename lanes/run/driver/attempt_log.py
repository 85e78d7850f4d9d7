"""Keeps each attempt's record on the board, and tells of it in events."""

import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.model import events
from lanes.model.agents import AgentReport
from lanes.model.attempts import Assignment, Attempt, JudgeCall, Outcome, Phase, Span, Verdict
from lanes.model.jobs import Activity, AttemptJob, AttemptResult, CheckResult, JudgeResult, LaneConfig
from lanes.schedule.messages import CheckKind, Conclude, StartCheck, StartJudge

_MOST_ACTIONS = 5000  # of one pass, so that a runaway agent cannot fill the disk with events


class _Job(NamedTuple):
    lane: int
    task_id: str | None
    attempts: dict[str, str]  # by task ID
    agent: str | None = None


class AttemptLog:
    def __init__(self, board: Board, config: LaneConfig, publish: Callable[[events.Event], None]) -> None:
        self._board = board
        self._config = config
        self._publish = publish
        self._jobs: dict[str, _Job] = {}
        self._actions: Counter[int] = Counter()  # by lane, in its current phase

    def start_attempt(self, lane: int, job: AttemptJob) -> None:
        now, agent_choice = time.time(), job.agent_choice
        agent = agent_choice.spec.name if agent_choice else None
        self._jobs[job.id] = _Job(lane, job.task.id, {job.task.id: job.attempt_id}, agent)
        if agent_choice:
            stem = f"{self._config.logs}/{job.attempt_id}"
            attempt = Attempt(
                id=job.attempt_id,
                task_id=job.task.id,
                run_id=self._config.run_id,
                number=job.number,
                purpose=job.progress.purpose,
                lane=lane,
                agent=agent_choice.spec.name,
                program=str(agent_choice.spec.protocol or agent_choice.spec.program),
                model=agent_choice.model,
                base=job.base,
                started_at=now,
                prompt=f"{stem}.prompt.md",
                log=f"{stem}.log",
            )
            self._board.put_attempt(attempt)
            self._publish(events.AttemptStarted(at=now, attempt=attempt, title=job.task.label))
        self.note(Activity(job.id, Phase.PREPARE))

    def recover(self, assignment: Assignment, task_id: str) -> None:
        if assignment.job_id not in self._jobs:
            attempt = self._board.attempt(assignment.attempt_id)
            agent = attempt.agent if attempt and not attempt.report else None
            self._jobs[assignment.job_id] = _Job(
                assignment.lane, task_id, {task_id: assignment.attempt_id}, agent
            )
            self.note(Activity(assignment.job_id, Phase.AGENT))

    def start_check(self, start: StartCheck) -> None:
        attempts = {task_id: work.attempt_id for task_id, work in start.works.items()}
        task_id = start.task.id if start.task and start.kind is CheckKind.PRESUBMIT else None
        self._jobs[start.job_id] = _Job(start.worker.number, task_id, attempts)

    def start_judge(self, start: StartJudge) -> None:
        task_id, attempt_id = start.task.id, start.work.attempt_id
        self._jobs[start.job_id] = _Job(start.lane, task_id, {task_id: attempt_id}, start.agent)
        if attempt := self._board.attempt(attempt_id):
            calls = (*attempt.judge_calls, JudgeCall(start.agent, time.time()))
            self._board.put_attempt(replace(attempt, judge_calls=calls))
        self.note(Activity(start.job_id, Phase.PREPARE))

    def note(self, activity: Activity) -> None:
        if not (job := self._jobs.get(activity.job_id)):
            return
        now = time.time()
        if activity.action:
            self._actions[job.lane] += 1
            if self._actions[job.lane] <= _MOST_ACTIONS:
                self._publish(events.AgentActed(at=now, lane=job.lane, action=activity.action))
        else:
            self._actions[job.lane] = 0
            self._publish(
                events.LaneChanged(
                    at=now, lane=job.lane, phase=activity.phase, task_id=job.task_id, agent=job.agent
                )
            )

    def task_of(self, job_id: str) -> str | None:
        return job.task_id if (job := self._jobs.get(job_id)) else None

    def agent_of(self, job_id: str) -> str | None:
        return job.agent if (job := self._jobs.get(job_id)) else None

    def attempted(self, result: AttemptResult) -> None:
        if not (job := self._jobs.pop(result.job_id, None)) or not job.task_id:
            return
        self._publish_verdicts(job, result.verdicts)
        if not (attempt := self._board.attempt(job.attempts[job.task_id])):
            return
        attempt = replace(
            attempt,
            gates=attempt.gates + result.verdicts,
            spans=attempt.spans + result.spans,
            node=attempt.node or result.node,
            directory=attempt.directory or result.directory,
        )
        if (work := result.work) and work.paths:
            attempt = replace(attempt, base=work.base, commit=work.commit)
        if report := result.report:
            attempt = replace(attempt, report=report, charged=report.ending.charged)
            self._publish_cost(attempt.agent, job.task_id, report)
            self._publish(events.AgentFinished(at=time.time(), attempt=attempt))
        self._board.put_attempt(attempt)

    def checked(self, result: CheckResult) -> None:
        if not (job := self._jobs.pop(result.job_id, None)):
            return
        self._publish_verdicts(job, result.verdicts)
        if job.task_id:
            self.record_check(job.attempts[job.task_id], result)

    def record_check(self, attempt_id: str, result: CheckResult) -> None:
        """Only the checks' own spans are kept, so a checker's set-up time counts as waiting."""
        spans = tuple(span for span in result.spans if span.phase is Phase.CHECK)
        self._add_gates(attempt_id, replace(result, spans=spans))

    def judged(self, result: JudgeResult) -> None:
        if not (job := self._jobs.pop(result.job_id, None)) or not (job.task_id and job.agent):
            return
        self._publish_verdicts(job, result.verdicts)
        if result.report:
            self._publish_cost(job.agent, job.task_id, result.report)
        self._add_gates(job.attempts[job.task_id], result, review=result.report)

    def _publish_cost(self, agent: str, task_id: str, report: AgentReport) -> None:
        self._publish(
            events.Spent(
                at=time.time(),
                agent=agent,
                task_id=task_id,
                cost_usd=report.cost_usd,
                estimated_cost_usd=report.estimated_cost_usd,
            )
        )

    def _add_gates(
        self, attempt_id: str, result: CheckResult | JudgeResult, review: AgentReport | None = None
    ) -> None:
        if not (attempt := self._board.attempt(attempt_id)):
            return
        if review and review.cost_usd is not None:
            attempt = replace(
                attempt,
                judge_cost_usd=(attempt.judge_cost_usd or 0.0) + review.cost_usd,
                judge_estimated_cost_usd=attempt.judge_estimated_cost_usd + review.estimated_cost_usd,
            )
        waited = _gap(attempt, Phase.WAIT, result.spans[0].start) if result.spans else ()
        spans = (*attempt.spans, *waited, *result.spans)
        self._board.put_attempt(replace(attempt, gates=attempt.gates + result.verdicts, spans=spans))

    def conclude(self, conclude: Conclude) -> None:
        if not (attempt := self._board.attempt(conclude.attempt_id)):
            return
        now = time.time()
        queued = conclude.landed_commit and attempt.run_id == self._config.run_id
        attempt = replace(
            attempt,
            finished_at=now,
            outcome=conclude.outcome,
            charged=attempt.charged and conclude.outcome is not Outcome.CANCELLED,
            failure=conclude.failure,
            landed_commit=conclude.landed_commit,
            spans=attempt.spans + (_gap(attempt, Phase.QUEUE, now) if queued else ()),
        )
        self._board.put_attempt(attempt)
        self._publish(events.AttemptFinished(at=now, attempt=attempt))

    def _publish_verdicts(self, job: _Job, verdicts: tuple[Verdict, ...]) -> None:
        for verdict in verdicts:
            self._publish(
                events.GateFinished(
                    at=time.time(), verdict=verdict, task_ids=tuple(job.attempts), lane=job.lane
                )
            )


def _gap(attempt: Attempt, phase: Phase, until: float) -> tuple[Span, ...]:
    """A span from the end of the attempt's last one to `until`, if any time lies between them."""
    since = attempt.spans[-1].end if attempt.spans else until
    return (Span(phase, since, until),) if since < until else ()
