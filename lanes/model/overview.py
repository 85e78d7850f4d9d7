"""The whole board at one moment, in a size that does not grow with the board."""

from msgspec import Struct

from lanes.model.attempts import FailedTest
from lanes.model.hints import Hint
from lanes.model.review import Need
from lanes.model.tasks import Status


class ReviewRow(Struct, frozen=True, kw_only=True):
    """The short form of a `ReviewItem`."""

    task_id: str
    title: str
    need: Need
    reason: str
    command: str
    waiting: tuple[str, ...]  # the first of them
    waiting_count: int
    attempted: bool  # An agent has worked on it, so it has a log.
    failed_tests: tuple[FailedTest, ...]  # the first of them, if it is parked


class Overview(Struct, frozen=True, kw_only=True):
    board_counts: dict[Status, int] | None = None  # None if the board was not read
    board_error: str | None = None  # why it could not be read
    review: tuple[ReviewRow, ...] = ()  # the first of each need, the most pressing need first
    review_count: int = 0
    review_counts: dict[Need, int] = {}
    queued: tuple[str, ...] = ()  # the first of the tasks that need only a run, and that no live run takes
    queued_count: int = 0
    queued_obstacles: dict[str, str] = {}  # by task ID: why the run that ended could not start these
    run_queued: Hint | None = None
