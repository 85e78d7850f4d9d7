"""Works out the command that carries a run on: the same tasks, target, way to land and gates.

The command has to work from any folder and in any shell. So its paths are absolute, it always names the
target, and it has a flag for each setting that came from a flag, a LANES_* variable or a Python keyword.
Tasks that came through a pipe or were chosen by their state cannot be found again, and are named by ID.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from lanes.board import naming
from lanes.board.run_commands import RunCommands
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.board.task_sets import MOST_IDS, save_task_set
from lanes.model.hints import Hint
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.process.files import private_dir, write_whole
from lanes.run.command_line import command_line
from lanes.run.startup.saved_flags import overrides

_LONGEST_PROMPT = 200


def rerun_hint(
    board: Board,
    settings: Settings,
    standing: tuple[Settings, ...],
    *,
    target: str,
    selection: Selection,
    task_ids: frozenset[str] | None,
) -> Hint | None:
    """`task_ids` are what the selection chose. None is returned if they are needed, and are not known."""
    has_standing_file = _has_file(standing)
    # These would choose other tasks the next time, when the board has changed.
    by_state = selection.ready or selection.statuses or selection.limit
    if not (_needs_task_ids(selection, has_standing_file) or (by_state and task_ids)):
        words = list(_selection_words(selection, standing))
    elif task_ids is None:
        return None
    elif 0 < len(task_ids) <= MOST_IDS and not has_standing_file:
        words = _repeated("--id", sorted(task_ids))
    else:
        words = ["--task-set", save_task_set(board, task_ids)]
    for key in ("include_backlog", "write_back"):
        words += _switch(key, getattr(selection, key), standing)
    if settings.commit_ticks and not selection.write_back and "--no-write-back" not in words:
        words.append("--no-write-back")
    if selection.template and not selection.items:  # The task of an item holds its own prompt.
        words += _prompt_words(board, selection.template, selection.template_file)
    given = overrides(settings, standing) | {"target": target}
    # A person's own request is never escalated, so the command need not turn the list off.
    if given.get("escalate") == () and _holds_only_requests(board, selection):
        del given["escalate"]
    return command_line(board.layout, settings, ["run", *words], given)


def run_commands(
    layout: Layout,
    settings: Settings,
    standing: tuple[Settings, ...],
    *,
    target: str,
    rerun: Hint | None,
    open_ids: frozenset[str],
    takes_all: bool,
    write_back: bool,
) -> RunCommands:
    """What a later hint needs, to run tasks that are queued after this run has begun."""
    return RunCommands(
        task_ids=open_ids,
        takes_all=takes_all,
        write_back=write_back,
        same_tasks=rerun,
        other_tasks=command_line(
            layout, settings, ["run"], overrides(settings, standing) | {"target": target}
        ),
        has_standing_file=_has_file(standing),
    )


def _holds_only_requests(board: Board, selection: Selection) -> bool:
    return selection.inherits_settings and all(board.progress(name).manual_request for name in selection.ids)


def _has_file(standing: tuple[Settings, ...]) -> bool:
    return any(each.file or each.issues for each in standing)


def _needs_task_ids(selection: Selection, has_standing_file: bool) -> bool:
    if selection.items:
        return True
    if selection.issues:
        return len(selection.ids) > MOST_IDS
    if selection.file:
        return _lasting_path(selection.file) is None
    # With no FILE, the command would read the one that the settings name, which this run did not.
    return not selection.kanban and (has_standing_file or len(selection.ids) > MOST_IDS)


def _lasting_path(path: Path) -> str | None:
    """The absolute path. None for standard input or a pipe, which has other content the next time."""
    if path == Path("-"):
        return None
    real = path.resolve()
    if os.path.exists(path) and not (os.path.isfile(real) or os.path.isdir(real)):
        return None
    return str(real) if path.is_relative_to("/dev") or path.is_relative_to("/proc") else os.path.abspath(path)


def _selection_words(selection: Selection, standing: tuple[Settings, ...]) -> Iterator[str]:
    if selection.file:
        yield str(_lasting_path(selection.file))
        if selection.format:
            yield from ("--format", selection.format)
        yield from _repeated("--map", [f"{field}={name}" for field, name in selection.mapping.items()])
        yield from _switch("independent", selection.independent, standing)
    if selection.issues:
        yield from ("--issues", selection.issues)
    kanban_filter = _kanban_filter(selection)
    if selection.kanban and selection.ids and not kanban_filter:
        yield from _repeated("--kanban", list(selection.ids))
    else:
        yield from _repeated("--id", list(selection.ids))
        if selection.kanban:
            yield from ("--kanban-filter", kanban_filter)
    yield from _repeated("--tag", list(selection.tags))
    if selection.file_format:
        yield from ("--file-format", selection.file_format)
    if selection.strict:
        yield "--strict"


def _kanban_filter(selection: Selection) -> str:
    words = ["ready"] if selection.ready else []
    if selection.statuses:
        words += ["--status", *dict.fromkeys(selection.statuses)]
    if selection.limit:
        words += ["--limit", str(selection.limit)]
    return " ".join(words)


def _prompt_words(board: Board, template: str, file: Path | None) -> list[str]:
    if file and (path := _lasting_path(file)):
        return ["--prompt-file", path]
    if len(template) <= _LONGEST_PROMPT and template.isprintable() and template != "-":
        return ["--prompt", template]
    copy = private_dir(board.layout.state / "prompts") / f"{naming.digest(template)}.md"
    write_whole(copy, template.encode())
    return ["--prompt-file", str(copy)]


def _switch(key: str, value: bool | None, standing: tuple[Settings, ...]) -> list[str]:
    """The flag that turns this setting on, or off if the standing settings would have it on."""
    name = key.replace("_", "-")
    if value:
        return [f"--{name}"]
    return [f"--no-{name}"] if any(getattr(each, key) for each in standing) else []


def _repeated(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
