"""A run in lines of text: one for each event worth telling, and the closing summary."""

import shlex
from typing import Literal

from lanes.model import events
from lanes.model.attempts import Outcome, Purpose
from lanes.model.events import AgentState, StopReason
from lanes.model.tasks import DoneHow, Status
from lanes.model.text import listed, one_line, printable
from lanes.report.status import RunStatus, moment
from lanes.report.wording import clock, cost, counted, duration

Tone = Literal["plain", "strong", "faint", "good", "bad", "warn", "busy"]
Line = list[tuple[str, Tone]]  # its text is already printable

DONE_WORDS = {
    DoneHow.LANDED: "landed",
    DoneHow.BRANCHED: "branched",
    DoneHow.ANSWERED: "answered",
    DoneHow.CHILDREN: "closed",
    DoneHow.MARKED: "marked",
    DoneHow.IMPORTED: "imported",
}
STOP_WORDS = {
    StopReason.DRAINED: "Drained the board",
    StopReason.MAX_ITERATIONS: "Reached --max-iterations",
    StopReason.MAX_COST: "Reached --max-cost",
    StopReason.MAX_TIME: "Reached --max-time",
    StopReason.STOPPED: "Stopped as asked",
    StopReason.BASELINE_RED: "The checks fail on the target",
    StopReason.NO_AGENT: "No agent can work",
    StopReason.ERROR: "The run failed",
    StopReason.STALE: "Stale: too many tasks were parked in a row",
    StopReason.STUCK: "Stuck: what is left needs a person",
    StopReason.INTERRUPTED: "Interrupted",
}
_MOST_LISTED = 20


def plain(line: Line) -> str:
    return "".join(text for text, _ in line).rstrip()


def _told(word: str, tone: Tone, text: str) -> Line:
    return [(f"{word:<11} ", tone), (text, "plain")]


def _named(task_id: str, title: str) -> str:
    return one_line(task_id, 80) + ("" if title in ("", task_id) else f"  {one_line(title)}")


def _about(task_id: str, why: str | None) -> str:
    return one_line(task_id, 80) + (f": {one_line(why, 500)}" if why else "")


def progress_line(event: events.Event) -> Line | None:
    match event:
        case events.RunStarted():
            waiting = event.counts.get(Status.TODO, 0) + event.counts.get(Status.IN_PROGRESS, 0)
            crew = f"{counted(event.lanes, 'lane')} of {listed(event.agents)}" if event.agents else "no lanes"
            return _told(
                "run", "strong", f"{counted(waiting, 'task')}, {crew}, onto {one_line(event.target)}"
            )
        case events.AttemptStarted(attempt=attempt):
            word = {Purpose.FIRST: "started", Purpose.CONFLICT: "resolving"}.get(
                attempt.purpose, attempt.purpose
            )
            where = f"lane {attempt.lane}, {one_line(attempt.agent)}"
            return _told(word, "busy", f"{_named(attempt.task_id, event.title)}  ({where})")
        case events.AttemptFinished(attempt=attempt) if attempt.outcome not in (
            *(None, Outcome.LANDED, Outcome.BRANCHED, Outcome.ANSWERED, Outcome.HELD, Outcome.CANCELLED),
        ):
            why = attempt.failure.summary if attempt.failure else attempt.report and attempt.report.detail
            return _told(str(attempt.outcome), "warn", _about(attempt.task_id, why))
        case events.TaskChanged():
            return _task_line(event)
        case events.AgentChanged():
            until = f" until {clock(moment(event.until), moment(event.at))}" if event.until else ""
            state = (
                f"active on up to {counted(event.cap, 'lane')}"
                if event.state is AgentState.ACTIVE
                else event.state
            )
            return _told("agent", "warn", _about(f"{event.agent} is {state}{until}", event.reason))
        case events.RunAdjusted():
            doing = (
                f"stopping ({event.stopping})" if event.stopping else "paused" if event.paused else "running"
            )
            return _told("run", "strong", f"{doing}, {counted(event.lanes, 'lane')}")
        case events.CheckFlaked():
            return _told("flaky", "warn", f"{one_line(event.command)} failed, then passed")
        case events.HookFinished(ok=False):
            return _told("hook", "warn", _about(f"{event.hook} failed", f"{event.detail} ({event.log})"))
        case events.Notice(level="warning"):
            return _told("warning", "warn", printable(event.text))
        case events.Notice():
            return _told("note", "faint", printable(event.text))
        case _:
            return None


def _task_line(event: events.TaskChanged) -> Line | None:
    if event.previous is None:
        return _told("added", "faint", _named(event.task_id, event.title))
    if event.status is Status.DONE and event.previous is not Status.DONE:
        word = DONE_WORDS[event.done_how] if event.done_how else "done"
        line = _told(word, "good", _named(event.task_id, event.title))
        return [*line, (f"  {one_line(event.commit)[:8]}", "faint")] if event.commit else line
    if event.status is Status.PARKED:
        return _told("parked", "bad", _about(event.task_id, event.reason))
    if event.status is Status.CANCELLED:
        return _told("cancelled", "warn", _about(event.task_id, event.reason))
    if event.status is Status.IN_PROGRESS and event.reason:
        return _told("held", "warn", _about(event.task_id, event.reason))
    return None


