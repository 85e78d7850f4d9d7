"""Brings the board and git into agreement before a run, however the last one ended."""

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.landing.advance import Advancer
from lanes.landing.trailers import landed_attempts
from lanes.model.attempts import Progress, Purpose, Stage
from lanes.model.tasks import Status, Task

Entries = list[tuple[Task, Progress]]
_DAY = 86_400


def finish_landing(board: Board, objects: Objects) -> None:
    if landing := board.landing:
        Advancer(board.layout, objects, landing.target).recover(landing.old, landing.new)
        board.landing = None


def find_landed(board: Board, git: Git, tip: str, entries: Entries) -> dict[str, str]:
    """Maps each task that landed just before a run died, and so is not marked done, to its commit."""
    owners = {
        attempt_id: task.id
        for task, progress in entries
        if task.status is not Status.DONE
        for attempt_id in (
            progress.work and progress.work.attempt_id,
            progress.assignment and progress.assignment.attempt_id,
        )
        if attempt_id
    }
    if not owners:
        return {}
    starts = [attempt.started_at for attempt in map(board.attempt, owners) if attempt]
    since = [f"--since=@{int(min(starts)) - _DAY}"] if len(starts) == len(owners) else []
    landed = landed_attempts(git, *since, tip)
    return {task_id: landed[attempt_id] for attempt_id, task_id in owners.items() if attempt_id in landed}


def forget_lost_work(git: Git, entries: Entries) -> Entries:
    """A task starts afresh if the ref of its saved work was deleted and git has collected the commit."""
    commits = [progress.work.commit for _, progress in entries if progress.work]
    if not commits:
        return entries
    answers = git("cat-file", "--batch-check", stdin="\n".join(commits).encode() + b"\n").splitlines()
    lost = {line.split()[0] for line in answers if line.endswith(" missing")}
    afresh = {"work": None, "stage": Stage.AGENT, "purpose": Purpose.FIRST, "rejected": False}
    return [
        (task, replace(progress, **afresh) if progress.work and progress.work.commit in lost else progress)
        for task, progress in entries
    ]
