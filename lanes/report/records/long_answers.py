"""Keeps a long answer from being repeated whole in every field that holds it."""

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.model.events import AgentFinished, AttemptFinished, Event
from lanes.model.layout import Layout

_LONGEST_REPEATED = 1 << 16
_KEPT_OF_A_REPEAT = 1000
_LEFT_OUT = "characters left out. The task's record has the whole response."


def shortened(answer: str, kept: int) -> str:
    """Keeps the start and the end, where a verdict or a summary comes."""
    if len(answer) <= kept:
        return answer
    gap = f"[lanes: {len(answer) - kept} {_LEFT_OUT}]"
    return f"{answer[: kept // 2]}\n{gap}\n{answer[-(kept - kept // 2) :]}"


def as_repeat(answer: str) -> str:
    """The answer as it is written where another field or file has it whole."""
    return shortened(answer, _KEPT_OF_A_REPEAT) if len(answer) > _LONGEST_REPEATED else answer


def as_stored(event: Event) -> Event:
    if isinstance(event, AgentFinished | AttemptFinished) and (report := event.attempt.report):
        report = replace(report, response=as_repeat(report.response))
        return replace(event, attempt=replace(event.attempt, report=report))
    return event


def as_published(event: Event, layout: Layout) -> Event:
    """Undoes `as_stored`."""
    if not (isinstance(event, AgentFinished | AttemptFinished) and (report := event.attempt.report)):
        return event
    if _LEFT_OUT in report.response:
        with Board(layout) as board:
            stored = board.attempt(event.attempt.id)
        if stored and stored.report:
            return replace(event, attempt=replace(event.attempt, report=stored.report))
    return event
