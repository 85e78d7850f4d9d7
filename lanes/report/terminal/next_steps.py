"""The commands that close a summary."""

from typing import NamedTuple

from lanes.model.events import StopReason
from lanes.model.hints import UNKNOWN_RUN, Hint, id_argument
from lanes.model.overview import Overview
from lanes.model.review import Need
from lanes.model.tasks import OPEN, DoneHow, Status
from lanes.report.records.status import RunStatus
from lanes.report.terminal.lines import Line

_WIDEST_COLUMN = 50


class Step(NamedTuple):
    command: str
    why: str
    remark: str = ""


def rerun_hint(status: RunStatus) -> Hint | None:
    """None if the run is still going on, or has left nothing to carry on."""
    if status.state == "running" or status.stop_reason is StopReason.DRAINED:
        return None
    return status.rerun or UNKNOWN_RUN


def steps_after_run(status: RunStatus) -> list[Step]:
    steps = _review_steps(status)
    rerun = None if _is_cleared(status) else rerun_hint(status)
    if rerun:
        steps.append(Step(rerun.command, _why_rerun(status), rerun.remark))
    if status.run_queued != rerun:
        steps += _queue_steps(status, "run what is queued")
    if Need.IN_REVIEW in status.review_counts:
        steps.append(Step("lanes sync", "see what has been merged; a run also answers the reviews"))
    if DoneHow.BRANCHED in status.done:
        steps.append(Step("git branch --list 'lanes/*'", "see the tasks' branches"))
    counts = status.board_counts or status.counts
    if status.attempts or status.done:
        steps.append(Step("lanes report", "see each diff, the timeline and the cost"))
    elif status.exit_code == 0 and not any(counts.values()):
        steps.append(Step("lanes task create TITLE", "put a task on the board"))
    if counts[Status.DONE] > sum(status.done.values()):
        steps.append(Step("lanes runs", "see what other runs did"))
    return steps


def steps_for_board(board: Overview, *, running: bool) -> list[Step]:
    """For a board whose run goes on, or that has had none."""
    why = "run what this run leaves, once it has ended" if running else "run what is queued"
    return _review_steps(board) + _queue_steps(board, why)


def next_section(steps: list[Step]) -> list[Line]:
    # A long command must not push the other explanations off the screen.
    width = max((len(step.command) for step in steps if len(step.command) <= _WIDEST_COLUMN), default=0)
    lines: list[Line] = []
    for step in steps:
        lines.append([(f"  {step.command:<{width}}  ", "plain"), (step.why, "faint")])
        if step.remark:
            lines.append([(f"    {step.remark}", "warn")])
    return [[("Next", "strong")], *lines] if steps else []


def _review_steps(board: Overview) -> list[Step]:
    steps = []
    if board.review_counts.keys() - {Need.IN_REVIEW}:
        steps.append(Step("lanes review", "go through what needs you, with each diff"))
    failed = (row for row in board.review if row.need in (Need.PARKED, Need.REFUSED) and row.attempted)
    if first := next(failed, None):
        steps.append(Step(f"lanes logs {id_argument(first.task_id)}", "see what the agent did"))
    # `--parked` would also throw away a question, or work that needs only to be accepted.
    failures = board.review_counts.get(Need.PARKED, 0)
    if failures > 1 and board.board_counts and failures == board.board_counts[Status.PARKED]:
        steps.append(Step("lanes task retry --parked", "queue them all; --note TEXT gives a hint"))
    return steps


def _queue_steps(board: Overview, why: str) -> list[Step]:
    return [Step(board.run_queued.command, why, board.run_queued.remark)] if board.run_queued else []


def _is_cleared(status: RunStatus) -> bool:
    """Whether the run stopped for tasks that have all been done or cancelled since."""
    if status.stop_reason is not StopReason.STUCK or status.detail or not status.board_counts:
        return False
    return not any(status.board_counts[each] for each in (*OPEN, Status.PARKED))


def _why_rerun(status: RunStatus) -> str:
    was_stuck = status.stop_reason is StopReason.STUCK and not (status.detail or status.queued_obstacles)
    is_repaired = was_stuck and status.run_queued is not None and status.run_queued == status.rerun
    nothing_to_mend = is_repaired or status.exit_code in (0, 130) or status.state == "died"
    return "carry on" if nothing_to_mend else "carry on, once that is put right"
