"""Says which hook an event fires, and with what in its variables."""

from collections.abc import Mapping

from msgspec import Struct

from lanes.model.attempts import Attempt, Outcome
from lanes.model.events import (
    AttemptFinished,
    AttemptStarted,
    Event,
    RunFinished,
    RunStarted,
    StopReason,
    TaskChanged,
)
from lanes.model.settings import HookName, Settings
from lanes.model.tasks import DoneHow, Status
from lanes.model.text import one_line

_COMPLETED = (DoneHow.LANDED, DoneHow.BRANCHED, DoneHow.MERGED, DoneHow.ANSWERED)
_SUCCEEDED = (
    Outcome.LANDED,
    Outcome.BRANCHED,
    Outcome.PROPOSED,
    Outcome.ANSWERED,
    Outcome.HELD,
    Outcome.SAVED,
)
_LONGEST_VALUE = 4000  # the kernel refuses to start a program with a huge variable


class HookCall(Struct, frozen=True):
    hook: HookName
    variables: dict[str, str]
    task_id: str | None = None


class HookCalls:
    """Follows one run's events. The variables without LANES_ in front are those of YYLO's hooks."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._started_at: float | None = None
        self._target: str | None = None
        self._running: dict[str, int] = {}  # attempt ID: its place among the run's attempts
        self._iterations = 0
        self._successes = 0

    def before_run(self) -> HookCall:
        return self._call("PRE_RUN", {})

    def during_run(self, event: Event) -> HookCall | None:
        variables: dict[str, object]
        match event:
            case RunStarted():
                self._started_at, self._target = event.at, event.target
                agents = ",".join(event.agents)
                variables = {"LANES_BASE_SHA": event.base, "JUNO_SUBAGENT": agents, "JUNO_BACKEND": "shell"}
                return self._call("START_RUN", variables)
            case AttemptStarted(attempt=attempt):
                self._iterations += 1
                self._running[attempt.id] = self._iterations
                variables = _of_attempt(attempt, self._iterations) | {
                    "LANES_TASK_TITLE": one_line(event.title, 500)
                }
                return self._call("START_ITERATION", variables, attempt.task_id)
            # Held or saved work finishes again when it is taken up, and that is no new iteration.
            case AttemptFinished(attempt=attempt) if attempt.id in self._running:
                if attempt.outcome in _SUCCEEDED:
                    self._successes += 1
                variables = _of_attempt(attempt, self._running.pop(attempt.id)) | _of_outcome(
                    attempt, event.at
                )
                return self._call("END_ITERATION", variables, attempt.task_id)
            case TaskChanged() if event.previous not in (None, event.status):
                return self._of_task(event)
            case _:
                return None

    def after_run(self, event: RunFinished) -> list[HookCall]:
        variables = {
            "LANES_STOP_REASON": event.stop_reason,
            "LANES_EXIT_CODE": event.exit_code,
            "LANES_REASON": event.detail,
            "JUNO_STATUS": "completed" if event.exit_code == 0 else "failed",
            "JUNO_SUCCESS": event.exit_code == 0,
            "JUNO_DURATION": round((event.at - (self._started_at or event.at)) * 1000),
            "JUNO_TOTALITERATIONS": self._iterations,
            "JUNO_SUCCESSFULITERATIONS": self._successes,
            "JUNO_FAILEDITERATIONS": self._iterations - self._successes,
        }
        end = self._call("END_RUN", variables)
        if event.stop_reason in (StopReason.STALE, StopReason.STUCK):
            return [self._call("ON_STALE", variables), end]
        return [end]

    def _of_task(self, event: TaskChanged) -> HookCall | None:
        variables: dict[str, object] = {"LANES_TASK_TITLE": one_line(event.title, 500)}
        if event.status is Status.PARKED:
            return self._call("ON_PARK", variables | {"LANES_REASON": event.reason or ""}, event.task_id)
        if event.status is Status.DONE and event.done_how in _COMPLETED:
            variables |= {"LANES_COMMIT": event.commit or "", "LANES_DONE_HOW": event.done_how}
            return self._call("ON_LAND", variables, event.task_id)
        return None

    def _call(self, hook: HookName, own: Mapping[str, object], task_id: str | None = None) -> HookCall:
        variables = {
            "LANES_HOOK": hook,
            "HOOK_TYPE": hook,
            "LANES_TARGET": self._target,
            "LANES_TASK_ID": task_id,
            "ASSIGNED_TASK_ID": task_id,
            "TOTAL_ITERATIONS": self._iterations,
            "JUNO_MAXITERATIONS": self._settings.max_iterations or -1,
            **own,
        }
        return HookCall(
            hook, {name: as_variable(v) for name, v in variables.items() if v is not None}, task_id
        )


def as_variable(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text[:_LONGEST_VALUE].replace("\0", "").encode(errors="replace").decode()


def _of_attempt(attempt: Attempt, iteration: int) -> dict[str, object]:
    return {
        "LANES_ATTEMPT": attempt.number,
        "LANES_LANE": attempt.lane,
        "LANES_AGENT": attempt.agent,
        "LANES_LOG": attempt.log,
        "ITERATION": iteration,
        "JUNO_ITERATIONNUMBER": iteration,
        "JUNO_SUBAGENT": attempt.agent,
        "JUNO_REQUESTID": attempt.id,
    }


def _of_outcome(attempt: Attempt, now: float) -> dict[str, object]:
    report = attempt.report
    session = attempt.session_id
    succeeded = attempt.outcome in _SUCCEEDED
    return {
        "LANES_OUTCOME": attempt.outcome,
        "LANES_REASON": attempt.failure.summary if attempt.failure else "",
        "LANES_COST_USD": report.cost_usd if report else None,
        "LANES_ESTIMATED_COST_USD": (report.estimated_cost_usd or None) if report else None,
        "LANES_SESSION_ID": session,
        "SESSION_ID": session,
        "JUNO_SESSIONID": session,
        "JUNO_SUCCESS": succeeded,
        "JUNO_TOOLCALLSTATUS": "completed" if succeeded else "failed",
        "JUNO_DURATION": round(((attempt.finished_at or now) - attempt.started_at) * 1000),
    }
