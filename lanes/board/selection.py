"""Which tasks a run works on: a file's, some IDs or tags, or one prompt over many items."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lanes.board import edits, graph, writeback
from lanes.board.importing import Imported, import_file
from lanes.board.items import Items, fan_out
from lanes.board.lookup import only_match, starting_with
from lanes.board.store import Board
from lanes.model.errors import LanesError
from lanes.model.tasks import OPEN, Kind, Status, Task
from lanes.model.text import listed, one_line

YYLO_BOARD = ".juno_task"
REPAIRS_PULL_REQUEST = "repairs_pull_request"  # A key of `extra`, whose value is the address.


class Selection(Struct, frozen=True, kw_only=True):
    file: Path | None = None  # "-" is standard input
    format: str | None = None
    mapping: dict[str, str] = {}
    independent: bool | None = None  # for these three, None leaves it to the settings
    include_backlog: bool | None = None
    write_back: bool | None = None
    issues: str | None = None  # a label
    import_issues: Callable[[Board], Imported] | None = None  # Set once the forge has been asked.

    ids: tuple[str, ...] = ()
    by_prefix: bool = False  # A person typed `ids`, so the start of an ID will do.
    inherits_settings: bool = False  # A command such as `accept` chose `ids`, and takes their runs' gates.
    tags: tuple[str, ...] = ()
    statuses: tuple[Status, ...] = ()
    ready: bool = False
    limit: int | None = None
    kanban: bool = False  # as in YYLO: its board is read first, and a backlog task that is chosen runs

    items: Items | None = None
    template: str | None = None
    template_file: Path | None = None  # where `template` was read from
    file_format: str | None = None
    strict: bool = False


class Chosen(Struct, frozen=True, kw_only=True):
    task_ids: frozenset[str] | None = None  # with their blockers; None is the whole board
    warnings: tuple[str, ...] = ()
    instructions: str | None = None  # a template for `fill`, to add to each task's prompt
    own_files: tuple[str, ...] = ()  # what write-back edits, relative to the checkout
    full_ids: tuple[str, ...] = ()  # the selection's `ids` in full, if any of them was only a start


def choose(board: Board, selection: Selection) -> Chosen:
    """Imports or creates the tasks that the selection needs, in one transaction, and says which to run."""
    narrows = (
        selection.kanban
        or selection.ready
        or selection.limit
        or selection.ids
        or selection.tags
        or selection.statuses
    )
    with board.transaction():
        imported = _import(board, selection)
        if not (
            imported or narrows or selection.write_back or selection.include_backlog or selection.file_format
        ):
            return Chosen(instructions=selection.template)
        brings_tasks = selection.file or selection.items or (selection.issues and not selection.ids)
        tasks = imported.tasks if imported and brings_tasks else board.tasks()
        expanded = _expanded_prefixes(board, tasks, selection.ids) if selection.by_prefix else {}
        if expanded:
            full_ids = (name for value in selection.ids for name in expanded.get(value, [value]))
            selection = replace(selection, ids=tuple(full_ids))
        if narrows:
            tasks = _narrow(board, tasks, selection)
        elif imported and not selection.items:
            # A task that repairs a pull request is in no file, but the file's work waits for it.
            unfinished = (task for status in OPEN for task in board.tasks(status=status))
            tasks = [*tasks, *(task for task in unfinished if REPAIRS_PULL_REQUEST in task.extra)]
        for task in tasks:
            _set_answer_rules(board, task, selection)
        task_ids = graph.with_blockers((task.id for task in tasks), board.get)
        if selection.kanban or selection.include_backlog:
            for task in board.tasks(status=Status.BACKLOG):
                if task.id in task_ids:
                    edits.revise(board, task, replace(task, status=Status.TODO))
        warnings = _import_warnings(imported, selection) if imported else []
        warnings += (f"Took {one_line(typed)} to mean {listed(names)}." for typed, names in expanded.items())
        own_files: list[str] = []
        if selection.write_back:
            own_files, refusals = writeback.files_to_edit(board, map(board.task, task_ids))
            warnings += refusals
    return Chosen(
        task_ids=frozenset(task_ids) if imported or narrows else None,
        warnings=tuple(warnings),
        instructions=None if selection.items else selection.template,
        own_files=tuple(own_files),
        full_ids=selection.ids if expanded else (),
    )


def _import(board: Board, selection: Selection) -> Imported | None:
    if selection.items:
        return fan_out(board, selection.items, selection.template or "", _answer_rules(selection))
    if selection.import_issues:
        return selection.import_issues(board)
    file = selection.file
    if file is None and selection.kanban and (board.layout.checkout / YYLO_BOARD).is_dir():
        file = board.layout.checkout / YYLO_BOARD
    if file is None:
        return None
    path = None if file == Path("-") else file
    return import_file(
        board,
        path,
        selection.format,
        mapping=selection.mapping,
        independent=bool(selection.independent),
        orders_backlog=bool(selection.include_backlog),
    )


def _expanded_prefixes(board: Board, tasks: list[Task], values: tuple[str, ...]) -> dict[str, list[str]]:
    """The whole IDs for each value that has only the start of one. `tasks` are those to choose from."""
    task_ids = [task.id for task in tasks]
    known = {*task_ids, *(task.source_id for task in tasks)}

    def is_whole(name: str) -> bool:
        # The whole ID of a task outside the file must be refused, and not lead to a longer one inside it.
        return name in known or board.get(name) is not None

    found = {}
    for value in values:
        parts = _listed_in(value)
        if is_whole(value) or all(map(is_whole, parts)):
            continue
        found[value] = [
            name if is_whole(name) else only_match(name, starting_with(name, task_ids))
            for name in ([value] if starting_with(value, task_ids) else parts)
        ]
    return found


def _listed_in(value: str) -> list[str]:
    return value.replace(",", " ").split()


def _named_ids(tasks: list[Task], selection: Selection) -> set[str]:
    """The board's IDs of the tasks that the selection names, by those or by their IDs in a file."""
    named = {task.source_id: task for task in tasks} | {task.id: task for task in tasks}
    # One value may list several IDs, but an ID may also have a comma or a space in it.
    wanted = [name for value in selection.ids for name in ([value] if value in named else _listed_in(value))]
    if unknown := [name for name in wanted if name not in named]:
        where = f"in {selection.file}" if selection.file else "on the board"
        raise LanesError(f"There is no task {listed(unknown)} {where}. `lanes task list` shows the IDs.")
    return {named[name].id for name in wanted}


