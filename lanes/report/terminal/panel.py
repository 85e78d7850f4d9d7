"""Lays a running run out in a given number of rows and columns."""

from collections import Counter
from datetime import datetime

from lanes.model.attempts import Phase, Purpose
from lanes.model.events import AgentState
from lanes.model.tasks import Status
from lanes.model.text import one_line
from lanes.model.workers import MOST_LANES, Role, Worker, role_of
from lanes.report.limits import latest_sentence
from lanes.report.records.status import LaneStatus, RunStatus
from lanes.report.terminal.lines import PURPOSE_WORDS, Line, Tone, about, parked_words
from lanes.report.wording import clock, cost, counted, duration

# The mark of a lane in the overview, which reads without colour too.
_PHASES: dict[Phase | None, tuple[str, Tone]] = {
    Phase.PREPARE: ("p", "faint"),
    Phase.SETUP: ("s", "faint"),
    Phase.AGENT: ("A", "busy"),
    Phase.COMMIT: ("m", "plain"),
    Phase.WAIT: ("w", "faint"),
    Phase.CHECK: ("C", "warn"),
    Phase.JUDGE: ("J", "warn"),
    Phase.QUEUE: ("q", "good"),
    None: (".", "faint"),
}
_ROOM_FOR_TITLE_AND_ACTION = 50
# For text that is printed once, where every lane gets its row.
PLAIN_WIDTH, PLAIN_HEIGHT = 120, 3 * MOST_LANES


def panel(status: RunStatus, now: datetime, width: int, height: int) -> list[Line]:
    """Gives each lane and checker a row, if they all fit.

    If not, the checkers share one line. If the lanes still do not fit, each becomes one mark in a grid, and
    the rows that are left go to those that have worked longest.
    """
    head = [_progress(status, now, width), _facts(status)]
    if status.limits:
        head.append([(latest_sentence(status.limits), "faint")])
    foot = _agents(status, now)
    lanes = [lane for lane in status.lanes if role_of(lane.lane) is Role.LANE]
    checkers = [lane for lane in status.lanes if role_of(lane.lane) is Role.CHECKER]
    # Idle checkers count too, so that the layout stays as it is while checks start and end.
    most_checkers = max(len(checkers), status.limits.check_jobs if status.limits and status.checks else 0)
    room = height - len(head) - len(foot) - 1
    if len(lanes) + most_checkers <= room:
        lanes += checkers
    elif most_checkers:
        foot.insert(0, _checkers(checkers, most_checkers, now))
        room -= 1
    waits_for = status.limits.waits_for if status.limits and not status.stopping else ""
    if len(lanes) <= room:
        body = _table(lanes, now, width, waits_for)
    else:
        body = _overview(lanes, width, waits_for)
        # The lanes that have worked longest come first, because they may need a person's attention.
        working = sorted((lane for lane in lanes if lane.since), key=lambda lane: lane.since or now)
        room -= len(body) + 1
        if working and room > 0:
            body += _table(working[:room], now, width, waits_for)
            if len(working) > room:
                body.append([(f"     … and {len(working) - room:,} more at work", "faint")])
    return (head + body[: max(0, height - len(head) - len(foot))] + foot)[:height]


def _progress(status: RunStatus, now: datetime, width: int) -> Line:
    done, parked = sum(status.done.values()), status.needs_person_count
    total = done + parked + status.counts[Status.TODO] + status.counts[Status.IN_PROGRESS]
    words: Line = [(f"  {done:,}/{total:,} done", "strong")]
    for part in parked_words(parked, status.questions):
        words += [(" · ", "plain"), part]
    words.append((f" · {duration((now - status.started_at).total_seconds())}", "plain"))
    if status.stopping or status.paused:
        words += [(" · ", "plain"), ("stopping" if status.stopping else "paused", "warn")]
    elif status.estimated_finish_at and status.estimated_finish_at > now:
        words.append(
            (f" · about {duration((status.estimated_finish_at - now).total_seconds())} left", "plain")
        )
    size = max(5, min(40, width - 56))
    filled = size * done // max(total, 1)
    failed = size * (done + parked) // max(total, 1) - filled
    return [("━" * filled, "good"), ("━" * failed, "bad"), ("─" * (size - filled - failed), "faint"), *words]


