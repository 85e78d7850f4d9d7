"""Checks every row of the board and the board against git, and restores one that is damaged or lost."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lanes.actions.status import read_status
from lanes.board import backup, intake, restoring, run_commands
from lanes.board.access import refuse_in_lane
from lanes.board.sources import Source
from lanes.board.store import Board, Landing
from lanes.landing import proposals
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow
from lanes.model.text import listed, one_line
from lanes.run.driver import follow_ups
from lanes.run.driver.flakes import Flake
from lanes.run.listeners.reverts import finish_reverts
from lanes.run.reconcile import branch, landed, lost
from lanes.run.reconcile.survey import branches
from lanes.run.startup.lock import run_lock
from lanes.run.team import issue_closing, issues, publication
from lanes.settings.resolve import load_settings

NOTES = {
    "filed": str,
    "flakes-1": list[Flake],
    "follow-ups": dict[str, str],
    "landing": Landing,
    "merged": list[str],
    "reverts": list[str],
    "source": Source,
    "task-set": list[str],
    "terms": Settings,
    branch.NOTE: branch.Seen,
    follow_ups.NOTE: list[str],
    intake.NOTE: intake.Intake,
    issue_closing.NOTE: dict[int, issue_closing.Step],
    issues.NOTE: issues.Texts,
    lost.NOTE: lost.Kept,
    proposals.NOTE: dict[str, proposals.Proposal],
    publication.NOTE: list[publication.Publication],
    run_commands.NOTE: list[run_commands.RunCommands],
}
_MOST_LISTED = 20


class Verified(NamedTuple):
    entries: int  # of the history
    faults: list[str]
    explanation: str  # The faults, with what to do about them.


def verify(layout: Layout) -> Verified:
    """Changes nothing."""
    with Board(layout) as board:
        entries, faults = board.verify(NOTES)
        if faults:
            return Verified(
                entries,
                faults,
                f"The board was changed outside lanes, or is damaged: {listed(faults, _MOST_LISTED)}. "
                f"{backup.RESTORE_HINT}",
            )
        if loss := board.loss():
            return Verified(entries, [loss], loss)
        with board.rolled_back(), branches(board, *_targets(board)) as found:
            faults = [fault for each in found for fault in _disagreements(each)]
    more = [f"… and {len(faults) - _MOST_LISTED} more"] if faults[_MOST_LISTED:] else []
    return Verified(
        entries, faults, "\n".join(["The board and git disagree.", *faults[:_MOST_LISTED], *more])
    )


def _disagreements(target: branch.Branch) -> list[str]:
    board, name = target.board, one_line(target.name)
    lost.recheck_done(target)
    faults = [f"task {one_line(task.id)}: {task.reason}" for task in lost.parked_as_lost(board, target.name)]
    # The board says that this landing has begun, and the run that began it, or the next, records its end.
    landing = board.landing
    unrecorded = [
        each for each in landed.find_unrecorded(target) if not (landing and each.task.id in landing.task_ids)
    ]
    landed.record(target, unrecorded)  # so that another branch with the same commits does not name them again
    return faults + [
        f"task {one_line(each.task.id)} is {each.task.status}, but it "
        f"{'was reverted' if each.revert else 'has landed'} on {name}. "
        f"The next run records that, and so does `{backup.RESTORE}`."
        for each in unrecorded
        if each.revert or each.task.done_how is not DoneHow.IMPORTED
    ]


def restore(layout: Layout, wanted: Path | None) -> tuple[restoring.Restored, list[str]]:
    """Also returns what the comparison with git changed. `wanted` is a backup's path or name."""
    refuse_in_lane(layout)
    if wanted and not wanted.exists():
        wanted = layout.backups / wanted
    with run_lock(layout):
        restored = restoring.restore(layout, NOTES, wanted)
        with Board(layout) as board, board.transaction(), branches(board, *_targets(board)) as found:
            notices = []
            for each in found:
                notices += lost.recheck_done(each) + landed.record(each, landed.find_unrecorded(each))
            finish_reverts(board)
            if not board.revision:
                notices.append(
                    "The board is empty. Import your file again: what has landed is not done twice."
                )
    return restored, notices


def _targets(board: Board) -> list[str | None]:
    """The last run's, those that tasks have landed on, and the next run's."""
    names: list[str | None] = []
    with suppress(LanesError):
        names += (status.target for status in filter(None, [read_status(board.layout)]))
    tasks = board.tasks(long_answers=False)
    names += (
        task.branch
        for task in tasks
        if task.branch and task.done_how not in (DoneHow.BRANCHED, DoneHow.MERGED)
    )
    with suppress(LanesError):  # A mistake in the settings must not keep a person from the board.
        names.append(load_settings(board.layout, {}, os.environ).target)
    return names
