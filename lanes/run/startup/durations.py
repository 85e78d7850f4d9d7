"""What this repository's earlier attempts say of how long a task takes."""

from collections import defaultdict

from lanes.board.store import Board
from lanes.model.attempts import Attempt, Phase
from lanes.model.tasks import Status
from lanes.schedule.estimates import Estimates, learn

RECENT_ATTEMPTS = 500


def recorded_estimates(board: Board, recent: list[Attempt]) -> Estimates:
    seconds: dict[str, float] = defaultdict(float)
    for attempt in recent:
        if attempt.charged:
            seconds[attempt.task_id] += attempt.seconds_in(Phase.AGENT)
    tasks = filter(None, map(board.get, seconds))
    return learn((task.size, seconds[task.id]) for task in tasks if task.status is Status.DONE)
