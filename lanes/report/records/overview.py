"""Reads how the whole board stands, for a run's summary and for `lanes status`."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import asdict, replace

from lanes.board import backup
from lanes.board.review import review_items
from lanes.board.run_commands import command_to_run
from lanes.board.store import Board
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.overview import Overview, ReviewRow
from lanes.model.review import Need, ReviewItem
from lanes.model.tasks import Status
from lanes.process.garbage import without_garbage_collection
from lanes.report.records.live_run import left_out
from lanes.report.records.status import RunStatus

_MOST_ROWS = 50  # of each need, so that many parked tasks do not hide a follow-up
_MOST_NAMED = 20
_MOST_TESTS = 3


def with_board_now(layout: Layout, status: RunStatus) -> RunStatus:
    return replace(status, **asdict(overview_now(layout, status.queued_obstacles)))


def overview_now(layout: Layout, obstacles: Mapping[str, str]) -> Overview:
    """Never creates a board. If the board cannot be read, the result has the reason in `board_error`."""
    try:
        if layout.board.exists():
            with Board(layout) as board:
                if not (loss := board.loss()):
                    return read_overview(board, obstacles)
        else:
            loss = backup.loss(layout)
    except LanesError as error:
        return Overview(board_error=str(error))
    return Overview(board_error=loss) if loss else Overview(board_counts=dict.fromkeys(Status, 0))


@without_garbage_collection()
def read_overview(board: Board, obstacles: Mapping[str, str]) -> Overview:
    """`obstacles` say why a run left tasks. One is kept if its task is queued, and waits for no other."""
    with board.snapshot():
        return overview_of(board, review_items(board, trusts_blockers=True), obstacles)


def overview_of(board: Board, items: Sequence[ReviewItem], obstacles: Mapping[str, str]) -> Overview:
    """Call it in the snapshot of the board from which `items` were read."""
    explained = {name for item in items for name in (item.task_id, *item.waiting)}
    queued = [name for name in board.open_ids() if name not in explained]
    if live := left_out(board, queued):
        queued = live.task_ids
    counts: Counter[Need] = Counter()
    rows = []
    for item in items:
        counts[item.need] += 1
        if counts[item.need] <= _MOST_ROWS:
            rows.append(_row(board, item))
    stalled = [name for name in queued if name in obstacles][:_MOST_ROWS]
    return Overview(
        board_counts=board.counts(),
        review=tuple(rows),
        review_count=len(items),
        review_counts=dict(counts),
        queued=tuple(queued[:_MOST_NAMED]),
        queued_count=len(queued),
        queued_obstacles={name: obstacles[name] for name in stalled},
        run_queued=command_to_run(board, queued, all_queued=True) if queued else None,
    )


def _held_up_by(board: Board, task_id: str) -> str:
    """A pull request has a row of its own, so it is not folded under the blocker that it is stacked on."""
    for blocker in filter(None, map(board.get, board.task(task_id).blocked_by)):
        if blocker.status in (Status.PARKED, Status.CANCELLED):
            return f" (waits for {blocker.id}, which is {blocker.status})"
    return ""


def _row(board: Board, item: ReviewItem) -> ReviewRow:
    last = board.attempts(item.task_id, last=1, long_answers=False)
    failure = last[0].failure if last and item.status is Status.PARKED else None
    return ReviewRow(
        task_id=item.task_id,
        title=item.title,
        need=item.need,
        reason=item.reason + (_held_up_by(board, item.task_id) if item.need is Need.IN_REVIEW else ""),
        command=item.command,
        waiting=item.waiting[:_MOST_NAMED],
        waiting_count=len(item.waiting),
        attempted=bool(last),
        failed_tests=failure.tests[:_MOST_TESTS] if failure else (),
    )
