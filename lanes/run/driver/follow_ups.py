"""Files the follow-ups of a pass, and makes them the task's parts if its agent asked for that."""

from collections.abc import Callable

from msgspec.structs import replace

from lanes.board.follow_ups import file_follow_ups
from lanes.board.splitting import split
from lanes.board.store import Board
from lanes.model.attempts import Gate
from lanes.model.errors import LanesError
from lanes.model.jobs import AttemptResult
from lanes.model.tasks import Status
from lanes.model.text import listed, one_line

NOTE = "possible-parts"


def take_follow_ups(
    board: Board, task_id: str, result: AttemptResult, tell: Callable[[str], None]
) -> AttemptResult:
    """A split that cannot be made comes back as giving up."""
    filed = file_follow_ups(board, result.follow_ups, task_id) if result.follow_ups else []
    if filed:
        tell(f"The agent of {one_line(task_id)} filed {listed(filed)}.")
    note, failure, report = f"{NOTE}:{task_id}", result.failure, result.report
    filed = list(dict.fromkeys((*(board.note(note, list[str]) or ()), *filed)))
    if not filed and not (failure and failure.gate is Gate.SPLIT):
        return result
    # A pass that is cut short, asks or misses a note is carried on, and may have filed some of the parts.
    goes_on = result.cancelled or not (report and report.ending.charged) or _is_overtaken(board, task_id)
    is_kept = goes_on or (failure and failure.gate is Gate.QUESTION)
    board.set_note(note, filed if filed and is_kept else None)
    if goes_on or not failure or failure.gate is not Gate.SPLIT:
        return result
    try:
        split(board, task_id, filed)
    except LanesError as error:
        said = f". It said: {one_line(failure.output, 200)}" if failure.output else ""
        summary = f"The agent asked to split it, but {error}{said}"
        return replace(result, failure=replace(failure, gate=Gate.GAVE_UP, summary=summary))
    return result


def _is_overtaken(board: Board, task_id: str) -> bool:
    """Whether a person has changed the task during the pass, so that its outcome does not count."""
    progress = board.progress(task_id)
    is_outdated = progress.unread_note or (progress.assignment is not None and progress.assignment.outdated)
    return is_outdated or board.task(task_id).status is not Status.IN_PROGRESS
