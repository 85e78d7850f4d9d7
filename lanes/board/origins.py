"""Which file a task comes from, and which paths of the repository hold that file's tasks."""

from collections.abc import Iterable
from pathlib import Path

from lanes.board.store import Board
from lanes.model.tasks import FINISHED, Task

# What a tracker's own commands write in its folder. Documents and scripts beside these can be real work.
_STORES = {
    ".beads": ("",),
    ".juno_task": ("tasks", "archive", "ledger", "backlog.ndjson"),
    ".taskmaster": ("tasks", "state.json"),
}
_BACKLOG_MD = ("tasks", "completed", "drafts", "archive")


def source_of(board: Board, task: Task) -> str | None:
    """A part, a follow-up and a revert have no source of their own, and take that of their task."""
    seen = set()
    while not task.source and task.id not in seen:
        seen.add(task.id)
        task = board.get(task.part_of or task.continues or task.follow_up_of or task.reverts or "") or task
    return task.source


def files_of(checkout: Path, tasks: Iterable[Task]) -> list[str]:
    """The paths in which a tick would finish one of these tasks."""
    names = {task.source for task in tasks if task.status not in FINISHED}
    return [path for name in sorted(filter(None, names)) for path in paths_of(checkout, name)]


def paths_of(checkout: Path, source: str | None) -> list[str]:
    """Files and folders, relative to the checkout. There are none for a source that is elsewhere."""
    if not source or source.startswith(("/", "stdin:", "items:", "issues:")):
        return []
    path = Path(source)
    own = [] if (checkout / path).is_dir() else [source]
    for folder in (path, *path.parents):
        if folder.name in _STORES:
            return [*own, *(str(folder / name) for name in _STORES[folder.name])]
    return own or [str(path / name) for name in _BACKLOG_MD]