def _facts(status: RunStatus) -> Line:
    queue = f"{status.queue.tasks:,} waiting" if status.queue.tasks else "empty"
    if status.queue.checking:
        queue += f", {status.queue.checking:,} in check"
    if status.queue.awaiting_judge:
        queue += f" · {status.queue.awaiting_judge:,} waiting for a judge"
    reported = status.total_cost_usd is not None or status.unknown_cost_passes
    spent = cost(status.total_cost_usd, status.estimated_cost_usd, status.unknown_cost_passes)
    spent = spent if reported else "no cost reported yet"
    return [(f"{one_line(status.target, 24)} {status.tip[:8]} · merge queue: {queue} · {spent}", "plain")]


def _agents(status: RunStatus, now: datetime) -> list[Line]:
    lines: list[Line] = []
    for name, agent in status.agents.items():
        if agent.state is not AgentState.ACTIVE:
            until = f" until {clock(agent.until, now)}" if agent.until else ""
            lines.append([(about(f"{name} is {agent.state}{until}", agent.reason), "warn")])
    return lines


def _checkers(working: list[LaneStatus], most: int, now: datetime) -> Line:
    since = min((checker.since for checker in working if checker.since), default=None)
    longest = f", the longest for {duration((now - since).total_seconds())}" if since else ""
    return [(f"{len(working):,} of {counted(most, 'checker')} at work{longest}", "plain")]


def _overview(lanes: list[LaneStatus], width: int, waits_for: str) -> list[Line]:
    phases = Counter(lane.phase for lane in lanes)
    legend: Line = [(f"{counted(len(lanes), 'lane')}:", "plain")]
    for phase, (mark, tone) in _PHASES.items():
        if phases[phase]:
            legend += [(f"  {mark}", tone), (f" {phase or 'idle'} {phases[phase]}", "plain")]
    if phases[None] and waits_for:
        legend.append((f", waiting for {waits_for}", "faint"))
    across = max(8, (width - 1) // 8 * 8)
    marks = [_PHASES[lane.phase] for lane in lanes]
    return [legend, *(marks[start : start + across] for start in range(0, len(marks), across))]


def _table(lanes: list[LaneStatus], now: datetime, width: int, waits_for: str) -> list[Line]:
    task_width = min(max(4, width // 5), max((len(lane.task_id or "") for lane in lanes), default=0))
    agent_width = min(10, max((len(lane.agent or "") for lane in lanes), default=0))
    widths = (max(4, task_width), max(5, agent_width))
    heading = f"lane {_cell('task', widths[0])}{_cell('agent', widths[1])}{_cell('phase', 7)}  time"
    rows = (_row(lane, now, widths, width - len(heading) - 3, waits_for) for lane in lanes)
    return [[(heading, "faint")], *rows]


def _row(lane: LaneStatus, now: datetime, widths: tuple[int, int], room: int, waits_for: str) -> Line:
    worker = Worker.from_number(lane.lane)
    checker = worker.role is Role.CHECKER
    number = f"q{worker.ordinal}" if checker else str(worker.ordinal)
    if lane.since is None:
        waiting = f", waiting for {waits_for}" if waits_for and not checker else ""
        return [(f"{number:>4} idle{waiting}", "faint")]
    title = lane.title or ("the merged tree" if checker else "")
    title = "" if title == lane.task_id else title
    purpose = lane.purpose or Purpose.FIRST
    action = lane.action if lane.phase is Phase.AGENT else None
    if action and title:
        title = _cell(title, room * 2 // 5) if room >= _ROOM_FOR_TITLE_AND_ACTION else ""
    return [
        (f"{number:>4} ", "faint"),
        (_cell(lane.task_id or "", widths[0]), "strong"),
        (_cell(lane.agent or "", widths[1]), "plain"),
        (_cell(lane.phase or "start", 7), _PHASES[lane.phase][1]),
        (f"{duration((now - lane.since).total_seconds()):>6}  ", "plain"),
        ("" if purpose is Purpose.FIRST else f"{PURPOSE_WORDS.get(purpose, purpose)}: ", "warn"),
        (title, "plain"),
        (action or "", "faint"),
    ]


def _cell(text: str, width: int) -> str:
    return one_line(text, width).ljust(width + 2)
