"""Clears up before a run, however the last one ended: a landing that was cut off, and work that is gone."""

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.landing.advance import Advancer
from lanes.model.attempts import Progress, Purpose, Stage
from lanes.model.tasks import Task

Entries = list[tuple[Task, Progress]]


def finish_landing(board: Board, objects: Objects) -> None:
    if landing := board.landing:
        Advancer(board.layout, objects, landing.target).recover(landing.old, landing.new)
        board.landing = None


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
