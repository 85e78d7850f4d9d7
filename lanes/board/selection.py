"""Which tasks a run works on: a file's, some IDs or tags, or one prompt over many items."""

from pathlib import Path

from msgspec import Struct

from lanes.board import graph
from lanes.board.importing import import_file
from lanes.board.store import Board
from lanes.model.tasks import Task


class Selection(Struct, frozen=True, kw_only=True):
    file: Path | None = None
    format: str | None = None
    independent: bool = False
    write_back: bool = False


class Chosen(Struct, frozen=True, kw_only=True):
    task_ids: frozenset[str] | None = None  # with their blockers; None is the whole board
    warnings: tuple[str, ...] = ()
    instructions: str | None = None  # a template for `fill`, to add to each task's prompt
    own_files: tuple[str, ...] = ()  # what write-back edits, relative to the checkout


def choose(board: Board, selection: Selection) -> Chosen:
    if selection.file is None:
        return Chosen()
    imported = import_file(board, selection.file, selection.format, independent=selection.independent)
    task_ids = graph.with_blockers((task.id for task in imported.tasks), board.get)
    return Chosen(task_ids=frozenset(task_ids), warnings=tuple(imported.warnings))


def fill(template: str, task: Task) -> str:
    return template.replace("{{task_id}}", task.id)
