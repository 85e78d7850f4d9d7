"""The command that runs queued tasks, with the target and the gates of the last `lanes run`."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from lanes.board.store import Board
from lanes.board.task_sets import MOST_IDS, QUEUED, save_task_set
from lanes.model.hints import UNKNOWN_RUN, Hint, id_value
from lanes.model.text import one_line

NOTE = "run-commands"


class RunCommands(Struct, frozen=True, kw_only=True):
    task_ids: frozenset[str] | None  # what that run chose; None is the whole board
    same_tasks: Hint | None
    other_tasks: Hint  # It lacks the flags that choose tasks.
    has_standing_file: bool  # The settings name a file or issues, in which --id would look.


def command_to_run(board: Board, task_ids: Sequence[str], *, all_queued: bool = False) -> Hint:
    """It may store a task set, unless these are `all_queued` tasks of the board."""
    if not (last := board.note(NOTE, RunCommands)):
        return UNKNOWN_RUN if board.attempts(last=1, long_answers=False) else Hint("lanes run")
    # Only the same command reads the tasks' file again, writes back to it, and adds the same prompt.
    if last.same_tasks and (last.task_ids is None or last.task_ids.issuperset(task_ids)):
        return last.same_tasks
    if last.has_standing_file or task_ids[MOST_IDS:] or any(one_line(name) != name for name in task_ids):
        choice = f"--task-set {QUEUED if all_queued else save_task_set(board, task_ids)}"
    else:
        choice = " ".join(f"--id {id_value(name)}" for name in task_ids)
    return replace(last.other_tasks, command=f"{last.other_tasks.command} {choice}")