def _narrow(board: Board, tasks: list[Task], selection: Selection) -> list[Task]:
    by_id = _named_ids(tasks, selection) if selection.ids else set()
    tags = {tag.casefold() for value in selection.tags for tag in (value, *value.split(","))}
    if by_id or tags:
        tasks = [
            task for task in tasks if task.id in by_id or not tags.isdisjoint(map(str.casefold, task.tags))
        ]
    if selection.statuses:
        tasks = [task for task in tasks if task.status in selection.statuses]
    if selection.ready:
        done = {task.id for task in board.tasks(status=Status.DONE)}
        unfinished = (Status.BACKLOG, Status.TODO, Status.IN_PROGRESS)
        tasks = [task for task in tasks if task.status in unfinished and done.issuperset(task.blocked_by)]
    if not tasks:
        raise LanesError(
            "No task matches that selection. `lanes task list --json` shows each task's tags and status."
        )
    return tasks[: selection.limit]


def _set_answer_rules(board: Board, task: Task, selection: Selection) -> None:
    if not selection.file_format or task.status is Status.DONE or task.kind is Kind.CONTAINER:
        return
    if (task.file_format, task.strict) != (selection.file_format, selection.strict):
        edits.revise(board, task, replace(task, extra=task.extra | _answer_rules(selection)))


def _answer_rules(selection: Selection) -> dict[str, Any]:
    """The keys of `extra` that --file-format and --strict set."""
    return {"file_format": selection.file_format, "strict": selection.strict} if selection.file_format else {}


def _import_warnings(imported: Imported, selection: Selection) -> list[str]:
    warnings = list(imported.warnings)
    backlog = [task.id for task in imported.tasks if task.status is Status.BACKLOG]
    if backlog and not (selection.kanban or selection.include_backlog):
        warnings.append(f"These are in the backlog, and only run with --include-backlog: {listed(backlog)}.")
    if selection.items and (done := sum(task.status is Status.DONE for task in imported.tasks)):
        warnings.append(
            f"An earlier run did {done} of these items with this prompt, and they do not run again."
        )
    return warnings
