"""Suggests the command that runs queued tasks, each with the target and the gates of its last run.

Each run stores its command and the open tasks that it chose. Tasks are then grouped by the run that last had
them, and each group gets that run's command.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lanes.board.store import Board
from lanes.board.task_sets import MOST_IDS, QUEUED, save_task_set
from lanes.model.hints import UNKNOWN_RUN, Hint, id_value
from lanes.model.tasks import SPLIT_DEPTH, Status
from lanes.model.text import one_line

NOTE = "run-commands"
_MOST_RUNS = 20
_MOST_LOOKED_UP = 500


class RunCommands(Struct, frozen=True, kw_only=True):
    task_ids: frozenset[str]  # The open tasks that it chose, less those that a later run has.
    takes_all: bool  # It had the whole board, so its command also takes what is queued later.
    same_tasks: Hint | None  # Its command, which chooses the same tasks again.
    other_tasks: Hint  # That command without the flags that choose tasks.
    has_standing_file: bool  # The settings name a file or issues, in which --id would look.
    write_back: bool


def remember_run(board: Board, run: RunCommands) -> None:
    """Stores how a run was started. One that has no tasks is left out, unless it is the first."""
    with board.transaction():
        earlier = _remembered(board)
        if earlier and not run.task_ids:
            return
        statuses = board.statuses() if earlier else {}
        kept = []
        for each in earlier:
            left = {name for name in each.task_ids - run.task_ids if statuses.get(name) is not Status.DONE}
            if left:
                kept.append(replace(each, task_ids=frozenset(left)))
        board.set_note(NOTE, [*kept, run][-_MOST_RUNS:])


def command_to_run(board: Board, task_ids: Sequence[str], *, all_queued: bool = False) -> Hint:
    """It may store a task set, unless these are `all_queued` tasks of the board."""
    if not (runs := _remembered(board)):
        return UNKNOWN_RUN if board.attempts(last=1, long_answers=False) else Hint("lanes run")
    owners = {name: run for run in runs for name in run.task_ids}
    groups: dict[tuple[Hint | None, RunCommands], list[str]] = defaultdict(list)
    for number, name in enumerate(task_ids):
        run = owners.get(name) or (owners.get(_split_from(board, name)) if number < _MOST_LOOKED_UP else None)
        # Only the same command reads the tasks' file again, writes back to it, and adds the same prompt.
        if run:
            groups[run.same_tasks, run].append(name)
        else:
            groups[runs[-1].same_tasks if runs[-1].takes_all else None, runs[-1]].append(name)
    # A run of the whole board goes last, or it would take the others' tasks too.
    ordered = sorted(groups.items(), key=lambda group: group[0][1].takes_all)
    hints = [
        same or _for_tasks(board, run, names, all_queued=all_queued and len(groups) == 1)
        for (same, run), names in ordered
    ]
    commands = dict.fromkeys(hint.command for hint in hints)
    return Hint("; ".join(commands), tuple(dict.fromkeys(each for hint in hints for each in hint.omits)))


def writes_back(board: Board, task_ids: Collection[str]) -> bool:
    """Whether a run that had one of these tasks was asked to tick them in their file."""
    return any(run.write_back and not run.task_ids.isdisjoint(task_ids) for run in _remembered(board))


def _remembered(board: Board) -> list[RunCommands]:
    """Oldest first."""
    return board.note(NOTE, list[RunCommands]) or []


def _split_from(board: Board, task_id: str) -> str:
    """A part runs with the task that it was split from."""
    for _ in range(SPLIT_DEPTH):
        task_id = (task.part_of if (task := board.get(task_id)) else None) or task_id
    return task_id


def _for_tasks(board: Board, run: RunCommands, task_ids: list[str], *, all_queued: bool) -> Hint:
    if run.has_standing_file or task_ids[MOST_IDS:] or any(one_line(name) != name for name in task_ids):
        choice = f"--task-set {QUEUED if all_queued else save_task_set(board, task_ids)}"
    else:
        choice = " ".join(f"--id {id_value(name)}" for name in task_ids)
    return replace(run.other_tasks, command=f"{run.other_tasks.command} {choice}")