def headline(status: RunStatus) -> str:
    if status.state == "died":
        return f"The run died (process {status.pid} is gone)"
    return STOP_WORDS[status.stop_reason] if status.stop_reason else "Still running"


def summary(status: RunStatus) -> list[Line]:
    """Of a run that has ended: what landed, what did not and why, what it cost, and what to type next."""
    tone: Tone = "good" if status.exit_code == 0 else "bad" if status.exit_code == 1 else "warn"
    took = duration((status.updated_at - status.started_at).total_seconds())
    facts = [f"{number:,} {DONE_WORDS[how]}" for how, number in status.done.items()] or ["nothing landed"]
    left = status.counts[Status.TODO] + status.counts[Status.IN_PROGRESS]
    for number, word in ((status.counts[Status.PARKED], "parked"), (left, "left")):
        facts += [f"{number:,} {word}"] * bool(number)
    facts += [
        counted(status.attempts, "attempt"),
        took,
        cost(status.total_cost_usd, status.unknown_cost_passes),
    ]
    lines: list[Line] = [[(f"{headline(status)}.", tone)]]
    lines += ([(f"  {printable(text)}", "plain")] for text in status.detail.splitlines())
    lines.append([(" · ".join(facts), "plain")])
    for section in (
        _done_section(status),
        needs_person_section(status),
        _remarks(status),
        _next_steps(status),
    ):
        lines += [[], *section] if section else []
    return lines


def _done_section(status: RunStatus) -> list[Line]:
    moved = (
        f", {one_line(status.target)} {status.base[:8]}..{status.tip[:8]}"
        if status.tip != status.base
        else ""
    )
    lines: list[Line] = [[("Done", "strong"), (moved, "plain")]]
    if earlier := sum(status.done.values()) - len(status.last_done):
        lines.append([(f"  … {earlier:,} before these", "faint")])
    for task in status.last_done:
        mark = one_line(task.commit)[:8] if task.commit else DONE_WORDS[task.done_how or DoneHow.MARKED]
        lines.append([(f"  {mark:<8}  ", "faint"), (_named(task.task_id, task.title), "plain")])
    return lines if status.last_done else []


def needs_person_section(status: RunStatus) -> list[Line]:
    lines: list[Line] = [[("Needs you", "strong")]]
    for task_id, why in list(status.needs_person.items())[:_MOST_LISTED]:
        lines.append([(f"  {one_line(task_id, 80)}", "bad"), (f": {one_line(why, 500)}", "plain")])
    if status.needs_person_count > _MOST_LISTED:
        lines.append([(f"  … and {status.needs_person_count - _MOST_LISTED:,} more in the report", "faint")])
    return lines if status.needs_person else []


def _remarks(status: RunStatus) -> list[Line]:
    remarks = [f"Flaky check: {one_line(command)}" for command in status.flaky_checks]
    for name, agent in status.agents.items():
        if agent.state is AgentState.DROPPED and agent.reason not in status.detail:
            remarks.append(_about(f"Dropped {name}", agent.reason))
    if status.parked_earlier:
        remarks.append(f"Parked earlier: {listed(status.parked_earlier)}")
    return [[(remark, "warn")] for remark in remarks]


def typed(task_id: str) -> str:
    """A task's ID as the last word of a command that a person may paste."""
    if one_line(task_id) != task_id:
        return "ID"
    return ("-- " if task_id.startswith("-") else "") + shlex.quote(task_id)


def _next_steps(status: RunStatus) -> list[Line]:
    steps = []
    if status.parked:
        steps.append((f"lanes logs {typed(status.parked[0])}", "see what the agent did"))
        steps.append(
            (f"lanes task retry {typed(status.parked[0])}", "queue it again; --note TEXT gives a hint")
        )
    elif status.needs_person:
        steps.append((f"lanes task show {typed(next(iter(status.needs_person)))}", "see why it waits"))
    if status.stop_reason is not StopReason.DRAINED:
        steps.append(
            (
                "lanes run",
                "carry on"
                if status.exit_code in (0, 130) or status.state == "died"
                else "carry on, once that is put right",
            )
        )
    if status.attempts or status.done:
        steps.append(("lanes report", "see each diff, the timeline and the cost"))
    elif not any(status.counts.values()):
        steps.append(("lanes task create TITLE", "put a task on the board"))
    width = max((len(command) for command, _ in steps), default=0)
    lines: list[Line] = [[(f"  {command:<{width}}  ", "plain"), (why, "faint")] for command, why in steps]
    return [[("Next", "strong")], *lines] if steps else []
