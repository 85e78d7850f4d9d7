"""Lists what needs a person, and runs the tasks that they have decided on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from lanes.actions.single_task import run_or_wait, unmet_blockers
from lanes.board.access import board_to_change
from lanes.board.review import review_items
from lanes.board.store import Board
from lanes.model.events import Listener, RunFinished
from lanes.model.layout import Layout
from lanes.model.review import ReviewItem
from lanes.model.settings import Settings
from lanes.run.startup.saved_flags import inherited_settings
from lanes.settings.resolve import DEFAULT_LANES


@dataclass
class Batch:
    """Tasks whose last runs had the same gates and models, so that one run can take them all."""

    settings: Settings
    task_ids: list[str] = field(default_factory=list)
    models: dict[str, str | None] = field(default_factory=dict)  # by agent
    lanes: int = 1  # Enough for each conversation to have the lane where it began.

    def fits(self, settings: Settings, models: Mapping[str, str | None]) -> bool:
        return settings == self.settings and all(
            self.models.get(name, model) == model for name, model in models.items()
        )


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
            last = board.attempts(task.id, last=1, long_answers=False)
            models = {each.agent: each.model for each in last if not task.model}
            if not (batch := next((each for each in found if each.fits(settings, models)), None)):
                found.append(batch := Batch(settings))
            batch.task_ids.append(task.id)
            batch.models |= models
            batch.lanes = max([batch.lanes, *(each.lane for each in last)])
    return found


def run_batch(layout: Layout, batch: Batch, listeners: Sequence[Listener]) -> RunFinished | None:
    models = (f"{agent}={model}" for agent, model in batch.models.items() if model)
    lanes = max(batch.settings.lanes or DEFAULT_LANES, batch.lanes)
    settings = replace(batch.settings, model=(*batch.settings.model, *models), lanes=lanes)
    with board_to_change(layout) as board:
        return run_or_wait(board, batch.task_ids, settings, listeners)
