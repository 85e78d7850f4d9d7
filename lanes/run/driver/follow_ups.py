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
    """Returns the result to go on with. If the split cannot be made, the agent counts as having given up.

    An agent may file some of its parts in one pass, and ask for the split in a later one. So the IDs stay in
    a note on the board while its work goes on: after a pass that does not count, or that ends in a question.
    """
    filed = file_follow_ups(board, result.follow_ups, task_id) if result.follow_ups else []
    if filed:
        tell(f"The agent of {one_line(task_id)} filed {listed(filed)}.")
    note, failure, report = f"{NOTE}:{task_id}", result.failure, result.report
    gate = failure.gate if failure else None
    parts = list(dict.fromkeys((*(board.note(note, list[str]) or ()), *filed)))
    if not parts and gate is not Gate.SPLIT:
        return result
    counts = report and report.ending.charged and not (result.cancelled or _is_overtaken(board, task_id))
    goes_on = not counts or gate is Gate.QUESTION
    board.set_note(note, parts if parts and goes_on else None)
    if not (counts and failure and gate is Gate.SPLIT):
        return result
    try:
        split(board, task_id, parts)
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
