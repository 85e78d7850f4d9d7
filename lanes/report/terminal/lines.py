"""A run as lines of text: one for each event worth telling."""

from collections.abc import Mapping
from typing import Literal

from lanes.model import events
from lanes.model.attempts import Outcome, Purpose
from lanes.model.events import AgentState
from lanes.model.tasks import DoneHow, Status
from lanes.model.text import listed, one_line, printable
from lanes.report.failures import led_by_tests
from lanes.report.records.status import moment
from lanes.report.wording import clock, counted

Tone = Literal["plain", "strong", "faint", "good", "bad", "warn", "busy"]
Line = list[tuple[str, Tone]]  # its text is already printable

DONE_WORDS = {
    DoneHow.LANDED: "landed",
    DoneHow.BRANCHED: "branched",
    DoneHow.MERGED: "merged",
    DoneHow.ANSWERED: "answered",
    DoneHow.CHILDREN: "closed",
    DoneHow.MARKED: "marked",
    DoneHow.IMPORTED: "imported",
}
PURPOSE_WORDS = {Purpose.ANSWER: "with answer", Purpose.NOTE: "with note", Purpose.ESCALATE: "escalated"}
_START_WORDS = {Purpose.FIRST: "started", Purpose.CONFLICT: "resolving", **PURPOSE_WORDS}
_OUTCOME_WORDS: dict[Outcome, tuple[str, Tone]] = {
    Outcome.QUESTION: ("question", "strong"),
    Outcome.ALREADY_DONE: ("found done", "strong"),
    Outcome.SPLIT: ("split", "strong"),
    Outcome.GAVE_UP: ("gave up", "warn"),
}
# These outcomes get no line, because the change of their task gets one.
_SHOWN_BY_TASK = (
    Outcome.LANDED,
    Outcome.BRANCHED,
    Outcome.PROPOSED,
    Outcome.ANSWERED,
    Outcome.HELD,
    Outcome.CANCELLED,
)


def parked_words(parked: int, questions: int) -> list[tuple[str, Tone]]:
    """A task with a question is parked too, but is counted apart because it has not failed."""
    found: list[tuple[str, Tone]] = [(f"{parked - questions:,} parked", "bad")] if parked > questions else []
    return [*found, (counted(questions, "question"), "warn")] if questions else found


def plain(line: Line) -> str:
    return "".join(text for text, _ in line).rstrip()


def _labelled(word: str, tone: Tone, text: str) -> Line:
    return [(f"{word:<11} ", tone), (text, "plain")]


def named(task_id: str, title: str) -> str:
    return one_line(task_id, 80) + ("" if title in ("", task_id) else f"  {one_line(title)}")


def about(task_id: str, why: str | None) -> str:
    return one_line(task_id, 80) + (f": {one_line(why, 500)}" if why else "")


def progress_line(event: events.Event, last_agents: Mapping[str, str]) -> Line | None:
    """`last_agents` has, by task ID, the agent of the last pass that started before this event."""
    match event:
        case events.RunStarted():
            waiting = event.counts.get(Status.TODO, 0) + event.counts.get(Status.IN_PROGRESS, 0)
            agents = (
                f"{counted(event.lanes, 'lane')} of {listed(event.agents)}" if event.agents else "no lanes"
            )
            return _labelled(
                "run", "strong", f"{counted(waiting, 'task')}, {agents}, onto {one_line(event.target)}"
            )
        case events.AttemptStarted(attempt=attempt):
            word = _START_WORDS.get(attempt.purpose, attempt.purpose)
            # An uncharged pass is repeated with the same purpose, but the task changed hands only once.
            if attempt.purpose is Purpose.ESCALATE and last_agents.get(attempt.task_id) == attempt.agent:
                word = "started"
            where = f"lane {attempt.lane}, {one_line(attempt.agent)}"
            return _labelled(word, "busy", f"{named(attempt.task_id, event.title)}  ({where})")
        case events.AttemptFinished(attempt=attempt) if attempt.outcome not in (None, *_SHOWN_BY_TASK):
            detail = attempt.report.detail if attempt.report else ""
            failure = attempt.failure
            why = led_by_tests(failure.summary, failure.tests[:1])[0] if failure else detail
            if attempt.outcome in _OUTCOME_WORDS:
                return _labelled(*_OUTCOME_WORDS[attempt.outcome], about(attempt.task_id, why))
            word = "lost a race" if failure and failure.lost_race else str(attempt.outcome)
            return _labelled(word, "warn", about(attempt.task_id, why))
        case events.TaskChanged():
            return _task_line(event)
        case events.AgentChanged():
            until = f" until {clock(moment(event.until), moment(event.at))}" if event.until else ""
            state = (
                f"active on up to {counted(event.cap, 'lane')}"
                if event.state is AgentState.ACTIVE
                else event.state
            )
            return _labelled("agent", "warn", about(f"{event.agent} is {state}{until}", event.reason))
        case events.RunAdjusted():
            doing = (
                f"stopping ({event.stopping})" if event.stopping else "paused" if event.paused else "running"
            )
            return _labelled("run", "strong", f"{doing}, {counted(event.lanes, 'lane')}")
        case events.CheckFlaked():
            return _labelled("flaky", "warn", f"{one_line(event.command)} failed, then passed")
        case events.HookFinished(ok=False):
            return _labelled("hook", "warn", about(f"{event.hook} failed", f"{event.detail} ({event.log})"))
        case events.Notice(level="warning"):
            return _labelled("warning", "warn", printable(event.text))
        case events.Notice():
            return _labelled("note", "faint", printable(event.text))
        case _:
            return None


def _task_line(event: events.TaskChanged) -> Line | None:
    if event.previous is None:
        return _labelled("added", "faint", named(event.task_id, event.title))
    if event.status is Status.DONE and event.previous is not Status.DONE:
        word = DONE_WORDS[event.done_how] if event.done_how else "done"
        line = _labelled(word, "good", named(event.task_id, event.title))
        return [*line, (f"  {one_line(event.commit)[:8]}", "faint")] if event.commit else line
    if event.status is Status.PARKED:
        return _labelled("parked", "bad", about(event.task_id, event.reason))
    if event.status is Status.CANCELLED:
        return _labelled("cancelled", "warn", about(event.task_id, event.reason))
    if event.pull_request:
        line = _labelled("in review", "good", named(event.task_id, event.title))
        return [*line, (f"  {one_line(event.pull_request, 300)}", "faint")]
    if event.status is Status.IN_PROGRESS and event.reason:
        return _labelled("held", "warn", about(event.task_id, event.reason))
    return None
