"""Lists what needs a person, and runs the tasks that they have decided on."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lanes.actions.single_task import see_through, unmet_blockers
from lanes.board.access import board_to_change
from lanes.board.review import review_items
from lanes.board.store import Board
from lanes.model.events import Listener, RunFinished
from lanes.model.layout import Layout
from lanes.model.review import ReviewItem
from lanes.model.settings import Settings
from lanes.run.startup.saved_flags import inherited_settings

_USUAL_LANES = 4


class Batch(NamedTuple):
    """Tasks whose last runs had the same gates, so that one run can take them all."""

    settings: Settings
    task_ids: list[str]


def review(layout: Layout) -> list[ReviewItem]:
    with Board(layout) as board:
        return review_items(board)


def batches(layout: Layout, task_ids: Sequence[str]) -> list[Batch]:
    """A task that still waits for a blocker is left out, since its run would pay for that too."""
    found: list[Batch] = []
    with Board(layout) as board:
        for task in map(board.task, task_ids):
            if unmet_blockers(board, task):
                continue
            settings = replace(inherited_settings(board, task.id, {}), ray=None)
            if not (batch := next((each for each in found if each.settings == settings), None)):
                found.append(batch := Batch(settings, []))
            batch.task_ids.append(task.id)
        return [Batch(_as_before(board, batch), batch.task_ids) for batch in found]


def run_batch(layout: Layout, batch: Batch, listeners: Sequence[Listener]) -> RunFinished | None:
    with board_to_change(layout) as board:
        return see_through(board, batch.task_ids, batch.settings, listeners)


def _as_before(board: Board, batch: Batch) -> Settings:
    """Each agent gets the model that it had, and each conversation its lane."""
    last = [
        each for task_id in batch.task_ids for each in board.attempts(task_id, last=1, long_answers=False)
    ]
    models = (
        f"{each.agent}={each.model}" for each in last if each.model and not board.task(each.task_id).model
    )
    lanes = max(batch.settings.lanes or _USUAL_LANES, *(each.lane for each in last), 1)
    return replace(batch.settings, model=(*batch.settings.model, *dict.fromkeys(models)), lanes=lanes)
